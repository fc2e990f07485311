package workers

import (
	"time"
)

// This file applies the policy to the workers, and tells it what they observe.
//
// The policy may refuse a searcher although a callback is ready and a permit is free. The group is then
// saturated, and the rule of the package applies in a weaker form: a timer polls in place of a searcher, until
// a slot is free or nothing is ready. Submitters wake nobody meanwhile, unless they outrank what was refused.
// An active worker still wakes one as it starts a callback. That searcher, the spare, is next on the worker's
// processor, and so is the first to learn that the worker has blocked.

const (
	pollInterval   = time.Millisecond
	reviewInterval = 100 * time.Millisecond
)

// Active reports whether the worker may start a callback of this rank without asking the policy. If not, it must call Admit.
func (w *Worker) Active(rank int) bool { return w.activity.status.Load() == uint32(rank+1) }

// Watched reports whether the policy is waiting to see if the worker's callback ends.
func (w *Worker) Watched() bool { return w.activity.isWatched() }

// Admit asks the policy whether a worker with a permit may start a callback of this rank. If not, the worker must park.
func (w *Worker) Admit(rank int) bool {
	g, a := w.group, &w.activity
	if s := a.status.Load(); s != 0 && s&watched == 0 && !g.policy.crowded.Load() && a.status.CompareAndSwap(s, uint32(rank+1)) {
		return true // only its priority has changed
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.sensors.now()
	if g.policy.resume(a, rank, now) && !g.saturates(rank) {
		g.activate(a, rank)
		return true
	}
	stale := (now - g.policy.lookedAt).Abs() >= pollInterval
	if stale && g.sensors.fake() {
		if !g.policy.hasSlot(rank) {
			g.policy.deactivate(g.policy.active[0])
		}
		g.activate(a, rank)
		return true
	}
	previous := g.sensors.swapTrace(trace{a, now})
	// A look enlarges the worker's stack, and tells little while many workers are awaiting a processor.
	useful := g.policy.queued < 8*g.policy.procs
	looked := stale || useful && (w.searching || g.saturates(rank)) && now-previous.at >= instant
	if looked {
		g.look(now, w)
	}
	g.policy.sawPrevious(a, previous, now, !w.searching)
	admitted := g.policy.admit(a, rank, now)
	if !admitted && useful && !looked && !g.saturates(rank) {
		g.look(now, w)
		admitted = g.policy.admit(a, rank, now)
	}
	if !admitted {
		g.saturate(rank, now)
	} else if g.saturates(rank) {
		g.refused.Store(0)
	}
	if !g.stopped {
		g.poller.set(pollInterval) // even if it was admitted, since there may be no spare to see it block
	}
	return admitted
}

// Crowded reports whether goroutines other than searchers are waiting for a processor.
func (g *Group) Crowded() bool { return g.sensors.load().runnable > int(g.searchers.Load()) }

// InTheWay reports whether the processors are Crowded, so that the worker should not spin on
// its own. Once it has said no it does not look again for a moment.
func (w *Worker) InTheWay() bool {
	g := w.group
	now := g.sensors.now()
	if g.inBubble || now-w.aloneAt < pollInterval {
		return false
	}
	if g.Crowded() {
		return true
	}
	w.aloneAt = now
	return false
}

// Computed returns about how much of the time from began until now the worker has used a processor. It must be asked before the
// worker's next Admit.
func (w *Worker) Computed(began, now time.Duration) time.Duration {
	g, a := w.group, &w.activity
	if g.inBubble {
		return 0
	}
	if !a.isQuick() {
		g.mu.Lock()
		defer g.mu.Unlock()
		switch {
		case a.blockedAt >= began && g.policy.measured:
			return min(a.blockedAt+g.policy.cost, now) - began
		case a.blockedAt >= began:
			return min(a.blockedAt, now) - began
		}
	}
	return now - began
}

// Deactivate frees the worker's slot for another, since its callback is about to block or, with blocks false, to run for long.
func (w *Worker) Deactivate(blocks bool) {
	g := w.group
	g.mu.Lock()
	if blocks && w.activity.status.Load() != 0 {
		w.activity.blockedAt = g.sensors.now()
	}
	g.deactivate(&w.activity)
	g.mu.Unlock()
	g.Notify()
}

func (g *Group) activate(a *activity, rank int) {
	g.policy.activate(a, rank)
	if g.saturates(rank) {
		g.refused.Store(0)
	}
	if len(g.policy.active) > 1 && !g.inBubble && !g.stopped {
		g.reviewer.set(reviewInterval)
	}
}

// review looks at Go's scheduler now and then while several workers compute. Unless a worker is refused, nothing else would see
// GOMAXPROCS fall.
func (g *Group) review() {
	g.look(g.sensors.now(), nil)
	if g.policy.computing() > 1 && !g.stopped {
		g.reviewer.set(reviewInterval)
	}
}

// retreat makes a worker inactive as it parks. If its last callback blocked, it first lets the policy time that, since the end
// of a burst may be all that shows what its callbacks cost.
func (w *Worker) retreat() {
	g, a := w.group, &w.activity
	a.woke = a.blocked && !a.suspect
	if a.woke {
		now := g.sensors.now()
		previous := g.sensors.swapTrace(trace{a, now})
		if now-g.policy.lookedAt >= pollInterval {
			g.look(now, nil)
		}
		g.policy.sawPrevious(a, previous, now, true)
	}
	g.deactivate(a)
}

func (g *Group) deactivate(a *activity) {
	g.policy.forget(a)
	if refused := g.refused.Load(); refused != 0 && g.policy.hasSlot(int(refused-1)) {
		g.refused.Store(0)
	}
}

// saturates reports whether callbacks of this rank are being refused.
func (g *Group) saturates(rank int) bool {
	refused := g.refused.Load()
	return refused != 0 && int32(rank) >= refused-1
}

func (g *Group) saturate(rank int, now time.Duration) {
	g.mu.AssertHeld()
	g.refused.Store(int32(rank + 1))
	g.policy.watchAll(now)
}

// poll ends the saturation if a slot can be found or nothing is ready, and otherwise polls again. It stands in for a searcher.
func (g *Group) poll() {
	now := g.sensors.now()
	g.look(now, nil)
	rank, ready := g.host.Ready()
	if g.refused.Load() == 0 || !ready || g.stopped || g.policy.findSlot(rank, now) {
		g.refused.Store(0)
		return
	}
	g.saturate(rank, now)
	g.poller.set(pollInterval)
}

// look shows the policy the state of Go's scheduler. Reading that can block, so it lets go of the lock.
func (g *Group) look(now time.Duration, observer *Worker) {
	var waited time.Duration
	if g.refused.Load() != 0 {
		waited = max(now-g.policy.lookedAt, 0)
	}
	g.policy.lookedAt = now
	g.mu.Unlock()
	l := g.sensors.load()
	g.mu.Lock()
	l.busy, l.searchers = g.host.Busy(), int(g.searchers.Load())
	if observer != nil {
		l.busy--
		if observer.searching {
			l.searchers--
		}
	}
	// Processor use matters only if enough goroutines are outside Go to keep the cores busy. A worker's own look is no fair
	// sample, since it comes just as workers are in Go.
	if l.outside >= l.procs && observer == nil && now-g.policy.usedAt >= pollInterval {
		g.policy.sawUse(l, g.sensors.used(), now)
	}
	g.policy.sawLoad(l, now)
	g.policy.fade(waited)
}

// leaveTrace notes on the worker's processor that it is starting a callback, so that its spare can tell whether that blocks.
func (w *Worker) leaveTrace() {
	g, a := w.group, &w.activity
	if !a.isWatched() {
		now := g.sensors.now()
		g.policy.follow(a, now)
		g.sensors.swapTrace(trace{a, now})
	}
}
