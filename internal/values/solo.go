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
// It gets one, and so becomes an ordinary loop, as soon as any of these calls Update:
//
//   - the end of the caller's turn, if indices are left;
//   - a timer, after soloTime. So bodies may still block, or take long.
//
// Until then the caller's permit keeps the pool from being idle. Terminate cannot find the loop, so a loop that has started solo
// looks for that itself before each body.

const (
	soloTime = 500 * time.Microsecond
	// checkedSolo is the count with which a loop always starts solo in a checked build, where times mean nothing.
	checkedSolo = 5
)

// series is what a Loop remembers of its earlier calls. Only the caller uses it.
type series struct {
	endedAt time.Duration
	tuners  map[loopKind]*tuner
	timer   *time.Timer
	wasLate xsync.Bool // the timer has had to call for workers while a processor was idle
}

// loopKind stands for the loops that have one body, and counts within a factor of two.
type loopKind struct {
	code  uintptr
	scale int
}

// tuner returns the tuner for a loop that begins now, or nil if that does not follow the last one closely.
func (s *series) tuner(now time.Duration, code uintptr, n int) *tuner {
	if s.endedAt <= 0 || now-s.endedAt > soloTime { // in a synctest bubble the clock is years behind
		return nil
	}
	kind := loopKind{code, bits.Len(uint(n))}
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

// runSolo starts the loop that fill sets up, and runs it on the caller for one turn. It reports false, and has changed nothing,
// if the caller may not take part.
func (l *Loop) runSolo(fill func()) (ran bool) {
	q := l.RunQueue()
	if !q.LeastUrgent() || l.Pool().Room() != nil {
		return false
	}
	if l.placed.Load() {
		l.Update() // a worker is spinning for this step
	}
	w := sched.Caller(l.Pool())
	isWorker, filled := w.MayRun(l.Pool()), false
	take := func(c *sched.Claim) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if filled || l.Closed() { // it has taken the permits and then looks, and a closer does the reverse
			return false
		}
		fill()
		l.started, l.solo, l.unlisted = true, true, true
		var flags sched.Flags
		if isWorker {
			flags = sched.Streak
		}
		filled = l.claimOldest(c, flags, 1)
		if filled {
			l.setTimer()
		} else {
			l.spans.reset(0)
		}
		return filled
	}
	defer func() {
		if filled {
			l.timer.Stop()
		}
	}()
	if isWorker {
		defer w.EndWait()
		return l.help(w, take)
	}
	return w.TakePart(q, l.Listing(), take)
}

func (l *Loop) setTimer() {
	if l.timer != nil {
		l.timer.Reset(soloTime)
		return
	}
	l.timer = time.AfterFunc(soloTime, func() {
		if l.HasReady() && !l.Pool().Crowded() {
			l.wasLate.Store(true)
		}
		l.Update()
	})
}
