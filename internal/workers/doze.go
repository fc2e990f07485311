package workers

// A pool that runs one callback at a time would pay more for parking than for the callback. So one worker may
// doze: it sleeps as a parked one does, but stays active, and waits in Group.dozer, which needs no lock. Whoever takes it
// from there wakes it or parks it, and wakers look there first.
//
// Dozing skips Park's other duties, so it is allowed only while those have been seen to. Whoever changes that clears
// mayDoze and then empties dozer; the worker fills dozer and then looks at mayDoze.

// Doze makes the worker the one that dozes, and reports whether it could. If so the worker skips Search and Park: it must
// release its permit, call Notify and then Sleep.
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

// wakeDozer wakes the dozing worker to search, unless somebody is searching. It reports false if no worker dozes.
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
		g.Notify() // others may have seen the count, and so woken nobody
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
