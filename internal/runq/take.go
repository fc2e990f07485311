package runq

import "time"

// Taking a callback has three steps: see it, check that nothing forbids it, and claim it. The check
// comes second because whatever was submitted or set before the callback is visible by then. So it
// never starts ahead of an earlier one of higher priority, nor above a maximum that was lowered before
// it came.

// Claim is a callback that has left its queue, and that its taker must run or report. The calls that
// fill one in need its Source to be nil.
type Claim[J any] struct {
	Job    J
	Queue  *Queue[J]
	Source Source[J] // whose backlog it came from, if it is not a function or an Entry
	Flags  Flags
	// QueuedAt is when an entry or a place joined the queue, in a pool that is Timed.
	QueuedAt time.Duration
}

// Flags describe a callback.
type Flags uint8

// The flags.
const (
	// Function marks a claim from the ring.
	Function Flags = 1 << iota
	// HoldsRoom means that it counts towards its pool's queue limit.
	HoldsRoom
	// Uncounted means that it counts as submitted only once it has run or been cancelled.
	Uncounted
	// Unqueued means that it has been in no queue, and counts as submitted once it starts.
	Unqueued
	// Spared means that Discard leaves it in its deque, unless the pool is terminated.
	Spared
	// Promised means that it was accepted before its submission, and so may pass the gate until the pool has drained.
	Promised
	// OnCaller means that it runs on the goroutine that submitted it, and that its panic goes on there.
	OnCaller
	// Ownerless means that nobody is to hear of its end.
	Ownerless
)

// Result is how an attempt to take a callback ended.
type Result uint8

// The results.
const (
	Taken   Result = iota
	Empty          // there is none
	Blocked        // something else comes first, or the maximum has been lowered
	Lost           // another worker took it
	Scarce         // there are a few, and it may pay to let more arrive
)

// Take claims the queue's next callback for a worker that holds the permits of the queue's pool. If
// the claim is from a limited pool below, it comes with the further permits, for [Pool.Return].
func (q *Queue[J]) Take(c *Claim[J]) Result {
	if r := q.takeFunction(c); r == Taken || r == Lost || q.summary.Load() == 0 {
		return r
	}
	q.pool.mu.Lock()
	r := q.takeItem(c)
	q.propagate()
	q.pool.mu.Unlock()
	return r
}

func (q *Queue[J]) takeFunction(c *Claim[J]) Result {
	job, r := q.TakeFunction()
	if r == Taken {
		c.Job, c.Queue, c.Flags = job, q, Function|HoldsRoom|Ownerless
	}
	return r
}

// TakeFunction is Take if what is next is a plain function. It takes no lock.
func (q *Queue[J]) TakeFunction() (job J, r Result) {
	front, ok := q.ring.Glance()
	if !ok {
		if q.ring.Vacant() {
			return job, Empty
		}
		if front, ok = q.ring.Peek(); !ok {
			return job, Empty
		}
	}
	if q.listFirst(front.Ticket) || !q.Unrestricted() && !q.MayStart() {
		return job, Blocked
	}
	if job, ok = q.ring.Take(front); !ok {
		return job, Lost
	}
	return job, Taken
}

// takeItem claims from the first item of the list, if its turn has come. It needs the lock.
func (q *Queue[J]) takeItem(c *Claim[J]) Result {
	n := q.items.Front()
	if n == nil || q.discarding > 0 || !q.listFirst(q.ring.Head()) || !q.MayStart() {
		return Blocked
	}
	if n.Value.kind != place {
		q.remove((*Entry[J])(n), c)
		return Taken
	}
	q.unlink(n)
	source, r := n.Value.home.source, Blocked
	c.QueuedAt = n.Value.home.queuedAt // unless the source knows better
	if source.Claim(c) {
		r = Taken
	}
	if source.Ready() {
		q.link(n)
	}
	return r
}

// Unrestricted is the commonest case of MayStart, and small enough to be inlined.
func (q *Queue[J]) Unrestricted() bool { return q.top.Load() && !q.pool.Permits.Exceeded() }

// MayStart reports whether the holder of the queue's permits may start one of its callbacks now.
func (q *Queue[J]) MayStart() bool {
	for p := q.pool; p != nil; p = p.parent {
		if p.Permits.Exceeded() {
			return false
		}
		for rank := range q.rank {
			if higher := p.queues[rank].Load(); higher != nil && !higher.empty() {
				return false
			}
		}
	}
	return true
}

// Unopposed reports whether nothing but q's own place waits in the queues above it, so that a worker
// may take from q again without going round through them.
func (q *Queue[J]) Unopposed() bool {
	for ; q.parent != nil; q = q.parent {
		if n := q.parent.summary.Load() >> 32; n > 1 || n == 1 && !q.placed.Load() || !q.parent.ring.Empty() {
			return false
		}
	}
	return true
}

// Clear reports whether a callback that joined q now would be the next to start.
func (q *Queue[J]) Clear() bool {
	for p := q.pool; p != nil; p = p.parent {
		for rank := range q.rank + 1 {
			if ahead := p.queues[rank].Load(); ahead != nil && !ahead.empty() {
				return false
			}
		}
	}
	return true
}

// TakeCaller is Take if what is next, in q and in the queues above it, is an entry that is marked OnCaller.
func (q *Queue[J]) TakeCaller(c *Claim[J]) bool {
	if q.summary.Load() == 0 || !q.Unopposed() {
		return false
	}
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	n := q.items.Front()
	taken := n != nil && n.Value.flags&OnCaller != 0 && q.takeItem(c) == Taken
	q.propagate()
	return taken
}

// Alone reports whether the queue holds one item of the list and nothing else.
func (q *Queue[J]) Alone() bool { return q.summary.Load()>>32 == 1 && q.ring.Empty() }
