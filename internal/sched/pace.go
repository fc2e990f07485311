package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Pacing keeps goroutines out of another core's way. It never decides whether a callback runs: every delay
// here is bounded by a count, or lasts only while other workers are taking callbacks.
//
// It matters because moving a cache line between cores costs more than a tiny callback does:
//
//   - A worker that has caught up with a flood pauses, so that it takes the next few hundred callbacks
//     in one go rather than each from under its submitter (awaitFlood).
//   - A submitter that is getting far ahead pauses too (letDrain).
//   - A worker that races another for tiny callbacks steps aside, and watches as the pool's searcher
//     until the other slows down or blocks (lostRace, standBy).
//
// A worker does not spin before it parks: that would hold up the goroutine that its last callback made
// runnable, which is waiting for the same processor. The constants were tuned on two cores.
const (
	pauseTurns = 16384 // about 5 µs
	longRun    = 32    // callbacks; an awaited batch of fewer is not worth a pause
	floodDepth = 8     // arrivals in one pause that make a flood
	floodPace  = 24    // callbacks that a worker takes in one pause if they are tiny

	tiny = 400 * time.Nanosecond // for a callback, counting the races that it costs
)

// pace is what a worker has learnt about how callbacks arrive.
type pace struct {
	ran, ranAtPermit, ranAtLoss uint64 // callbacks so far; when it took its permit; when it last lost a race
	lostAt                      time.Time
	ownTurns                    int  // tasks in a row from its own deque
	woken                       bool // for a reason, and has not looked yet
	crowded                     bool // it is to step aside
	pausing                     xsync.AdaptiveSpin
}

// drainEvery is how many functions are submitted for each letDrain.
const drainEvery = fifo.Largest / 8

// letDrain gives workers that are about as quick as the submitter a moment to empty a ring that is nearly
// full. Going round one ring stays in the cache, where a backlog costs new memory and the collector's time.
func letDrain(q *Queue) {
	backlog := q.Functions()
	if backlog < fifo.Largest-2*drainEvery || backlog > fifo.Largest+drainEvery {
		return
	}
	xsync.Spin(func() bool {
		before := backlog
		backlog = q.Functions()
		return backlog > drainEvery && before-backlog > floodPace
	})
}

// mayRetry follows a streak's failure to claim, and reports whether it should try again.
func (w *Worker) mayRetry(r runq.Result, q *Queue, repeater Repeater) bool {
	switch {
	case r != runq.Empty:
		return r == runq.Lost && !w.lostRace()
	case repeater != nil:
		return w.awaitFlood(repeater.Backlog)
	}
	return w.awaitFlood(q.Functions)
}

// awaitFlood follows the end of a backlog, and reports whether more has come after a pause.
func (w *Worker) awaitFlood(backlog func() int64) bool {
	if w.pace.ran-w.pace.ranAtPermit < longRun || !w.pace.pausing.Try() || !xsync.Parallel() {
		return false
	}
	if backlog() >= floodDepth {
		return false // the first of them has yet to be published
	}
	xsync.Pause(pauseTurns * 3 / 4)
	early := backlog()
	xsync.Pause(pauseTurns / 4)
	late := backlog()
	w.pace.pausing.Learn(late >= floodDepth && late > early) // a batch that has ended was only delayed
	return late > 1
}

// lostRace follows a claim that somebody else won, and reports whether to step aside. A worker that is
// alone lost to CancelPending, and has nobody to leave the queue to.
func (w *Worker) lostRace() bool {
	if w.root.pool.queues.Permits.Held() == 1 {
		return false
	}
	p, now := &w.pace, time.Now()
	p.crowded = now.Sub(p.lostAt) < tiny*time.Duration(min(p.ran-p.ranAtLoss, 64)+1)
	p.lostAt, p.ranAtLoss = now, p.ran
	return p.crowded
}

// expectsWork reports whether a searcher should take a permit. It may guess, since a worker that finds
// nothing comes back, and one that parks looks again.
func (w *Worker) expectsWork() bool {
	woken, crowded := w.pace.woken, w.pace.crowded
	w.pace.woken, w.pace.crowded = false, false
	return woken || crowded && w.root.standBy()
}

// standBy returns true once the busy workers are no longer racing through tiny callbacks, or false if
// another searcher is there to notice that.
func (r *root) standBy() bool {
	for queues := &r.pool.queues; r.workers.Searchers() == 1; xsync.Yield() {
		before := queues.Progress()
		xsync.Pause(pauseTurns)
		if queues.Progress()-before < floodPace*uint64(max(queues.Permits.Held(), 1)) {
			return true
		}
	}
	return false
}
