package runq

import (
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Deque holds the entries that one worker has spawned on one queue. That worker takes the newest,
// which is warm in its cache; others steal the oldest, which in a recursion is the largest.
//
// It is a source, so stealing obeys priorities and limits, and wakes workers, by the same rules as all
// else. Its worker leaves the place stale when it empties the deque, so that spawning and joining take
// only the deque's own lock, which comes after the pool's.
type Deque[J any] struct {
	mu      xsync.BusyMutex
	entries list.List[item[J]]
	placed  bool // the last answer of Ready
	place   Place[J]
}

// NewDeque returns an empty deque.
func (q *Queue[J]) NewDeque() *Deque[J] {
	d := new(Deque[J])
	d.place.Init(q, d)
	return d
}

// Queue returns the deque's queue.
func (d *Deque[J]) Queue() *Queue[J] { return d.place.Queue() }

// Push binds and queues a new entry. It ignores the gate: its caller holds the pool's permit, so the
// pool cannot drain.
func (d *Deque[J]) Push(e *Entry[J], job J, flags Flags) {
	e.Value.job, e.Value.home, e.Value.kind, e.Value.flags = job, d.place.home.forEntry(), listedEntry, flags|Uncounted
	d.mu.Lock()
	d.entries.PushBack(e.node())
	placed := d.placed
	d.mu.Unlock()
	if !placed {
		d.place.Update(nil)
	}
}

// Pop claims the newest entry for the deque's worker.
func (d *Deque[J]) Pop(c *Claim[J]) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.entries.Back()
	return n != nil && d.Queue().MayStart() && d.remove((*Entry[J])(n), c)
}

// Abandon precedes the worker's giving up the pool's permit.
func (d *Deque[J]) Abandon() { d.place.Update(nil) }

func (d *Deque[J]) extract(e *Entry[J], c *Claim[J], byItsWorker bool) bool {
	d.mu.Lock()
	ok := d.remove(e, c)
	stale := ok && d.entries.Front() == nil
	d.mu.Unlock()
	if stale && !byItsWorker {
		d.place.Update(nil)
	}
	return ok
}

func (d *Deque[J]) remove(e *Entry[J], c *Claim[J]) bool {
	ok := d.entries.Remove(e.node())
	if ok {
		e.claim(c)
	}
	return ok
}

// Ready is part of Source.
func (d *Deque[J]) Ready() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.placed = d.entries.Front() != nil
	return d.placed
}

// Claim is part of Source.
func (d *Deque[J]) Claim(c *Claim[J]) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.entries.Front()
	return n != nil && d.remove((*Entry[J])(n), c)
}

// Discard is part of Source.
func (d *Deque[J]) Discard(discarded *Discarded[J]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for n := d.entries.Front(); n != nil; {
		var c Claim[J]
		e := (*Entry[J])(n)
		if n = n.Next(); e.Value.flags&Spared == 0 || d.Queue().pool.Terminated() {
			d.remove(e, &c)
			discarded.addEntry(c)
		}
	}
}
