package values

import (
	"math/bits"
	"time"

	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Sharing a loop costs microseconds, and gains nothing if the loop is tiny or no core is free. So in a series of short loops, one
// that has proved quicker without workers starts solo: its caller takes part at once, and the loop gets no place in the queue.
//
// It gets one, and so becomes an ordinary loop, as soon as either of these calls Update:
//
//   - the end of the caller's turn, if indices are left;
//   - a timer, once the turn has lasted for soloTime. So bodies may still block, or take long.
//
// Package sched may give it one sooner; sched/hidden.go says when.
//
// The timer stays set from one loop to the next, and for so long the loop is listed as Hiding. The caller sets soloSince and then
// looks at timerSet, while the timer clears timerSet and then looks at soloSince, so no turn goes unwatched.

const (
	soloTime = 500 * time.Microsecond
	// checkedSolo is the count with which a loop always starts solo in a checked build, where times mean nothing.
	checkedSolo = 5
)

// series is what a Loop keeps from one call to the next.
type series struct {
	// Only the caller uses these.
	endedAt time.Duration
	tuners  map[loopKind]*tuner

	soloSince xsync.Int64 // when the caller's solo turn began; 0 if it is on none, or the timer has found it overdue
	timerSet  xsync.Bool  // written under the pool's lock
	hiding    sched.Hiding
}

// loopKind stands for the loops that have one body, and counts within a factor of two.
type loopKind struct {
	code  uintptr
	scale int
}

// tuner returns the tuner for a loop that begins now, or nil if that does not follow the last one closely.
func (s *series) tuner(now time.Duration, r Range) *tuner {
	if s.endedAt <= 0 || now-s.endedAt > soloTime { // in a synctest bubble the clock is years behind
		return nil
	}
	kind := loopKind{r.Code, bits.Len(uint(r.Count))}
	t := s.tuners[kind]
	if t == nil {
		if s.tuners == nil {
			s.tuners = map[loopKind]*tuner{}
		}
		t = new(tuner)
		t.share(now, shortestPhase)
		s.tuners[kind] = t
	}
	return t
}

// runSolo starts the loop that fill sets up, and runs it on the caller for one turn. It reports false, and has started nothing,
// if the caller may not take part, or the loop needs room or membership of a cleanup group.
func (l *Loop) runSolo(now time.Duration, fill func()) (ran bool) {
	q, p := l.RunQueue(), l.Pool()
	if !q.MayHide() || p.Room() != nil || l.env.Group != nil {
		return false
	}
	if l.placed.Load() {
		l.Update() // a worker is spinning for this step
	}
	l.soloSince.Store(int64(now))
	defer l.soloSince.Store(0)
	if !l.timerSet.Load() {
		l.Place().Locked(func() { l.setTimer(soloTime) })
	}
	var flags sched.Flags
	take := func(c *sched.Claim) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if ran || l.soloSince.Load() == 0 || !q.MayHide() {
			return false
		}
		fill()
		l.started, l.unlisted = true, true
		ran = l.claimOldest(c, flags, 1)
		if !ran {
			l.spans.reset(0)
		}
		return ran
	}
	w := sched.Caller(p)
	if !w.MayRun(p) {
		return w.TakePart(q, l.Listing(), take)
	}
	defer w.EndWait()
	flags = sched.Streak
	return l.help(w, take)
}

// setTimer has checkSolo called after d, unless the timer is set already. It needs the pool's lock.
func (l *Loop) setTimer(d time.Duration) {
	if !l.timerSet.Swap(true) {
		l.hiding.Set(l.Place(), true)
		time.AfterFunc(d, l.checkSolo)
	}
}

// checkSolo gives the loop its place if the caller's turn is overdue, and otherwise sets the timer for when it will be.
func (l *Loop) checkSolo() {
	overdue := false
	l.Place().Locked(func() {
		l.timerSet.Store(false)
		since := l.soloSince.Load()
		left := time.Duration(since) + soloTime - xsync.Now()
		overdue = since != 0 && left <= 0 && l.soloSince.CompareAndSwap(since, 0)
		if since == 0 {
			l.hiding.Set(l.Place(), false)
		} else if !overdue {
			l.setTimer(left)
		}
	})
	if overdue { // the loop stays listed until the very step that gives it its place
		l.Place().Update(func() { l.hiding.Set(l.Place(), l.timerSet.Load()) })
	}
}
