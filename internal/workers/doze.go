package workers

// A pool that runs one callback at a time would pay more for parking than for the callback. So one worker may
// doze: it sleeps as a parked one does, but stays active, and waits in a slot that needs no lock. Whoever empties the
// slot wakes the worker or parks it, and wakers try the slot first.
//
// Dozing skips Park's other duties, so it is allowed only while those have been seen to. Whoever changes that clears
// mayDoze and then empties the slot; the worker fills the slot and then looks at mayDoze.

// Doze takes the place of Release and Park, if it reports true. The worker must then free its permit, Notify and Sleep.
func (w *Worker) Doze() bool {
	g := w.group
	if w.searching || !w.activity.isQuick() || !g.mayDoze.Load() || g.dozer.Load() != nil || w.wake == nil {
		return false
	}
	w.noteIdle()
	if !g.dozer.CompareAndSwap(nil, w) {
		return false
	}
	return g.mayDoze.Load() || !g.dozer.CompareAndSwap(w, nil)
}

// Dozing reports whether a worker is.
func (g *Group) Dozing() bool { return g.dozer.Load() != nil }

// TakeDozer makes the dozing worker the only searcher, and returns it for the caller to Rouse. If it returns nil, the
// rule of the package holds all the same.
func (g *Group) TakeDozer() *Worker {
	if !g.searchers.CompareAndSwap(0, 1) {
		return nil
	}
	w := g.dozer.Swap(nil)
	if w == nil {
		g.searchers.Add(-1)
		g.Notify() // for those who have relied on the count
		return nil
	}
	w.searching = true
	return w
}

// Rouse follows TakeDozer. With handed set the caller has taken a permit and a callback for the worker.
func (w *Worker) Rouse(handed bool) {
	w.handed = handed
	w.wake <- true
}

// Handed reports, once, whether the worker has been woken so.
func (w *Worker) Handed() (handed bool) {
	handed, w.handed = w.handed, false
	return handed
}

// wakeDozer reports whether it has seen to a searcher.
func (g *Group) wakeDozer() bool {
	if !g.Dozing() {
		return false
	}
	if w := g.TakeDozer(); w != nil {
		w.Rouse(false)
	}
	return true
}

// stopDozing parks the worker that dozes, and makes the next one call Park.
func (g *Group) stopDozing() {
	g.mu.AssertHeld()
	g.mayDoze.Store(false)
	if w := g.dozer.Swap(nil); w != nil {
		g.deactivate(&w.activity)
		g.parked.PushBack(&w.node)
	}
}
