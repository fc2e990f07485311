package dispatch

import (
	"runtime"
	"time"

	"github.com/threadpool/threadpool/internal/hot"
)

// pace is what a worker has learnt about how callbacks are arriving. It decides only
// how long the worker looks before it sleeps, never whether a callback runs.
type pace struct {
	streak   int
	patience patience
}

func (w *worker) catchUp() {}

// linger is a busy worker's last look for more.
func (w *worker) linger() bool {
	if s := w.crew.serial; s != nil && w.pool.loop == nil && w.pace.patience.willing() {
		return s.box.attend(w)
	}
	return false
}

// lookFor reports whether a searcher has found something to do.
func (w *worker) lookFor() bool { return w.pool.ready() }

func (w *worker) sleep() phase {
	if !w.pinned {
		return <-w.signal
	}
	start := time.Now()
	next := <-w.signal
	if time.Since(start) < 100*time.Microsecond {
		w.pace.patience.slept()
	}
	return next
}

type patience struct{ debt, skip int32 }

func (p *patience) willing() bool { return p.skip == 0 && runtime.GOMAXPROCS(0) > 1 }

func (p *patience) slept() { p.skip = max(p.skip-1, 0) }

func (p *patience) spin(done func() bool) bool {
	if p.skip > 0 {
		return false
	}
	for range 20000 {
		if done() {
			p.debt = max(p.debt-1, 0)
			return true
		}
	}
	hot.Pause(1)
	p.skip = 1 << (p.debt / 8)
	p.debt = min(p.debt+8, 80)
	return false
}
