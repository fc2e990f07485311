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
// The timer stays set from one loop to the next. The caller sets soloSince and then looks at timerSet, while the timer clears
// timerSet and then looks at soloSince, so no turn goes unwatched.
//
// Until the loop has a place, the caller's permit keeps the pool from being idle. Terminate cannot find such a loop, which
// therefore asks before each body whether the pool has been terminated.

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

	soloSince xsync.Int64 // when the caller's solo turn began, or 0 if it is on none
	timerSet  xsync.Bool
	wasLate   xsync.Bool // the timer has had to call for workers while a processor was idle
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
		t.share(shortestPhase)
		s.tuners[kind] = t
	}
	return t
}

// runSolo starts the loop that fill sets up, and runs it on the caller for one turn. It reports false, and has started nothing,
// if the caller may not take part, or if a callback of lower priority could overtake indices that no worker sees.
func (l *Loop) runSolo(now time.Duration, fill func()) (ran bool) {
	q, p := l.RunQueue(), l.Pool()
	if !q.LeastUrgent() || p.Room() != nil {
		return false
	}
	if l.placed.Load() {
		l.Update() // a worker is spinning for this step
	}
	w := sched.Caller(p)
	var flags sched.Flags
	take := func(c *sched.Claim) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if ran || l.Closed() { // it has taken the permits and then looks, and a closer does the reverse
			return false
		}
		fill()
		l.started, l.solo, l.unlisted = true, true, true
		ran = l.claimOldest(c, flags, 1)
		if !ran {
			l.spans.reset(0)
			return false
		}
		l.soloSince.Store(int64(now))
		l.setTimer(soloTime)
		return true
	}
	defer l.soloSince.Store(0)
	if !w.MayRun(p) {
		return w.TakePart(q, l.Listing(), take)
	}
	defer w.EndWait()
	flags = sched.Streak
	return l.help(w, take)
}

func (l *Loop) setTimer(d time.Duration) {
	if !l.timerSet.Load() && !l.timerSet.Swap(true) {
		time.AfterFunc(d, l.checkSolo)
	}
}

// checkSolo gives the loop its place if its caller's turn has lasted too long, and otherwise waits for that.
func (l *Loop) checkSolo() {
	l.timerSet.Store(false)
	since := time.Duration(l.soloSince.Load())
	switch left := since + soloTime - xsync.Now(); {
	case since == 0:
	case left > 0:
		l.setTimer(left)
	default:
		if l.HasReady() && !l.Pool().Crowded() {
			l.wasLate.Store(true)
		}
		l.Update()
	}
}
