package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/workers"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Claiming a callback has three steps: see it, check that nothing forbids it, and take it. The check comes second
// because whatever was submitted or set before the callback is visible by then. So it never starts ahead of an earlier
// one of higher priority, nor above a maximum that was lowered before it came.

// Claim is a callback that has left its queue, and that its taker must run or report.
type Claim struct {
	job       Job   // if it has no owner
	owner     Owner // or nil
	queue     *Queue
	worker    *Worker // whose frame it is in, or nil
	queuedAt  time.Duration
	flags     Flags
	forWaiter bool // it is being taken for a waiter, who may pass what is queued ahead
	metCall   bool // that waiter found a call next in line, which only the call's own caller can run
	turn      turn
	admitted  *workers.Worker // for a granted call, the guest that is already active to run it, or nil
	kept      Owner           // see Keep
}

// Flags describe a callback.
type Flags uint8

// The flags.
const (
	// UsesRoom means that it counts towards its pool's queue limit.
	UsesRoom Flags = 1 << iota
	// Spawned means that it counts as submitted only once it has run or been cancelled.
	Spawned
	// Unqueued means that it has been in no queue, and counts as submitted as it starts.
	Unqueued
	// Protected means that CancelPending leaves it in its deque.
	Protected
	// Promised means that it was accepted before its submission, so a closing pool takes it until it has drained.
	Promised
	// OnCaller means that it runs on the goroutine that submitted it, and that its panic goes on there. The owner of
	// such an entry is a Grantee.
	OnCaller
	// FromWorker means that the goroutine which submitted an OnCaller entry has a permit of the root pool.
	FromWorker
	// Streak means that the waiter who runs it goes on to run whatever its owner has Next.
	Streak
)

// Set makes the owner's Run the claimed callback.
func (c *Claim) Set(owner Owner, flags Flags) { c.owner, c.flags = owner, flags }

// Keep gives the claim's frame an owner that a later claim may reuse, once that owner has finished.
func (c *Claim) Keep(owner Owner) { c.kept = owner }

// Kept returns the owner that was last given to Keep, or nil.
func (c *Claim) Kept() Owner { return c.kept }

// SetJob makes job the claimed callback, with no owner to hear of its end.
func (c *Claim) SetJob(job Job, flags Flags) { c.job, c.flags = job, flags }

// SetQueuedAt records when the callback was submitted to a Timed queue. The default is when its place last joined the line.
func (c *Claim) SetQueuedAt(at time.Duration) { c.queuedAt = at }

// MayStart reports whether the claim may take a callback that it has seen in q. A claim for a waiter always may, since the
// callback will run on the waiter's own permits.
func (c *Claim) MayStart(q *Queue) bool { return c.forWaiter || q.MayStart() }

// takeForWaiter calls take to fill in the claim with a callback of q for a waiter, and reports whether it did.
func (c *Claim) takeForWaiter(q *Queue, take func(*Claim) bool) bool {
	c.queue, c.forWaiter = q, true
	ok := take(c)
	c.forWaiter = false
	if !ok {
		c.queue = nil
	}
	return ok
}

// outcome is how an attempt to claim a plain function ended.
type outcome uint8

const (
	taken   outcome = iota
	none            // the ring is empty
	blocked         // something else comes first, or the maximum has been lowered
	lost            // another worker took it
)

// first returns the queue of the highest priority in which a worker would find something, or nil.
func (p *Pool) first() *Queue {
	for rank := range levels {
		if q := p.queues[rank].Load(); q != nil && (q.summary.Load() != 0 || !q.ring.Vacant()) && (q.readyBacklogs() != 0 || q.lineReady()) {
			return q
		}
	}
	return nil
}

// Ready reports whether a worker of a root pool would find a callback.
func (p *Pool) Ready() bool { return p.first() != nil }

// FunctionIsNext reports whether a root pool's most urgent ready queue has a plain function, or no queue is ready.
func (p *Pool) FunctionIsNext() bool {
	q := p.first()
	return q == nil || !q.ring.Empty()
}

// lineReady reports whether whatever is next in the line has been published.
func (q *Queue) lineReady() bool {
	if q.listFirst(q.ring.Head()) {
		return true
	}
	_, ok := q.ring.Peek()
	return ok
}

// listFirst reports whether the list's first item comes before the ring's function with this ticket.
func (q *Queue) listFirst(ticket uint64) bool {
	summary := q.summary.Load()
	return summary>>32%oneBacklog != 0 && int32(uint32(ticket)-uint32(summary)) >= 0
}

// claim takes the queue's next callback for a worker that holds the permits of the queue's pool. If the callback belongs to a
// limited pool below, claim also takes the permits down to that pool.
func (q *Queue) claim(c *Claim) bool {
	if q.readyBacklogs() == 0 {
		result := q.claimFunction(c)
		if result == lost {
			xsync.Backoff()
		}
		if result == taken || result == lost || q.summary.Load() == 0 {
			return result == taken
		}
	}
	if q.readyBacklogs() != 0 {
		q.pool.root.mu.LockSoon()
	} else {
		q.pool.root.mu.Lock()
	}
	ok := q.claimLocked(c)
	q.propagate()
	q.pool.root.mu.Unlock()
	return ok
}

func (q *Queue) claimLocked(c *Claim) bool {
	if q.readyBacklogs() != 0 {
		return q.claimShare(c)
	}
	return q.claimLine(c)
}

func (q *Queue) claimLine(c *Claim) bool { return q.claimFunction(c) == taken || q.claimItem(c) }

func (q *Queue) claimFunction(c *Claim) outcome {
	job, result := q.takeFunction(c)
	if result == taken {
		c.job, c.queue, c.flags = job, q, UsesRoom
	}
	return result
}

// takeFunction takes what is next in the line if that is a plain function. It needs no lock.
func (q *Queue) takeFunction(c *Claim) (Job, outcome) {
	front, ok := q.ring.Glance()
	if !ok && !q.ring.Vacant() {
		front, ok = q.ring.Peek()
	}
	if !ok {
		return nil, none
	}
	if q.listFirst(front.Ticket) || !q.unrestricted() && !c.MayStart(q) {
		return nil, blocked
	}
	job, ok := q.ring.Take(front)
	if !ok {
		return nil, lost
	}
	return job, taken
}

// claimItem claims from the first item of the list, if that is due. It needs the lock.
func (q *Queue) claimItem(c *Claim) bool {
	n := q.items.Front()
	if n == nil || q.discarding > 0 || !q.listFirst(q.ring.Head()) || !c.MayStart(q) {
		return false
	}
	if c.forWaiter && n.Value.flags&OnCaller != 0 {
		c.metCall = true
		return false
	}
	q.unlink(n)
	if n.Value.kind != place {
		(*Entry)(n).claim(c)
		return true
	}
	c.queue, c.queuedAt = q, n.Value.home.queuedAt
	ok := n.Value.home.source.Claim(c)
	q.sync(n)
	return ok
}

// unrestricted reports whether nothing can outrank q and no maximum is exceeded. It is MayStart's usual case, and is inlined.
func (q *Queue) unrestricted() bool { return q.top.Load() && !q.pool.permits.exceeded() }

// MayStart reports whether the holder of the queue's permits may start one of its callbacks now: none of a higher
// priority is queued, and no maximum is exceeded.
func (q *Queue) MayStart() bool {
	return q.unrestricted() || !q.pool.Exceeded() && q.nothingAbove(q.rank)
}

// Clear reports whether a callback that joined q now would be the next to start.
func (q *Queue) Clear() bool { return q.nothingAbove(q.rank + 1) }

// nothingAbove reports whether all queues of a higher priority than rank are empty, in q's pool and in those above it.
func (q *Queue) nothingAbove(rank int) bool {
	for p := q.pool; p != nil; p = p.parent {
		for higher := range rank {
			if ahead := p.queues[higher].Load(); ahead != nil && !ahead.empty() {
				return false
			}
		}
	}
	return true
}

// ownTasks is how many tasks in a row a worker takes from its own deque before it goes through the queue. It may find its own
// deque's place there, so another callback can wait for twice as many.
const ownTasks = 30

// claimNext claims a callback for f, whose worker holds the root's permit. It reports false if none is ready, or if the
// worker has to give the permit back.
func (f *Frame) claimNext() bool {
	w, p := f.worker, f.worker.root.pool
	if q := f.last; q != nil && (q.parent != nil || w.deques[q.rank] != nil) && f.claimNearby() {
		return true
	}
	f.leaveQueue()
	w.ownTasks = 0
	for tries := 1; ; tries++ {
		q := p.first()
		switch {
		case q == nil || !w.member.Active(q.rank) && !w.member.Admit(q.rank):
			return false
		case q.claim(&f.claim):
			f.last = f.claim.queue
			return true
		case p.permits.exceeded():
			return false
		case xsync.Checked || tries%64 == 0:
			xsync.Yield() // whoever is in the way may need this processor
		}
	}
}

// claimNearby claims from the queue of f's last callback, or from the worker's deque for it, so that f keeps its permits.
func (f *Frame) claimNearby() bool {
	w, q := f.worker, f.last
	if !w.member.Active(q.rank) || !f.mayStayInLine(q) {
		return false
	}
	if d := w.deque(q); d != nil && w.ownTasks < ownTasks && d.pop(&f.claim) {
		w.ownTasks++
		return true
	}
	if q.parent == nil || len(f.claim.turn.charges) != 0 || !q.claim(&f.claim) {
		return false
	}
	f.last, w.ownTasks = f.claim.queue, 0
	return true
}

// leaveQueue ends f's turn, and gives back the limited pools' permits that f holds.
func (f *Frame) leaveQueue() {
	q, root := f.last, f.worker.root.pool
	f.last = nil
	f.worker.endTurn(&f.claim.turn)
	if q != nil && q.parent != nil {
		f.worker.abandonDeques(root)
		q.pool.release(root)
	}
}
