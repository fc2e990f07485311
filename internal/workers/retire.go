package workers

import (
	"time"

	"github.com/threadpool/threadpool/internal/osthread"
)

// SetMax sets the maximum, and lowers the minimum to match.
func (g *Group) SetMax(n int) {
	g.mu.Lock()
	g.setBounds(min(g.policy.min, n), n)
	g.mu.Unlock()
	g.Notify()
}

// setBounds needs enough members for the minimum.
func (g *Group) setBounds(least, most int) {
	g.mu.AssertHeld()
	g.stopDozing()
	g.policy.min = least
	g.refused.Store(0) // there may be room now
	g.permits.SetMax(most)
	for g.members > most && g.parked.Front() != nil {
		g.retireOldest()
	}
	if g.mayRetire() && g.parked.Front() != nil {
		g.reaper.set(g.cfg.IdleTimeout)
	}
}

func (g *Group) retireOldest() {
	g.mu.AssertHeld()
	w := g.parked.Front().Value
	g.parked.Remove(&w.node)
	g.members--
	w.wake <- false
}

func (g *Group) mayRetire() bool { return g.members > g.policy.min && g.cfg.IdleTimeout > 0 }

func (g *Group) reap() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reaper.rang()
	g.stopDozing()
	for g.mayRetire() && g.parked.Front() != nil {
		if left := g.cfg.IdleTimeout - (time.Since(g.born) - g.parked.Front().Value.parkedAt); left > 0 {
			g.reaper.set(left)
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
	g.stopDozing()
	for g.parked.Front() != nil {
		g.retireOldest()
	}
	g.reaper.stop()
	g.dozeLimit.stop()
	g.retry.stop()
	g.poller.stop()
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
