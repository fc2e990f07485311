// Package fifo is an unbounded first-in-first-out queue for many producers and many consumers. No
// producer ever waits for another goroutine.
//
// Every entry has a ticket, its number in the order of arrival. The tail is the next ticket to give
// out and the head the next to take; each moves by compare-and-swap, on a cache line of its own.
// Entries live in a ring that is reused lap after lap, so a queue that keeps up allocates nothing. A
// full ring is followed by a new one, and is collected once the head has left it.
//
// A slot's stamp says which lap it is in and whether it is full:
//
//	free in lap n --producer--> full in lap n --consumer--> free in lap n+1
//
// Only whoever moved the tail, or the head, past the slot's ticket makes that step. Between its two
// moves a producer has reserved a ticket but not published it: Peek finds nothing, and yet the queue
// is not Empty.
package fifo

import (
	"math/bits"

	"github.com/threadpool/threadpool/internal/xsync"
)

// The tail word has a ticket in its high bits, and two flags and a count in its low ones.
const (
	closed  = 1 // Push refuses
	linking = 2 // a new ring is to start at this ticket

	// The count of rings, modulo 4. A producer that chose its slot in an old ring must lose its
	// compare-and-swap even though the ticket is the same. At most two rings start at one ticket.
	links   = 3 << 2
	oneLink = 1 << 2

	ticketShift = 4
)

// A stamp is the first ticket of a lap, plus this flag.
const full = 1

// largest is the size of the largest ring. It is whole pages, so the allocator wastes nothing.
const largest = 4096

// FirstTicket returns the ticket of a queue's first entry. In a checked build, stamps soon wrap.
func FirstTicket() uint64 {
	if xsync.Checked {
		return 1<<32 - 2
	}
	return 0
}

// Queue is the lock-free queue, and needs Init before use. The tail has a cache line to itself, and the head starts another.
type Queue[T any] struct {
	// Seldom written. These come first because a nil check reads the first byte.
	first, last xsync.Pointer[ring[T]]
	smallest    uint64 // the least size of a ring
	_           [xsync.CacheLine - 24]byte
	tail        xsync.Uint64
	_           [xsync.CacheLine - 8]byte
	head        xsync.Uint64
}

type ring[T any] struct {
	slots []slot[T]
	mask  uint64 // len(slots) - 1
	start uint64 // the ring's first ticket
	links uint64 // the tail word's count while this ring is the last
	next  xsync.Pointer[ring[T]]
}

type slot[T any] struct {
	value T
	stamp xsync.Uint32
}

// Init gives the queue its first ring, whose size is a power of two.
func (q *Queue[T]) Init(size uint64) {
	q.smallest = size
	if xsync.Checked {
		q.smallest = 2
	}
	r := newRing[T](FirstTicket()<<ticketShift, q.smallest)
	q.head.Store(r.start)
	q.tail.Store(r.start << ticketShift)
	q.first.Store(r)
	q.last.Store(r)
}

func newRing[T any](tail, size uint64) *ring[T] {
	start := tail >> ticketShift
	r := &ring[T]{slots: make([]slot[T], size), mask: size - 1, start: start, links: tail & links}
	for i := range size {
		if s, free := r.at(start + i); free != 0 {
			s.stamp.Store(free)
		}
	}
	return r
}

// at returns a ticket's slot, and the stamp that it has while free for that ticket.
func (r *ring[T]) at(ticket uint64) (s *slot[T], free uint32) {
	return &r.slots[ticket&r.mask], uint32(ticket &^ r.mask)
}

// Push adds v and returns its ticket, unless the queue is closed.
func (q *Queue[T]) Push(v T) (ticket uint64, ok bool) {
	for {
		tail := q.tail.Load()
		s, free := q.last.Load().at(tail >> ticketShift)
		switch {
		case tail&(closed|linking) == 0 && s.stamp.Load() == free && q.tail.CompareAndSwap(tail, tail+1<<ticketShift):
			s.value = v
			s.stamp.Store(free | full)
			return tail >> ticketShift, true
		case tail&closed != 0:
			return 0, false
		case q.tail.Load() != tail:
			xsync.Backoff()
		default:
			q.link(tail)
		}
	}
}

// link starts a new ring at the tail, unless the tail has moved. It freezes the tail, adds the ring
// and thaws the tail. Whoever finds the tail frozen takes the same steps, rather than wait.
func (q *Queue[T]) link(tail uint64) {
	if !q.tail.CompareAndSwap(tail, tail|linking) {
		return
	}
	tail |= linking
	last := q.last.Load()
	if q.tail.Load()&^closed != tail&^closed {
		return // somebody else has finished, and last may be a later ring
	}
	thawed := tail&^(links|linking) | (tail+oneLink)&links
	if last.links == tail&links {
		if last.next.Load() == nil {
			last.next.CompareAndSwap(nil, newRing[T](thawed, q.sizeFor(tail>>ticketShift-q.Head())))
		}
		q.last.CompareAndSwap(last, last.next.Load())
	}
	q.tail.CompareAndSwap(tail, thawed) // fails if another has done it, or if nothing will be pushed again
}

// sizeFor returns the size for a new ring, given how many entries are queued.
func (q *Queue[T]) sizeFor(backlog uint64) uint64 {
	if xsync.Checked {
		backlog = min(backlog, 1)
	}
	return max(min(uint64(2)<<bits.Len64(min(backlog, largest)), largest), q.smallest)
}

// Front is the entry at the head, as Peek saw it.
type Front[T any] struct {
	slot   *slot[T]
	Ticket uint64
	freed  uint32 // the slot's stamp for the next lap
}

// Peek finds the entry at the head, if it has been published. It does not read the tail, and so
// leaves that cache line with the producers.
func (q *Queue[T]) Peek() (Front[T], bool) {
	for {
		r := q.first.Load()
		head := q.head.Load()
		s, free := r.at(head)
		if s.stamp.Load() == free|full {
			return Front[T]{s, head, free + uint32(len(r.slots))}, true
		}
		if next := r.next.Load(); next != nil && head >= next.start {
			q.first.CompareAndSwap(r, next)
		} else if q.head.Load() == head {
			return Front[T]{}, false
		}
	}
}

// Glance is the commonest case of Peek, and small enough to be inlined. After false, call Peek.
func (q *Queue[T]) Glance() (Front[T], bool) {
	r, head := q.first.Load(), q.head.Load()
	s := &r.slots[head&r.mask]
	stamp := s.stamp.Load()
	return Front[T]{s, head, stamp + uint32(r.mask)}, stamp == uint32(head&^r.mask)|full
}

// Vacant is the commonest case in which Peek finds nothing, and small enough to be inlined. After false, call Peek.
func (q *Queue[T]) Vacant() bool {
	r, head := q.first.Load(), q.head.Load()
	return r.slots[head&r.mask].stamp.Load() == uint32(head&^r.mask) && r.next.Load() == nil
}

// Take removes the entry that Peek found, unless another consumer has.
func (q *Queue[T]) Take(f Front[T]) (v T, ok bool) {
	if !q.head.CompareAndSwap(f.Ticket, f.Ticket+1) {
		return v, false
	}
	v, f.slot.value = f.slot.value, v
	f.slot.stamp.Store(f.freed)
	return v, true
}

// Head returns the next ticket to be taken.
func (q *Queue[T]) Head() uint64 { return q.head.Load() }

// Tail returns the next ticket to be given out.
func (q *Queue[T]) Tail() uint64 { return q.tail.Load() >> ticketShift }

// Pushed returns how many entries there have ever been.
func (q *Queue[T]) Pushed() uint64 { return q.Tail() - FirstTicket() }

// Len returns the number of entries. While it is changing the answer may be too high.
func (q *Queue[T]) Len() int64 {
	head := q.Head()
	return int64(q.Tail() - head)
}

// Empty reports whether, at some moment during the call, every ticket was taken.
func (q *Queue[T]) Empty() bool { return q.Head() == q.Tail() }

// Close makes Push refuse. Call it at most once.
func (q *Queue[T]) Close() { q.tail.Add(closed) }

// Trim gives back the memory of a queue that has grown and is empty.
func (q *Queue[T]) Trim() {
	tail := q.tail.Load()
	if uint64(len(q.last.Load().slots)) > q.smallest && q.Head() == tail>>ticketShift {
		q.link(tail)
		q.Peek() // leaves the old ring
	}
}
