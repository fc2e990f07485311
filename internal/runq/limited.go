package runq

// A limited pool has queues and permits but no workers. Each of its queues is a source in the parent's
// queue of the same rank, and is ready while it has a callback and a permit is free. The worker that
// serves the place gets both.
type limitedQueue[J any] Queue[J]

func (l *limitedQueue[J]) Ready() bool {
	q := (*Queue[J])(l)
	ready := !q.pool.Permits.Full() && !q.empty()
	if q.placed.Load() != ready {
		q.placed.Store(ready)
	}
	return ready
}

func (l *limitedQueue[J]) Claim(c *Claim[J]) bool {
	q := (*Queue[J])(l)
	if q.pool.Permits.Full() {
		return false
	}
	taken := q.takeFunction(c) == Taken || q.takeItem(c) == Taken
	if q.publish(); taken {
		q.pool.Permits.TryAcquire() // succeeds: they change only under the lock
	}
	return taken
}

// Discard does nothing: a limited pool's queue is its own to cancel.
func (*limitedQueue[J]) Discard(*Discarded[J]) {}

// Leave frees the limited pools' permits that came with a claim from q. It wakes nobody: the caller
// is a worker, and is about to look at the queues.
func (q *Queue[J]) Leave() {
	q.pool.mu.Lock()
	for p := q.pool; p.parent != nil; p = p.parent {
		if p.Permits.Release() {
			p.Trim()
		}
		p.propagate()
	}
	q.pool.mu.Unlock()
	for p := q.pool; p.parent != nil; p = p.parent {
		p.settle()
	}
}

// SetLimit sets a limited pool's maximum.
func (p *Pool[J]) SetLimit(n int) {
	p.mu.Lock()
	p.Permits.SetMax(n)
	p.propagate()
	p.mu.Unlock()
	p.owner.Wake()
}

// propagate follows a change to the permits, on which each queue's place depends.
func (p *Pool[J]) propagate() {
	for q := range p.eachQueue {
		q.propagate()
	}
}
