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

// Rouse follows TakeDozer, and leaves the worker to search.
func (w *Worker) Rouse() { w.wake <- true }

// Hand is Rouse for a caller that has taken a permit, and a callback of a rank, for the worker.
func (w *Worker) Hand(rank int) {
	w.handed = uint64(rank + 1)
	w.group.handOffs.Add(1<<handedBits | w.handed)
	w.Rouse()
}

// Handed reports, once, whether the worker has been woken so.
func (w *Worker) Handed() bool {
	if w.handed == 0 {
		return false
	}
	w.group.handOffs.Add(-w.handed)
	w.handed = 0
	return true
}

// The low bits of handOffs are the rank plus 1 of a callback whose worker has yet to wake, and the rest are a count.
const handedBits = 2

// HandOffs returns how many callbacks have been handed to workers.
func (g *Group) HandOffs() uint64 { return g.handOffs.Load() >> handedBits }

// Handing reports whether a callback of a rank, or a more urgent one, is in no queue and yet has not started.
func (g *Group) Handing(rank int) bool {
	handed := int(g.handOffs.Load() & (1<<handedBits - 1))
	return handed != 0 && handed-1 <= rank
}

// wakeDozer reports whether it has seen to a searcher.
func (g *Group) wakeDozer() bool {
	if !g.Dozing() {
		return false
	}
	if w := g.TakeDozer(); w != nil {
		w.Rouse()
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
