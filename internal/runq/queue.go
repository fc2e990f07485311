package runq

import (
	"time"

	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Queue is one pool's callbacks of one priority.
//
// Its ring and its list make one order: a list item notes the ring's tail as it arrives, and its turn
// comes when the ring's head gets there.
type Queue[J any] struct {
	// Seldom written. These come first because a nil check reads the first byte.
	pool   *Pool[J]
	parent *Queue[J] // of the same rank, in the parent pool
	// summary lets those who do not hold the lock see the list: its length<<32 | its first turn.
	summary xsync.Uint64
	rank    int
	placed  xsync.Bool // a limited pool's queue has its place in the parent
	top     xsync.Bool // it is a root pool's, and no higher priority has been used

	_ [xsync.CacheLine - 40]byte

	ring fifo.Queue[J]

	left xsync.Uint64 // for Stats: callbacks that have left the list or a source

	// Under the lock.
	items      list.List[item[J]]
	length     uint32
	discarding int32 // calls of Discard under way
	place      Place[J]
	home       home[J] // of its entries

	accepted xsync.Uint64 // for Stats, as left is; but written by submitters
}

// item is what the list holds: an Entry or a Place.
type item[J any] struct {
	job   J
	home  *home[J]
	turn  uint32 // the low bits of the ring's tail when it arrived
	kind  kind
	flags Flags
}

// home says where an item belongs, in one word of the item.
type home[J any] struct {
	queue    *Queue[J]
	source   Source[J]     // of a place, or the deque of a spawned entry
	queuedAt time.Duration // in a pool that is Timed, where each item has a home of its own
}

// forEntry returns the home of a new entry that belongs here.
func (h *home[J]) forEntry() *home[J] {
	if h.queue.pool.timed {
		return &home[J]{h.queue, h.source, Now()}
	}
	return h
}

type kind uint8

const (
	heldEntry   kind = iota // not yet submitted
	listedEntry             // in a queue's list or in a deque
	goneEntry               // claimed or withdrawn
	place
)

// Pool returns the queue's pool.
func (q *Queue[J]) Pool() *Pool[J] { return q.pool }

// Rank returns 0 for the highest priority, and Levels-1 for the lowest.
func (q *Queue[J]) Rank() int { return q.rank }

// Borrows reports whether the queue is a limited pool's.
func (q *Queue[J]) Borrows() bool { return q.parent != nil }

// Push adds a plain function to a root pool's queue, unless the gate is shut. It takes no lock, and
// leaves it to the caller to wake a worker.
func (q *Queue[J]) Push(job J) (ticket uint64, ok bool) {
	if q.pool.stage.Load() != open { // so that all the pool's rings seem to close at one instant
		return 0, false
	}
	return q.ring.Push(job)
}

// PushLimited is Push for a limited pool's queue, and wakes a worker itself.
func (q *Queue[J]) PushLimited(job J) (ticket uint64, ok bool) {
	q.pool.mu.Lock()
	if q.pool.gate(0) == nil {
		ticket, ok = q.ring.Push(job)
	}
	if !ok || q.placed.Load() || q.pool.Permits.Full() {
		q.pool.mu.Unlock() // the place stays as it is, and finding that out would disturb the consumer
	} else {
		q.unlock(true)
	}
	return ticket, ok
}

func (q *Queue[J]) link(n *list.Node[item[J]]) {
	n.Value.turn = uint32(q.ring.Tail())
	if q.pool.timed {
		n.Value.home.queuedAt = Now()
	}
	q.items.PushBack(n)
	q.length++
}

func (q *Queue[J]) unlink(n *list.Node[item[J]]) {
	removed := q.items.Remove(n)
	xsync.Assert(removed, "only what is in the list is unlinked")
	q.length--
}

// publish ends a change to the list. Until then the summary is as it was, so a place that moves to
// the back never seems to be gone.
func (q *Queue[J]) publish() {
	q.pool.mu.AssertHeld()
	var summary uint64
	if first := q.items.Front(); first != nil {
		summary = uint64(q.length)<<32 | uint64(first.Value.turn)
	}
	if q.summary.Load() != summary {
		q.summary.Store(summary)
	}
}

// propagate publishes a change to q, and brings the places of the limited pools from q upwards in
// step with it. It reports whether the root's queue now leads to q.
func (q *Queue[J]) propagate() (reachable bool) {
	q.publish()
	for reachable = true; q.parent != nil; q = q.parent {
		reachable = q.place.sync() && reachable
		q.parent.publish()
	}
	return reachable
}

// unlock ends every change to q other than a worker's taking from it. If the change added a callback,
// it sees that a worker will come; if not, that those who wait for an idle pool will hear.
func (q *Queue[J]) unlock(added bool) {
	reachable := q.propagate()
	q.pool.mu.Unlock()
	if !added {
		q.pool.Settle()
	} else if reachable {
		q.pool.owner.Wake()
	}
}

// listFirst reports whether the list's first item comes before the ring's entry with this ticket.
func (q *Queue[J]) listFirst(ticket uint64) bool {
	summary := q.summary.Load()
	return summary != 0 && int32(uint32(ticket)-uint32(summary)) >= 0
}

// ready reports whether whatever is next has been published.
func (q *Queue[J]) ready() bool {
	_, ok := q.ring.Glance()
	if !ok {
		_, ok = q.ring.Peek()
	}
	return ok || q.listFirst(q.ring.Head())
}

func (q *Queue[J]) empty() bool { return q.summary.Load() == 0 && q.ring.Empty() }

// Len returns about how many functions, entries and places are queued.
func (q *Queue[J]) Len() int64 { return q.ring.Len() + int64(q.summary.Load()>>32) }

// Functions returns about how many plain functions are queued.
func (q *Queue[J]) Functions() int64 { return q.ring.Len() }
