package sched

// This file lets the goroutine that waits for a step, which is a loop or a Group, take part in it by running its callbacks.
//
// A waiter that is no worker takes part as a guest. It needs all that a worker would: the permits, a slot among the active
// workers, and nothing more urgent queued. Taking those cannot strand a callback, since it gives them back as a worker does, and
// then looks at the queues. Nothing depends on its taking part, because a worker is on its way regardless.

// TakePart runs what take claims from q on the calling goroutine, if a worker could have started that, and reports whether it
// ran anything. If b is not nil, it goes on with that backlog for as long as a worker could. The goroutine is w, or no worker
// if w is nil. It does nothing for a worker of q's root, which uses RunHere instead.
func (w *Worker) TakePart(q *Queue, b *Backlog, take func(*Claim) bool) (ran bool) {
	if q.pool.Pinned() || w.Of(q.pool) != nil {
		return false
	}
	for host := range w.Hosts {
		if host.Pool().Pinned() {
			return false
		}
	}
	if !q.MayStart() || !q.acquire(nil, nil) {
		return false
	}
	guest := w.enterAsGuest(q)
	defer guest.leaveGuest(q, nil)
	alone := q.alone(b)
	if !alone && !q.shared(b) || !guest.member.Enter(q.rank, alone) {
		return false
	}
	if id := q.pool.root.id(); b != nil && stepping.Load() != id {
		stepping.Store(id)
	}
	f := &guest.base
	f.claim.turn.begin(!alone)
	guest.takingPart = true
	for more := true; more; more = b != nil && f.MayGoOn(b) {
		f.claim.queue = q
		if !take(&f.claim) {
			break
		}
		ran = true
		guest.member.Relay()
		f.run(b != nil) //nolint:errcheck // its owner has been told
		f.claim.queue = q
	}
	f.claim.queue = nil
	return ran
}

// Crowded reports whether goroutines are waiting for a processor.
func (p *Pool) Crowded() bool { return p.root.workers.Crowded() }

// TakesPart reports whether the callback was started by TakePart.
func (f *Frame) TakesPart() bool { return f.worker.takingPart && f.outer == nil }

// alone reports whether nothing but b waits in q or above it. With a nil b, q may have one entry instead.
func (q *Queue) alone(b *Backlog) bool {
	if b == nil {
		return q.Len() <= 1 && q.unopposed()
	}
	return b.unopposed(q) && q.unopposed()
}

// shared reports whether serving b, a backlog in q or nil, breaks no order: no pool of maximum 1 on the way to the root has
// anything else waiting beside it, so only shares decide.
func (q *Queue) shared(b *Backlog) bool {
	for ; q != nil; q, b = q.parent, &q.backlog {
		if b != nil && q.pool.Max() == 1 && !b.unopposed(q) {
			return false
		}
	}
	return true
}

// mayKeepPart reports whether a guest that takes part in b may start another of its callbacks.
func (f *Frame) mayKeepPart(b *Backlog) bool {
	member, q := f.worker.member, f.claim.queue
	if !q.unrestricted() && !q.MayStart() || !q.alone(b) && (!q.shared(b) || !f.claim.turn.lasts()) {
		return false
	}
	if member.Active(q.rank) {
		return true
	}
	admitted := member.Admit(q.rank)
	member.Relay()
	return admitted
}
