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
	q.pool.relist()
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

// Borrow takes a permit of each pool from p up to another, which is left out. If one of them is full it takes
// none, and returns a channel that is closed when that may have changed.
func (p *Pool[J]) Borrow(end *Pool[J]) (freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if full := p.borrow(end); full != nil {
		return full.freed.Arm()
	}
	return nil
}

// TryBorrow is Borrow for one who will not wait.
func (p *Pool[J]) TryBorrow(end *Pool[J]) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.borrow(end) == nil
}

// AwaitPermit is Borrow that takes nothing.
func (p *Pool[J]) AwaitPermit(end *Pool[J]) (freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if full := p.firstFull(end); full != nil {
		return full.freed.Arm()
	}
	return nil
}

func (p *Pool[J]) firstFull(end *Pool[J]) *Pool[J] {
	for ; p != end; p = p.parent {
		if p.Permits.Full() {
			return p
		}
	}
	return nil
}

func (p *Pool[J]) borrow(end *Pool[J]) (full *Pool[J]) {
	if full := p.firstFull(end); full != nil {
		return full
	}
	for ; p != end; p = p.parent {
		p.Permits.TryAcquire()
		p.propagate()
	}
	return nil
}

// Return undoes Borrow, or frees the permits that came with a claim. It wakes no worker.
func (p *Pool[J]) Return(end *Pool[J]) {
	p.mu.Lock()
	for above := p; above != end; above = above.parent {
		if above.Permits.Release() {
			above.Trim()
		}
		above.propagate()
	}
	p.mu.Unlock()
	for ; p != end; p = p.parent {
		p.freed.Notify()
		p.settle()
	}
}

// SetLimit sets a limited pool's maximum.
func (p *Pool[J]) SetLimit(n int) {
	p.mu.Lock()
	p.Permits.SetMax(n)
	p.propagate()
	p.mu.Unlock()
	p.freed.Notify()
	p.owner.Wake()
}

// relist keeps a limited pool among its parent's children just while it has a place, a hold or a held permit, which
// covers all the time that it has a backlog. Otherwise it can be collected.
func (p *Pool[J]) relist() {
	inUse := p.Permits.Held() > 0 || p.holds > 0
	for rank := 0; rank < Levels && !inUse; rank++ {
		q := p.Existing(rank)
		inUse = q != nil && q.placed.Load()
	}
	if children := &p.parent.children; !inUse {
		children.Remove(&p.sibling)
	} else if !children.Has(&p.sibling) {
		children.PushBack(&p.sibling)
	}
}

// Children returns the limited pools directly below p that have anything queued, running or held.
func (p *Pool[J]) Children() []*Pool[J] {
	if p.mu == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.children.Values()
}

// QueuedBelow returns how many callbacks are queued in the limited pools below p.
func (p *Pool[J]) QueuedBelow() (n int64) {
	for _, child := range p.Children() {
		n += child.Counts().AllQueued() + child.QueuedBelow()
	}
	return n
}

// propagate follows a change to the permits, on which each queue's place depends.
func (p *Pool[J]) propagate() {
	for q := range p.eachQueue {
		q.propagate()
	}
}
