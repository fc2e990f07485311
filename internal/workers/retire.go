package workers

import (
	"time"

	"github.com/threadpool/threadpool/internal/osthread"
)

// SetMax sets the maximum, and lowers the minimum to match. The host must then have as many permits, and Notify.
func (g *Group) SetMax(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.setBounds(min(g.policy.min, n), n)
}

// setBounds sets the minimum and the maximum, and retires parked workers above that. There must be enough members for the
// minimum.
func (g *Group) setBounds(least, most int) {
	g.mu.AssertHeld()
	g.stopDozing()
	g.policy.min = least
	g.refused.Store(0) // there may be a slot now
	g.max = most
	for g.members > most && g.parked.Front() != nil {
		g.retireOldest()
	}
	if g.parked.Front() != nil {
		g.watchIdle()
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

// A worker reads no clock as it goes to sleep. The reaper stamps it after a part of the idle timeout, and it counts as idle
// from then. In a synctest bubble it does read one, since tests there expect it to retire on the dot.
const unstamped = -1

func (w *Worker) noteIdle() {
	w.idleSince = unstamped
	if w.group.inBubble {
		w.idleSince = time.Since(w.group.born)
	}
}

// watchIdle sets the reaper if any worker may retire. That also covers workers that doze before the next stopDozing.
func (g *Group) watchIdle() {
	if g.mayRetire() {
		g.reaper.set(g.reapInterval())
	}
}

func (g *Group) reapInterval() time.Duration { return g.cfg.IdleTimeout/8 + 1 }

// reap stamps the workers that have gone to sleep since it last ran, and retires those that have slept for long enough.
func (g *Group) reap() {
	g.stopDozing()
	now := time.Since(g.born)
	for n := g.parked.Front(); n != nil; n = n.Next() {
		if n.Value.idleSince == unstamped {
			n.Value.idleSince = now
		}
	}
	for g.mayRetire() && g.parked.Front() != nil {
		if left := g.cfg.IdleTimeout - (now - g.parked.Front().Value.idleSince); left > 0 {
			g.reaper.set(min(left, g.reapInterval()))
			return
		}
		g.retireOldest()
	}
	if g.host.Busy() == 0 {
		g.policy.startSlowly()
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
	g.reviewer.stop()
	g.retry.stop()
	g.poller.stop()
	last := g.alive == 0
	g.mu.Unlock()
	if last {
		g.host.Stopped()
	}
}

// Ended counts the worker as gone, and tells the host if it was the last of a stopped group. It is the worker's last call.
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
