// Package fifo is an unbounded first-in-first-out queue for many producers and
// many consumers.
//
// Every entry has a ticket, its number in the order of arrival. The tail is the
// next ticket to give out and the head the next to take; each moves by
// compare-and-swap, on a cache line of its own. Entries live in a ring that is
// reused lap after lap, so a queue that keeps up allocates nothing. A full ring is
// followed by a new one, and is collected once the head has left it.
//
// A slot's stamp says which lap it is in and whether it is full:
//
//	free in lap n --producer--> full in lap n --consumer--> free in lap n+1
//
// Only whoever moved the tail, or the head, past the slot's ticket makes that step.
// Between its two moves a producer has reserved a ticket but not published it: Peek
// finds nothing, and yet the queue is not Empty.
package fifo

import (
	"runtime"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/stress"
)

// The tail word is a ticket above two flags and a count.
const (
	closed      = 1      // Offer refuses
	linking     = 2      // one goroutine is adding a ring; producers wait
	links       = 3 << 2 // rings added, modulo 4: at most two start at one ticket
	oneLink     = 1 << 2
	ticketShift = 4
)

// A stamp is the first ticket of a lap, counted from the ring's origin. Its low bits, which
// are zero in rings of 8 slots or more, hold a tag and a flag.
const (
	full     = 1
	tagShift = 1
	tagMask  = 3 << tagShift
)

const (
	minRing = 8
	maxRing = 4096 // whole pages, so the allocator wastes nothing
)

// Tag is a number from 0 to 3 that lets consumers tell entries apart before they take them.
type Tag uint32

// Queue is empty as its zero value. It fills two cache lines.
type Queue[T any] struct {
	tail     hot.Uint64
	last     atomic.Pointer[ring[T]]
	bench    hot.Bench
	courtesy courtesy
	_        [hot.CacheLine - 48]byte
	head     hot.Uint64
	first    atomic.Pointer[ring[T]]
	_        [hot.CacheLine - 16]byte
}

type ring[T any] struct {
	slots  []slot[T]
	mask   uint64 // len(slots) - 1
	start  uint64 // the ring's first ticket
	origin uint64 // the ticket of slot 0 in lap 0
	next   atomic.Pointer[ring[T]]
}

type slot[T any] struct {
	value T
	stamp atomic.Uint32
}

func newRing[T any](start uint64, size int) *ring[T] {
	if stress.Enabled {
		size = minRing
	}
	r := &ring[T]{slots: make([]slot[T], size), mask: uint64(size - 1), start: start, origin: start}
	if stress.Enabled {
		r.origin += 2 * minRing // two laps before the stamps wrap
		for i := range r.slots {
			s, free := r.at(start + uint64(i))
			s.stamp.Store(free)
		}
	}
	return r
}

// at returns a ticket's slot, and the stamp that it has while free for that ticket.
func (r *ring[T]) at(ticket uint64) (s *slot[T], free uint32) {
	i := ticket - r.origin
	return &r.slots[i&r.mask], uint32(i &^ r.mask)
}

// Offer adds v with tag 0, unless the queue is closed. It may yield the processor to
// let a flood drain, so call it with no lock held.
func (q *Queue[T]) Offer(v T) bool {
	_, ok := q.persist(v, full, closed)
	return ok
}

// QuickOffer is the uncontended case of Offer, and saves a call. After false, call Offer.
func (q *Queue[T]) QuickOffer(v T) (ok bool) {
	_, ok = q.try(v, full, closed)
	return ok
}

// Push adds v even if the queue is closed, and returns its ticket.
func (q *Queue[T]) Push(v T, tag Tag) (ticket uint64) {
	tail, _ := q.persist(v, full|uint32(tag)<<tagShift, 0)
	return tail >> ticketShift
}

// try makes one attempt to add v, and returns the tail that it saw.
func (q *Queue[T]) try(v T, flags uint32, refuse uint64) (tail uint64, ok bool) {
	tail = q.tail.Load()
	r := q.last.Load()
	if r == nil || tail&(refuse|linking) != 0 {
		return tail, false
	}
	s, free := r.at(tail >> ticketShift)
	stress.Yield()
	if s.stamp.Load() != free || !q.tail.CompareAndSwap(tail, tail+1<<ticketShift) {
		return tail, false
	}
	stress.Yield()
	s.value = v
	s.stamp.Store(free | flags)
	return tail, true
}

// persist tries until it succeeds or is refused, and deals with whatever is in the way.
func (q *Queue[T]) persist(v T, flags uint32, refuse uint64) (tail uint64, ok bool) {
	mayYield := refuse != 0
	for gaveWay := !mayYield; ; {
		if tail, ok = q.try(v, flags, refuse); ok || tail&refuse != 0 {
			return tail, ok
		}
		switch r := q.last.Load(); {
		case tail&linking != 0:
			runtime.Gosched()
		case q.tail.Load() != tail:
			if hot.Crowded(&q.tail, 1<<ticketShift) && mayYield {
				q.bench.SitOut(&q.tail, 1<<ticketShift)
			}
		case r == nil:
			q.link(tail, minRing)
		case len(r.slots) == maxRing && !gaveWay:
			q.giveWay()
			gaveWay = true
		default:
			q.link(tail, min(4*len(r.slots), maxRing))
		}
	}
}

// link starts a new ring at the tail, unless the tail has moved. A producer that
// chose its slot in the old ring must then fail, so the word comes back changed.
func (q *Queue[T]) link(tail uint64, size int) {
	r := newRing[T](tail>>ticketShift, size) // before others are made to wait
	if !q.tail.CompareAndSwap(tail, tail|linking) {
		return
	}
	stress.Yield()
	if old := q.last.Swap(r); old == nil {
		q.first.Store(r)
	} else {
		old.next.Store(r)
	}
	for next := tail&^links | (tail+oneLink)&links; !q.tail.CompareAndSwap(tail|linking, next); {
		tail, next = tail|closed, next|closed // only Close can have interfered
	}
}

// Front is the entry at the head, as Peek saw it.
type Front[T any] struct {
	slot   *slot[T]
	Ticket uint64
	Tag    Tag
	freed  uint32 // the slot's stamp for the next lap
}

// Peek finds the entry at the head, if it has been published. It does not read
// the tail, and so leaves that cache line with the producers.
func (q *Queue[T]) Peek() (Front[T], bool) {
	for {
		r := q.first.Load()
		if r == nil {
			return Front[T]{}, false
		}
		head := q.head.Load()
		s, free := r.at(head)
		if stamp := s.stamp.Load(); stamp&^tagMask == free|full {
			return Front[T]{s, head, Tag(stamp & tagMask >> tagShift), free + uint32(len(r.slots))}, true
		}
		if next := r.next.Load(); next != nil && head >= next.start {
			q.first.CompareAndSwap(r, next)
		} else if q.head.Load() == head {
			return Front[T]{}, false
		}
	}
}

// Glance is a quicker Peek, for a queue that has had an entry. It finds only one with tag 0, and
// misses even that at the start of a ring.
func (q *Queue[T]) Glance() (Front[T], bool) {
	r := q.first.Load()
	head := q.head.Load()
	s, free := r.at(head)
	return Front[T]{s, head, 0, free + uint32(len(r.slots))}, s.stamp.Load() == free|full
}

// Take removes the entry that Peek found, unless another consumer has.
func (q *Queue[T]) Take(f Front[T]) (v T, ok bool) {
	stress.Yield()
	if !q.head.CompareAndSwap(f.Ticket, f.Ticket+1) {
		return v, false
	}
	stress.Yield()
	v, f.slot.value = f.slot.value, v
	f.slot.stamp.Store(f.freed)
	return v, true
}

// Head returns the number of entries ever taken.
func (q *Queue[T]) Head() uint64 { return q.head.Load() }

// Tail returns the number of entries ever pushed, or being pushed.
func (q *Queue[T]) Tail() uint64 { return q.tail.Load() >> ticketShift }

// Empty reports whether, at some moment during the call, every ticket was taken.
func (q *Queue[T]) Empty() bool { return q.Head() == q.Tail() }

// Reserve gives an unused queue its first ring.
func (q *Queue[T]) Reserve(size int) { q.link(q.tail.Load(), size) }

// Close makes Offer refuse. Call it at most once.
func (q *Queue[T]) Close() { q.tail.Add(closed) }

// Trim gives back the memory of a queue that has grown and is empty.
func (q *Queue[T]) Trim() {
	tail := q.tail.Load()
	r := q.last.Load()
	if r != nil && len(r.slots) > minRing && q.courtesy.givers.Load() == 0 && tail&linking == 0 && q.Head() == tail>>ticketShift {
		q.link(tail, minRing)
		q.Peek() // leaves the old ring
	}
}
