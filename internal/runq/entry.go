package runq

import (
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Entry is one callback that can be taken out of turn.
//
//	held --Submit--> listed --Take, Steal, Withdraw or Discard--> gone
//	  \---------------StealHeld or Withdraw----------------------/
//
// Each step is made under the lock of the list that the entry is bound to, so exactly one caller makes
// it gone. That caller alone runs the callback or reports its end.
type Entry[J any] list.Node[item[J]]

func (e *Entry[J]) node() *list.Node[item[J]] { return (*list.Node[item[J]])(e) }

// Bind makes e a held entry of q.
func (e *Entry[J]) Bind(q *Queue[J], job J) { e.Value.home, e.Value.job = q.home.forEntry(), job }

// Job returns the job that e was bound with.
func (e *Entry[J]) Job() J { return e.Value.job }

// Queue returns the queue that e is bound to, or nil.
func (e *Entry[J]) Queue() *Queue[J] {
	if e.Value.home == nil {
		return nil
	}
	return e.Value.home.queue
}

// Submit queues a held entry, and reports whether it did. It leaves alone one that is no longer held.
func (e *Entry[J]) Submit(flags Flags) (queued bool, err error) {
	q := e.Value.home.queue
	q.pool.mu.Lock()
	if e.Value.kind == heldEntry {
		err = q.pool.gate(flags)
		queued = err == nil
	}
	if queued {
		e.Value.kind, e.Value.flags = listedEntry, flags
		q.link(e.node())
		if flags&Uncounted == 0 {
			q.CountAccepted(1)
		}
	}
	q.unlock(queued)
	return queued, err
}

// Stage reports whether the entry has yet to be submitted, and whether it is queued.
func (e *Entry[J]) Stage() (held, queued bool) {
	mu := e.Value.home.queue.pool.mu
	if d := e.deque(); d != nil {
		mu = &d.mu
	}
	mu.Lock()
	defer mu.Unlock()
	return e.Value.kind == heldEntry, e.Value.kind == listedEntry
}

func (e *Entry[J]) deque() *Deque[J] {
	d, _ := e.Value.home.source.(*Deque[J])
	return d
}

// Steal claims a queued entry out of turn, for a worker that holds its pool's permits and whose deque
// for that queue is own, or nil.
func (e *Entry[J]) Steal(c *Claim[J], own *Deque[J]) bool {
	if d := e.deque(); d != nil {
		return d.extract(e, c, d == own)
	}
	q := e.Value.home.queue
	q.pool.mu.Lock()
	ok := e.Value.kind == listedEntry
	if ok {
		q.remove(e, c)
	}
	q.unlock(false)
	return ok
}

// StealHeld is Submit and Steal in one step, so that nobody else can take the entry. It counts nothing.
func (e *Entry[J]) StealHeld(c *Claim[J], flags Flags) bool {
	p := e.Value.home.queue.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	ok := e.Value.kind == heldEntry && p.gate(flags) == nil
	if ok {
		e.Value.kind, e.Value.flags = listedEntry, flags
		e.claim(c)
	}
	return ok
}

// Withdraw takes back an entry that is held or queued, and counts it as cancelled.
func (e *Entry[J]) Withdraw(c *Claim[J]) bool {
	q := e.Value.home.queue
	q.pool.Hold() // or the pool could be idle before the count is right
	defer q.pool.Unhold()
	if !e.Refuse() && !e.Steal(c, nil) {
		return false
	}
	if c.Queue == nil {
		*c = Claim[J]{Job: e.Value.job, Queue: q, Flags: Uncounted}
	}
	c.CountCanceled()
	return true
}

// Refuse takes back an entry that is held, and counts nothing.
func (e *Entry[J]) Refuse() bool {
	if e.deque() != nil {
		return false
	}
	mu := e.Value.home.queue.pool.mu
	mu.Lock()
	defer mu.Unlock()
	ok := e.Value.kind == heldEntry
	if ok {
		e.Value.kind = goneEntry
	}
	return ok
}

// remove claims an entry of the queue's own list. It needs the lock.
func (q *Queue[J]) remove(e *Entry[J], c *Claim[J]) {
	q.unlink(e.node())
	if e.claim(c); c.Flags&Uncounted == 0 {
		q.CountLeft(1)
	}
}

func (e *Entry[J]) claim(c *Claim[J]) {
	xsync.Assert(e.Value.kind == listedEntry, "an entry is claimed once")
	e.Value.kind = goneEntry
	c.Job, c.Queue, c.Flags = e.Value.job, e.Value.home.queue, e.Value.flags
	c.QueuedAt = e.Value.home.queuedAt
}
