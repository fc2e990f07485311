package dispatch

import (
	"runtime"
	"time"

	"github.com/threadpool/threadpool/internal/hot"
)

// Pacing decides how long a worker looks before it sleeps, and when it keeps out of another
// core's way. It never decides whether a callback runs: every delay here is bounded by a count,
// or lasts only while other workers are taking callbacks.
//
// It matters because moving a cache line between cores costs more than a tiny callback does.
// Three habits keep lines where they are:
//
//   - A worker that has caught up with a flood pauses, so that it takes the next few hundred
//     callbacks in one go rather than each from under its submitter (pauseFor).
//   - A worker that races another for tiny callbacks steps aside, and watches as the pool's
//     searcher until the other slows down or blocks (lostRace, standBy).
//   - A serial worker spins before it sleeps, since waking a thread takes tens of microseconds
//     (linger). A goroutine worker does not: it would hold up the goroutine that its last
//     callback made runnable, which is waiting for the same processor.
//
// The constants were tuned on two cores.
const (
	pauseTurns = 16384 // about 5 µs
	longShift  = 32    // callbacks; an awaited batch of fewer is not worth a pause
	floodDepth = 8     // arrivals in one pause that make a flood
	floodPace  = 24    // callbacks that a worker takes in one pause if they are tiny
	pollGap    = 48    // turns between polls, in which the other side can finish its writes
	spinPolls  = 5500  // about 100 µs, which outlasts a thread's waking

	tiny       = 400 * time.Nanosecond  // for a callback, counting the races that it costs
	shortSleep = 150 * time.Microsecond // a spin would probably have covered it
)

// pace is what a worker has learnt about how callbacks arrive.
type pace struct {
	ran, shiftStart uint64 // callbacks so far, and when it took its permit
	lastLoss        struct {
		at    time.Duration
		count uint64
	}
	sleptAt           time.Duration
	expecting         bool // it was woken, or started, for a reason
	crowded           bool // it is to step aside
	pausing, spinning patience
}

// worthPausing reports whether a worker that has run dry may have caught up with a flood.
func (w *worker) worthPausing() bool {
	return w.pace.pausing.ready() && w.pace.ran-w.pace.shiftStart >= longShift && parallel()
}

// pauseFor pauses, and reports whether callbacks have arrived meanwhile.
func (w *worker) pauseFor(backlog func() int64) bool {
	if backlog() >= floodDepth {
		return false // something other than an empty line ended the streak
	}
	hot.Pause(pauseTurns * 3 / 4)
	early := backlog()
	hot.Pause(pauseTurns / 4)
	late := backlog()
	w.pace.pausing.learn(late >= floodDepth && late > early) // a batch that has ended was only delayed
	return late > 1
}

// lostRace follows a claim that somebody else won, and reports whether to step aside. A worker
// that is alone lost to CancelPending, and has nobody to leave the line to.
func (w *worker) lostRace() bool {
	if w.pool.state.load().busy() == 1 {
		return false
	}
	now, count, last := time.Since(w.crew.born), w.pace.ran, &w.pace.lastLoss
	w.pace.crowded = now-last.at < tiny*time.Duration(min(count-last.count, 64)+1)
	last.at, last.count = now, count
	return w.pace.crowded
}

// linger is a busy worker's last look for more, and reports whether there is any.
func (w *worker) linger() bool {
	s := w.crew.serial
	if s == nil || w.pool.loop != nil {
		return false
	}
	return w.pace.spinning.skip == 0 && parallel() && s.box.attend(w)
}

// lookFor reports whether a searcher should take a permit. It may guess, since a worker that
// finds nothing comes back, and one that parks looks again.
func (w *worker) lookFor() bool {
	expecting, crowded := w.pace.expecting, w.pace.crowded
	w.pace.expecting, w.pace.crowded = false, false
	if crowded {
		return w.pool.standBy()
	}
	return expecting || w.pool.loop != nil && w.pool.ready()
}

// standBy returns true once the busy workers are no longer racing through tiny callbacks, or
// false if another searcher is there to notice that.
func (p *Pool) standBy() bool {
	for {
		s := p.state.load()
		if s.searchers() > 1 {
			return false
		}
		before := p.progress()
		hot.Pause(pauseTurns)
		if p.progress()-before < floodPace*uint64(max(s.busy(), 1)) {
			return true
		}
		runtime.Gosched()
	}
}

func (p *Pool) progress() (n uint64) {
	for l := range p.eachLine {
		n += l.queue.Head() + l.takes.Load()
	}
	return n
}

// fallAsleep and wakeUp tell a serial worker when spinning would have paid.
func (w *worker) fallAsleep() {
	if w.crew.serial != nil {
		w.pace.sleptAt = time.Since(w.crew.born)
	}
}

func (w *worker) wakeUp() {
	w.pace.expecting = true
	if w.crew.serial != nil && time.Since(w.crew.born)-w.pace.sleptAt < shortSleep {
		w.pace.spinning.ready()
	}
}

// patience learns whether a kind of busy waiting pays. Each failure skips the next few chances,
// and more if failures are common, so that it costs next to nothing where it cannot work: on a
// quiet pool, or when the other side has no core to run on.
type patience struct{ debt, skip int32 }

// ready uses up a chance, and reports whether to take it.
func (p *patience) ready() bool {
	ready := p.skip == 0
	p.skip -= min(p.skip, 1)
	return ready
}

func (p *patience) learn(paid bool) {
	if paid {
		p.debt -= min(p.debt, 1)
	} else {
		p.skip, p.debt = 1<<(p.debt/8), min(p.debt+8, 8*10)
	}
}

// parallel reports whether anything else can run while the caller keeps its processor.
func parallel() bool { return runtime.GOMAXPROCS(0) > 1 }

// spin polls done for a while, and reports whether it became true.
func spin(done func() bool) bool {
	for range spinPolls {
		if done() {
			return true
		}
		hot.Pause(pollGap)
	}
	return false
}
