package sched

import "github.com/threadpool/threadpool/internal/list"

// A source may put off its Update while one of its callbacks is running, and so keep the others hidden from the workers. The
// running one's permit keeps the pool from being idle. Two things must not overlook the rest: a close, since it may go on to
// cancel them; and a callback of lower priority, since it would overtake them.
//
// So such a source first lists itself, and then checks MayHide under its own lock as it gains the callbacks. Whoever makes
// MayHide false does so and then calls reveal, which asks each listed source. Either the source sees the change, or reveal sees
// its callbacks.

// Hiding is a source's node in the list of those that may be hiding callbacks.
type Hiding struct{ node list.Node[*Place] }

// Set adds the source of p to the list, or takes it out. It needs the lock.
func (h *Hiding) Set(p *Place, listed bool) {
	r := p.Pool().root
	r.mu.AssertHeld()
	r.hiding.Remove(&h.node)
	if listed {
		h.node.Value = p
		r.hiding.PushBack(&h.node)
	}
}

// MayHide reports whether q's pool is open, and its root has no queue of a lower priority.
func (q *Queue) MayHide() bool {
	return q.rank >= int(q.pool.root.lowest.Load()) && !q.pool.Closing()
}

// reveal gives the hidden callbacks their places. It needs the lock, which the caller must free with unlockAfterReveal.
func (r *root) reveal() {
	for n := r.hiding.Front(); n != nil; n = n.Next() {
		n.Value.sync()
		n.Value.Queue().propagate()
	}
}

// unlockAfterReveal frees the lock, and sees that a worker will come for whatever may have been revealed.
func (r *root) unlockAfterReveal() {
	revealed := r.hiding.Front() != nil
	r.mu.Unlock()
	if revealed {
		r.notify()
	}
}
