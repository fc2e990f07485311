package sched

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Entry is one callback that can be withdrawn, or claimed for a waiter, wherever it stands in its queue.
//
//	new --Submit--> listed --claimed, withdrawn or discarded--> gone
//	  \---------------withdrawn or refused----------------------/
//
// Each step is made under the lock of the list that the entry is bound to, so exactly one caller makes it gone. That
// caller alone runs the callback or reports its end.
type Entry list.Node[item]

func (e *Entry) node() *list.Node[item] { return (*list.Node[item])(e) }

// Bind makes e a new entry of q.
func (e *Entry) Bind(q *Queue, owner Owner) { e.bind(&q.home, owner) }

func (e *Entry) bind(h *home, owner Owner) {
	if h.queue.timed {
		h = &home{queue: h.queue, source: h.source, queuedAt: xsync.Now()}
	}
	e.Value.home, e.Value.owner = h, owner
}

// Owner returns the owner that e was bound with.
func (e *Entry) Owner() Owner { return e.Value.owner }

// Queue returns the queue that e is bound to, or nil.
func (e *Entry) Queue() *Queue {
	if e.Value.home == nil {
		return nil
	}
	return e.Value.home.queue
}

// Submit queues a new entry, and leaves alone one that is no longer new. With UsesRoom among the flags the caller has taken a
// unit of room, and the entry takes over the duty to free it.
func (e *Entry) Submit(flags Flags) (err error) {
	q, queued := e.Value.home.queue, false
	q.pool.root.mu.Lock()
	if e.Value.kind == newEntry {
		err = q.pool.refusal(flags)
		queued = err == nil
	}
	if queued {
		e.Value.kind, e.Value.flags = listedEntry, flags
		q.link(e.node())
		if flags&Spawned == 0 {
			q.CountAccepted(1)
		}
	}
	q.unlock(queued)
	if !queued {
		q.freeRoom(flags)
	}
	return err
}

// lock returns the lock of the list that the entry is bound to.
func (e *Entry) lock() *xsync.BusyMutex {
	if d, ok := e.Value.home.source.(*deque); ok {
		return &d.mu
	}
	return &e.Value.home.queue.pool.root.mu
}

// Stage reports whether the entry has yet to be submitted, and whether it is queued.
func (e *Entry) Stage() (isNew, queued bool) {
	mu := e.lock()
	mu.Lock()
	defer mu.Unlock()
	return e.Value.kind == newEntry, e.Value.kind == listedEntry
}

// Refuse takes back an entry that is still new, and reports whether it was. It counts nothing.
func (e *Entry) Refuse() bool {
	mu := e.lock()
	mu.Lock()
	defer mu.Unlock()
	ok := e.Value.kind == newEntry
	if ok {
		e.Value.kind = goneEntry
	}
	return ok
}

// Withdraw takes back an entry that is new or queued, counts it as cancelled, and reports whether it was in time. The
// caller must then tell the owner.
func (e *Entry) Withdraw() bool {
	q := e.Value.home.queue
	q.pool.Hold() // or the pool could be idle before the count is right
	defer q.pool.Unhold()
	c := Claim{flags: Spawned, forWaiter: true} // a new entry, like a spawned one, has yet to count as accepted
	ok := e.Refuse() || e.Take(&c)
	if ok {
		q.cancel(c.flags)
	}
	return ok
}

// Take claims a queued entry, and reports whether it has. Unless the claim is for a waiter, nothing may outrank the entry, and
// one that is in the line must be first there.
func (e *Entry) Take(c *Claim) bool {
	if d, ok := e.Value.home.source.(*deque); ok {
		return c.MayStart(e.Queue()) && d.extract(e, c)
	}
	q := e.Value.home.queue
	q.pool.root.mu.Lock()
	ok := e.Value.kind == listedEntry && (c.forWaiter || q.items.Front() == e.node() && q.listFirst(q.ring.Head()) && q.MayStart())
	if ok {
		q.unlink(e.node())
		e.claim(c)
	}
	q.unlock(false)
	return ok
}

// claim fills in c for an entry that has left its list.
func (e *Entry) claim(c *Claim) {
	xsync.Assert(e.Value.kind == listedEntry, "an entry is claimed once")
	e.Value.kind = goneEntry
	c.queue = e.Value.home.queue
	c.Set(e.Value.owner, e.Value.flags)
	c.queuedAt = e.Value.home.queuedAt
}

// discard cancels an entry that has left its list. Like Source.Discard, it returns a count and what tells the owner.
func (e *Entry) discard() (n uint64, finish func()) {
	var c Claim
	e.claim(&c)
	c.queue.cancel(c.flags)
	return 1, func() { e.Value.owner.Finish(errs.ErrCanceled) }
}

// cancel counts a claimed callback as cancelled, and frees its room.
func (q *Queue) cancel(flags Flags) {
	if flags&Spawned != 0 {
		q.CountAccepted(1)
	}
	q.CountCanceled(1)
	q.freeRoom(flags)
}
