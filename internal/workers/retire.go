package workers

import (
	"time"

	"github.com/threadpool/threadpool/internal/osthread"
)

// SetMax sets the maximum, and lowers the minimum to match.
func (g *Group) SetMax(n int) {
	g.mu.Lock()
	g.setBounds(min(g.min, n), n)
	g.mu.Unlock()
	g.Notify()
}

// setBounds needs enough members for the minimum.
func (g *Group) setBounds(least, most int) {
	g.mu.AssertHeld()
	g.min = least
	g.permits.SetMax(most)
	for g.members > most && g.parked.Front() != nil {
		g.retireOldest()
	}
	if g.mayRetire() && g.parked.Front() != nil {
		g.reapIn(g.cfg.IdleTimeout)
	}
}

func (g *Group) retireOldest() {
	g.mu.AssertHeld()
	w := g.parked.Front().Value
	g.parked.Remove(&w.node)
	g.members--
	w.wake <- false
}

func (g *Group) mayRetire() bool { return g.members > g.min && g.cfg.IdleTimeout > 0 }

// reapIn sets the timer that retires parked workers, unless it is set.
func (g *Group) reapIn(d time.Duration) {
	g.mu.AssertHeld()
	switch {
	case g.reaping:
	case g.reaper == nil:
		g.reaper = time.AfterFunc(d, g.reap)
	default:
		g.reaper.Reset(d)
	}
	g.reaping = true
}

func (g *Group) reap() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reaping = false
	for g.mayRetire() && g.parked.Front() != nil {
		if left := g.cfg.IdleTimeout - (time.Since(g.born) - g.parked.Front().Value.parkedAt); left > 0 {
			g.reapIn(left)
			return
		}
		g.retireOldest()
	}
	g.host.Trim()
}

// Stop sends the workers of a drained pool away. Those that are searching leave when they park.
func (g *Group) Stop() {
	g.mu.Lock()
	g.stopped = true
	for g.parked.Front() != nil {
		g.retireOldest()
	}
	for _, t := range [...]*time.Timer{g.reaper, g.retry} {
		if t != nil {
			t.Stop()
		}
	}
	last := g.alive == 0
	g.mu.Unlock()
	if last {
		g.host.Stopped()
	}
}

// Ended is a worker's last act.
func (w *Worker) Ended() {
	g := w.group
	g.mu.Lock()
	g.alive--
	if g.cfg.Pinned {
		osthread.Release(1)
	}
	last := g.stopped && g.alive == 0
	g.mu.Unlock()
	if w.startup != nil {
		w.startup.leaving.Done()
	}
	if last {
		g.host.Stopped()
	} else if g.cfg.Pinned {
		g.Notify() // its thread may have stood in the way of a new one
	}
}
