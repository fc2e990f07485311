// Package pace keeps goroutines out of another core's way. It never decides whether a callback runs: every delay
// here is bounded by a count, or lasts only while other workers are taking callbacks.
//
// It matters because moving a cache line between cores costs more than a tiny callback does:
//
//   - A worker that has caught up with a flood pauses, so that it takes the next few hundred callbacks
//     in one go rather than each from under its submitter (AwaitFlood).
//   - A submitter that is getting far ahead pauses too (LetDrain).
//   - A worker that races another for tiny callbacks steps aside, and watches as the pool's searcher
//     until the other slows down or blocks (LostRace, StandBy).
//
// A worker does not spin before it parks: that would hold up the goroutine that its last callback made
// runnable, which is waiting for the same processor.
package pace

import (
	"time"

	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/xsync"
)

// The constants were tuned on two cores.
const (
	pauseTurns = 16384 // about 5 µs
	longRun    = 32    // callbacks; an awaited batch of fewer is not worth a pause
	floodDepth = 8     // arrivals in one pause that make a flood
	torrent    = 16    // arrivals in one pause that are worth another
	mostPauses = 10
	deepEnough = 1000 // to keep the worker off the cache lines that the submitter is writing
	floodPace  = 24   // callbacks that a worker takes in one pause if they are tiny

	tiny = 400 * time.Nanosecond // for a callback, counting the races that it costs
)

// Worker is what one has learnt about how callbacks arrive.
type Worker struct {
	Ran     uint64 // callbacks so far
	Crowded bool   // it is to step aside

	ranAtPermit, ranAtLoss uint64 // when it took its permit, and when it last lost a race
	lostAt                 time.Time
	pausing                xsync.AdaptiveSpin
}

// InLongRun reports whether the worker may have been following a flood. If not, AwaitFlood is not worth calling.
func (w *Worker) InLongRun() bool { return w.UnderPermit() >= longRun }

// UnderPermit returns how many callbacks the worker has run since TookPermit.
func (w *Worker) UnderPermit() uint64 { return w.Ran - w.ranAtPermit }

// TookPermit starts a new run of callbacks.
func (w *Worker) TookPermit() { w.ranAtPermit = w.Ran }

// DrainEvery is how many functions are submitted for each LetDrain.
const DrainEvery = fifo.Largest / 8

// LetDrain gives workers that are about as quick as the submitter a moment to empty a ring that is nearly
// full. Going round one ring stays in the cache, where a backlog costs new memory and the collector's time.
func LetDrain(length func() int64) {
	backlog := length()
	if backlog < fifo.Largest-2*DrainEvery || backlog > fifo.Largest+DrainEvery {
		return
	}
	xsync.Spin(func() bool {
		before := backlog
		backlog = length()
		return backlog > DrainEvery && before-backlog > floodPace
	})
}

// AwaitFlood follows the end of a backlog, and reports whether more has come after a pause.
func (w *Worker) AwaitFlood(backlog func() int64) bool {
	return backlog() < floodDepth && w.LetBuild(backlog) // or else the first of them has yet to be published
}

// LetBuild pauses if that has been paying, and while a flood adds to the backlog. It reports whether it has found any.
func (w *Worker) LetBuild(backlog func() int64) bool {
	if !w.pausing.Try() || !xsync.Parallel() {
		return false
	}
	xsync.Pause(pauseTurns * 3 / 4)
	early := backlog()
	xsync.Pause(pauseTurns / 4)
	late := backlog()
	flood := late >= floodDepth && late > early // a batch that has ended was only delayed
	w.pausing.Learn(flood)
	for before, pauses := int64(0), 1; flood && late-before >= torrent && late < deepEnough && pauses < mostPauses; pauses++ {
		xsync.Pause(pauseTurns)
		before, late = late, backlog()
	}
	return late > 1
}

// LostRace follows a claim that somebody else won, and reports whether to step aside. A worker that is alone lost
// to CancelPending, and has nobody to leave the queue to.
func (w *Worker) LostRace(permits *runq.Permits) bool {
	if permits.Held() == 1 {
		return false
	}
	now := time.Now()
	w.Crowded = now.Sub(w.lostAt) < tiny*time.Duration(min(w.Ran-w.ranAtLoss, 64)+1)
	w.lostAt, w.ranAtLoss = now, w.Ran
	return w.Crowded
}

// StandBy returns true once the busy workers are no longer racing through tiny callbacks, or false if another
// searcher is there to notice that.
func StandBy(permits *runq.Permits, searchers func() int, progress func() uint64) bool {
	for ; searchers() == 1; xsync.Yield() {
		before := progress()
		xsync.Pause(pauseTurns)
		if int64(progress()-before) < floodPace*int64(max(permits.Held(), 1)) {
			return true
		}
	}
	return false
}
