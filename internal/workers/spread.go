package workers

import (
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// A goroutine that is woken is next on its waker's processor, and before an idle processor takes it from there it
// sleeps for some 50 µs. So if each worker wakes the next, a batch runs on one core for that long. That suits tiny
// callbacks. For longer ones the submitter wakes a worker for each, while there is room: every one pushes the last to
// where another processor finds it at once.
//
// Whether callbacks are long enough is learnt by timing some of the stretches for which a worker holds its permit.
const (
	longStretch  = 8 * time.Microsecond
	longCallback = 400 * time.Nanosecond
	timeEvery    = 16 // stretches
)

// stretch is a worker's time with a permit.
type stretch struct {
	count uint32
	began time.Duration // or 0 if it is not being timed
}

// BeginStretch follows the taking of a permit.
func (w *Worker) BeginStretch() {
	s := &w.stretch
	if s.began = 0; s.count%timeEvery == 0 {
		s.began = xsync.Now()
	}
}

// EndStretch precedes the freeing of that permit, with how many callbacks have run under it.
func (w *Worker) EndStretch(callbacks uint64) {
	if callbacks == 0 {
		return
	}
	if w.stretch.count++; w.stretch.began != 0 {
		took := xsync.Now() - w.stretch.began
		w.group.long.Store(took >= max(longStretch, longCallback*time.Duration(callbacks)))
	}
}

// Spread follows the submission of n callbacks for which a searcher was on its way already.
func (g *Group) Spread(rank, n int) {
	if g.long.Load() {
		g.spread(rank, n)
	}
}

func (g *Group) spread(rank, n int) {
	for ; n > 0 && !g.policy.full.Load(); n-- {
		g.mu.Lock()
		busy, most := g.host.Busy(), g.max
		var w *Worker
		isNew := g.parked.Back() == nil
		switch {
		case g.stopped || !g.policy.hasRoom(rank) || busy+int(g.searchers.Load()) > most || isNew && (g.cfg.Pinned || g.members >= most):
			g.mu.Unlock()
			return
		case isNew:
			w = g.startGoroutine()
		default:
			w = g.unpark()
		}
		g.activate(&w.activity, rank)
		if g.mu.Unlock(); !isNew {
			w.wake <- true
		}
	}
}
