package sched

import "github.com/threadpool/threadpool/internal/xsync"

// Moving a cache line between cores costs more than a tiny callback does. So a worker that has caught up with a flood
// of functions pauses, and then takes the next few hundred in one go rather than each from under its submitter. Without
// that, a flood of closures takes 1.3 times as long on a Limited(1), and 1.3 to 1.8 times as long on a serial pool. A
// Group of 10,000 tiny closures takes 1.2 to 1.3 times as long.
//
// The constants were tuned on two cores.
const (
	pauseCycles = 16384 // about 5 µs
	longStreak  = 32    // callbacks; an awaited batch of fewer is not worth a pause
	floodDepth  = 8     // arrivals in one pause that make a flood
	mostPauses  = 10
	deepEnough  = 1000 // to keep the worker off the cache lines that the submitter is writing
)

// retake tries again to take a streak's next function, after losing a race or pausing for a flood. It returns nil if the streak
// is over.
func (f *Frame) retake(q *Queue, why outcome) (job Job) {
	for {
		switch {
		case why == taken:
			return job
		case why == lost:
			xsync.Backoff()
		case why == blocked || q.summary.Load() != 0 || !f.AwaitFlood(q.ring.Len):
			return nil
		}
		job, why = q.takeFunction(&f.claim)
	}
}

// AwaitFlood pauses while callbacks pour into the queue that length measures, if pausing has been paying and nothing else is
// waiting for the worker. It reports whether more than one has gathered.
func (f *Frame) AwaitFlood(length func() int64) bool {
	w := f.worker
	if w.ran < longStreak || len(f.claim.turn.charges) != 0 || !f.ownsGoroutine() || !w.pausing.try() || !xsync.Parallel() {
		return false
	}
	xsync.Pause(pauseCycles * 3 / 4)
	early := length()
	xsync.Pause(pauseCycles / 4)
	late := length()
	flood := late >= floodDepth && late > early // if the arrivals have stopped, the pause has only delayed them
	w.pausing.learn(flood)
	for before, pauses := int64(0), 1; flood && late-before >= 2*floodDepth && late < deepEnough && pauses < mostPauses; pauses++ {
		xsync.Pause(pauseCycles)
		before, late = late, length()
	}
	return late > 1
}

// pausing learns whether a worker's pauses pay. Each failure skips the next few chances, and more if failures are common, so
// they cost next to nothing where they cannot work: on a quiet pool, or when the submitter has no core to run on.
type pausing struct{ failures, skip int32 }

// try uses up a chance, and reports whether to take it.
func (p *pausing) try() bool {
	due := p.skip == 0
	p.skip -= min(p.skip, 1)
	return due
}

// learn records whether a pause paid. One failure outweighs eight successes.
func (p *pausing) learn(paid bool) {
	if paid {
		p.failures -= min(p.failures, 1)
	} else {
		p.skip, p.failures = 1<<(p.failures/8), min(p.failures+8, 8*10)
	}
}
