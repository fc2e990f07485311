package workers

// A guest is a goroutine of the user's that runs callbacks for a while. It is no member, and never searches. But while it is
// active it counts as a worker for the policy, which finds out in the same ways that it has blocked.

// NewGuest returns a guest that is not active.
func (g *Group) NewGuest() *Worker { return &Worker{group: g} }

// Enter makes a guest active if there is a slot at this rank, and reports whether it has. With displace set it may take the
// slot of a worker that has been woken and has yet to run, which must then ask for another.
func (w *Worker) Enter(rank int, displace bool) bool {
	g := w.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if displace && !g.policy.hasSlot(rank) {
		if coming := g.wakeUps.coming.Swap(nil); coming != nil {
			g.deactivate(&coming.activity)
		}
	}
	admitted := g.policy.hasSlot(rank) && !g.saturates(rank)
	if admitted {
		w.entered = true
		g.activate(&w.activity, rank)
	}
	return admitted
}

// Leave frees a guest's slot, if it has entered. The guest must then call Notify.
func (w *Worker) Leave() {
	if w.entered {
		w.entered = false
		w.group.mu.Lock()
		defer w.group.mu.Unlock()
		w.group.deactivate(&w.activity)
	}
}

// Entered reports whether a guest has been active since it last left.
func (w *Worker) Entered() bool { return w.entered }

// HandOver passes the worker's slot to a new guest, which it returns.
func (w *Worker) HandOver(rank int) *Worker {
	g := w.group
	guest := &Worker{group: g, entered: true}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deactivate(&w.activity)
	g.activate(&guest.activity, rank)
	return guest
}

// Admitted reports whether the worker is active at any rank.
func (w *Worker) Admitted() bool { return w.activity.status.Load() != 0 }
