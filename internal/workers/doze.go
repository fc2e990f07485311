package workers

// A pool that runs one callback at a time would pay more for parking than for the callback. So one worker may
// doze: it sleeps as a parked one does, but stays active, and waits in a slot that needs no lock. Whoever empties the
// slot wakes the worker or parks it, and wakers try the slot first.
//
// Dozing skips Park's other duties, so it is allowed only while those have been seen to. Whoever changes that clears
// mayDoze and then empties the slot; the worker fills the slot and then looks at mayDoze.

// Doze takes the place of Search and Park, if it reports true. The worker must then free its permit, Notify and Sleep.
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

// wakeDozer makes the dozing worker a searcher, unless there is one. It reports false if no worker dozes.
func (g *Group) wakeDozer(by waker) bool {
	if g.dozer.Load() == nil {
		return false
	}
	if !g.searchers.CompareAndSwap(0, 1) {
		return true
	}
	if w := g.dozer.Swap(nil); w != nil {
		w.searching = true
		late := w.expect(by)
		w.wake <- true
		if late {
			push()
		}
	} else {
		g.searchers.Add(-1)
		g.Notify() // for those who have relied on the count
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
