package sched

import (
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// deque keeps the entries that one worker has spawned on one queue. That worker takes the newest, which is warm in its
// cache; others steal the oldest, which in a recursion is the largest.
//
// It is a source, so stealing obeys priorities and limits, and wakes workers, by the same rules as all else. Its worker
// leaves the place stale when it empties the deque, so that spawning and joining take only the deque's own lock, which
// comes after the pool's.
type deque struct {
	mu      xsync.BusyMutex
	entries list.List[item]
	placed  bool // the last answer of Pending
	place   Place
}

// Spawn queues a new entry on the worker's deque for the callback's queue. A closing pool does not refuse it, since the
// caller's permit keeps that from draining.
func (f *Frame) Spawn(e *Entry, owner Owner, flags Flags) {
	w, q := f.worker, f.claim.queue
	d := w.deque(q)
	if d == nil {
		w.abandonDeque(q.rank)
		d = new(deque)
		d.place.Init(q, d)
		w.deques[q.rank] = d
	}
	e.bind(&d.place.home, owner)
	e.Value.kind, e.Value.flags = listedEntry, flags|Spawned
	d.mu.Lock()
	d.entries.PushBack(e.node())
	placed := d.placed
	d.mu.Unlock()
	if !placed {
		d.place.Update(nil)
	}
}

// deque returns the worker's deque for q, or nil. The worker may be nil.
func (w *Worker) deque(q *Queue) *deque {
	if w != nil && w.deques[q.rank] != nil && w.deques[q.rank].place.Queue() == q {
		return w.deques[q.rank]
	}
	return nil
}

// abandonDeques updates the places of the worker's deques on limited pools, or with a nil held of all, and leaves what they
// contain to other workers. It must be called before the permits below held are released.
func (w *Worker) abandonDeques(held *Pool) {
	for rank, d := range &w.deques {
		if d != nil && (held == nil || d.place.Pool().parent != nil) {
			w.abandonDeque(rank)
		}
	}
}

func (w *Worker) abandonDeque(rank int) {
	if d := w.deques[rank]; d != nil {
		w.deques[rank] = nil
		d.place.Update(nil)
	}
}

// pop claims the newest entry for the deque's worker.
func (d *deque) pop(c *Claim) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.entries.Back()
	return n != nil && d.place.Queue().MayStart() && d.remove((*Entry)(n), c)
}

// extract claims e if it is still in the deque. If that empties another worker's deque, it updates the place.
func (d *deque) extract(e *Entry, c *Claim) bool {
	d.mu.Lock()
	ok := d.remove(e, c)
	stale := ok && d.entries.Front() == nil
	d.mu.Unlock()
	if stale && c.worker.deque(c.queue) != d {
		d.place.Update(nil)
	}
	return ok
}

func (d *deque) remove(e *Entry, c *Claim) bool {
	ok := d.entries.Remove(e.node())
	if ok {
		e.claim(c)
	}
	return ok
}

func (d *deque) Pending() (ready, busy bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.placed = d.entries.Front() != nil
	return d.placed, false
}

func (d *deque) Claim(c *Claim) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.entries.Front()
	return n != nil && d.remove((*Entry)(n), c)
}

func (d *deque) Discard() (n uint64, finish func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := new(discarded)
	for next := d.entries.Front(); next != nil; {
		e := (*Entry)(next)
		next = next.Next()
		if e.Value.flags&Protected == 0 || d.place.Pool().Terminated() {
			d.entries.Remove(e.node())
			all.add(e.discard())
		}
	}
	return all.count, all.finish
}
