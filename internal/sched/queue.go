package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// Queue is one pool's callbacks of one priority.
//
// Plain functions, which nobody can cancel one by one, are in a lock-free ring. Entries and places are in a list under
// the lock. The two make one line: an item of the list notes the ring's tail as it arrives, and is due when the ring's
// head gets there. Cancelling unlinks an item, so nothing dead stays in the list. Backlogs share the workers
// with the line, unless the pool's maximum is 1: then they have places in it.
type Queue struct {
	// These are seldom written. They come first because a nil check reads the first byte.
	pool    *Pool
	parent  *Queue       // of the same rank, in the parent pool
	summary xsync.Uint64 // see publish
	shares  *shares      // made on first use, and under the lock
	rank    int
	top     xsync.Bool // it is a root pool's, and no higher priority has been used
	timed   bool       // its pool has an observer, so it notes when callbacks are queued
	_       [xsync.CacheLine - 48]byte

	ring  fifo.Queue[Job]
	tally tally

	// Under the lock.
	items      list.List[item]
	length     uint32
	discarding int32               // calls of discard under way
	backlogs   list.List[*Backlog] // that have callbacks, ready or not
	home       home                // of its entries
	place      Place               // of a limited pool's queue, in its parent
	backlog    Backlog

	accepted xsync.Uint64 // callbacks other than the ring's; away from the tally, since submitters write it
}

// item is an element of the list: an Entry or a Place.
type item struct {
	owner  Owner // of an entry
	home   *home
	ticket uint32 // the low bits of the ring's tail when it arrived
	kind   kind
	flags  Flags
}

// home says where an item belongs. Items point to it and can share it, which keeps them small.
type home struct {
	queue    *Queue
	source   Source        // of a place, or the deque of a spawned entry
	queuedAt time.Duration // in a timed queue, where each item has a home of its own
}

type kind uint8

const (
	newEntry    kind = iota // not yet submitted
	listedEntry             // in a queue's list or in a deque
	goneEntry               // claimed or withdrawn
	place
)

// makeQueue returns the queue of a rank, and makes it if need be. It needs the lock.
func (p *Pool) makeQueue(rank int) *Queue {
	q := p.queues[rank].Load()
	if q != nil {
		return q
	}
	if r := p.root; rank > int(r.lowest.Load()) {
		r.lowest.Store(int32(rank))
		r.reveal()
	}
	q = &Queue{pool: p, rank: rank, timed: p.own.Observer != nil}
	q.home.queue = q
	if p.parent == nil {
		q.ring.Init(128)
	} else {
		q.ring.Init(4) // there may be a great many
		q.parent = p.parent.makeQueue(rank)
		q.place.Init(q.parent, limited{q})
		q.backlog.Init(&q.place, max(p.own.Share, 1))
	}
	if p.stage.Load() != open {
		q.ring.Close()
	}
	top := p.parent == nil
	for other := range p.eachQueue {
		if other.rank < rank {
			top = false
		} else {
			other.top.Store(false)
		}
	}
	q.top.Store(top)
	p.queues[rank].Store(q)
	return q
}

// eachQueue yields the queues that exist, highest priority first.
func (p *Pool) eachQueue(yield func(*Queue) bool) {
	for rank := range levels {
		if q := p.queues[rank].Load(); q != nil && !yield(q) {
			return
		}
	}
}

// trim gives back the memory of the queues that are empty.
func (p *Pool) trim() {
	for q := range p.eachQueue {
		q.ring.Trim()
	}
}

// Pool returns the queue's pool.
func (q *Queue) Pool() *Pool { return q.pool }

// Rank returns 0 for the highest priority, and 2 for the lowest.
func (q *Queue) Rank() int { return q.rank }

// Timed reports whether a source must tell each Claim when its callback was submitted.
func (q *Queue) Timed() bool { return q.timed }

func (q *Queue) level() priority.Level { return priority.High - priority.Level(q.rank) }

// Submit queues a job that has no owner, unless the pool is at its queue limit.
func (p *Pool) Submit(level priority.Level, job Job) (err error) {
	var q *Queue
	if rank := uint8(priority.High - level); rank < levels {
		q = p.queues[rank].Load()
	}
	if q == nil {
		q, err = p.Queue(level)
	}
	if err == nil && p.room != nil {
		err = p.TakeRoom()
	}
	if err != nil {
		return err
	}
	return q.Push(job)
}

// Push queues a job that has no owner, and sees that a worker will come. The caller has taken its room, which a refusal frees.
func (q *Queue) Push(job Job) error {
	if q.timed {
		job = &timedJob{job, xsync.Now()}
	}
	p, ok := q.pool, false
	if p.parent != nil {
		ok = q.pushLimited(job)
	} else if p.stage.Load() == open { // so that all the pool's rings seem to close at one instant
		_, ok = q.ring.Push(job)
	}
	switch r := p.root; {
	case !ok:
		p.room.Free(1)
		return errs.ErrClosed
	case p.parent != nil:
	case r.idler.Wake != nil:
		r.idler.Wake()
	case !r.workers.Searching() && !p.permits.full():
		r.workers.Wake(q.rank)
	}
	return nil
}

// pushLimited adds a job to a limited pool's ring, and sees that a worker will come.
func (q *Queue) pushLimited(job Job) (ok bool) {
	mu := &q.pool.root.mu
	mu.Lock()
	if q.pool.refusal(0) == nil {
		_, ok = q.ring.Push(job)
	}
	if !ok || q.backlog.placed.Load() || q.pool.permits.full() && q.parent.backlogs.Has(&q.backlog.listing) {
		mu.Unlock() // its place needs no change, and propagate would touch the consumer's cache lines
	} else {
		q.unlock(true)
	}
	return ok
}

// notify sees to it that a worker will come for a callback that has become ready.
func (r *root) notify() {
	if r.idler.Wake != nil {
		r.idler.Wake()
	} else {
		r.workers.Notify()
	}
}

func (q *Queue) link(n *list.Node[item]) {
	n.Value.ticket = uint32(q.ring.Tail())
	if q.timed {
		n.Value.home.queuedAt = xsync.Now()
	}
	q.items.PushBack(n)
	q.length++
}

func (q *Queue) unlink(n *list.Node[item]) {
	if q.items.Remove(n) {
		q.length--
	}
}

// The summary lets those without the lock see the rest of a queue. Its low half is the ticket of the list's first item. Its high
// half is the list's length, plus oneBacklog for each backlog that is ready and has a share. Both stop at what fits.
const (
	oneBacklog   = 1 << 20
	mostBacklogs = 1<<12 - 1
)

func (q *Queue) readyBacklogs() int64 { return int64(q.summary.Load()>>32) / oneBacklog }
func (q *Queue) lineLength() int64    { return q.ring.Len() + int64(q.summary.Load()>>32)%oneBacklog }

// publish brings the summary up to date, at the end of a change to the list or the shares. Until then the summary stays as it
// was, so a place that moves never seems to be gone.
func (q *Queue) publish() {
	q.pool.root.mu.AssertHeld()
	var summary uint64
	if first := q.items.Front(); first != nil {
		summary = uint64(min(q.length, oneBacklog-1))<<32 | uint64(first.Value.ticket)
	}
	if q.shares != nil {
		summary += uint64(min(q.shares.readyShares, mostBacklogs)) * oneBacklog << 32
	}
	if q.summary.Load() != summary {
		q.summary.Store(summary)
	}
}

// propagate publishes a change to q, and brings the places of the limited pools from q upwards in step with it. It
// reports whether the root's queue now leads to q.
func (q *Queue) propagate() (reachable bool) {
	q.publish()
	for reachable = true; q.parent != nil; q = q.parent {
		reachable = q.place.sync() && reachable
		q.parent.publish()
		q.pool.lenders.wakeFirst()
	}
	return reachable
}

// unlock propagates a change to q and frees the lock. If the change added a callback, it sees that a worker will come; if not,
// it wakes those who wait for a pool that is now idle. Every change but a worker's claim ends with it.
func (q *Queue) unlock(added bool) {
	reachable := q.propagate()
	q.pool.root.mu.Unlock()
	if !added {
		q.pool.settleAll()
		return
	}
	if reachable {
		q.pool.root.notify()
	}
	q.pool.Recheck()
}

// Len returns about how many functions, entries and places are queued.
func (q *Queue) Len() int64 { return q.lineLength() + q.readyBacklogs() }

func (q *Queue) empty() bool { return q.summary.Load() == 0 && q.ring.Empty() }

// Empty reports whether nothing is queued, not counting the callbacks of limited pools that are full.
func (p *Pool) Empty() bool {
	for q := range p.eachQueue {
		if !q.empty() {
			return false
		}
	}
	return true
}
