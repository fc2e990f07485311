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
	"math/bits"
	"runtime"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/stress"
)

// The tail word is a ticket above two flags and a count.
const (
	closed      = 1      // Push refuses, unless forced
	linking     = 2      // one goroutine is adding a ring; producers wait
	links       = 3 << 2 // rings added, modulo 4: at most two start at one ticket
	ticketShift = 4
)

// A stamp is a lap above two flags.
const (
	full     = 1
	marked   = 2
	lapShift = 2
)

const (
	minRing  = 4
	keptRing = 8    // Trim leaves a ring of this size alone
	maxRing  = 4096 // whole pages, so the allocator wastes nothing
)

// Mode modifies a Push.
type Mode uint8

// The modes can be combined.
const (
	Forced Mode = 1      // push even if the queue is closed
	Marked Mode = marked // let consumers tell the entry from others before they take it
)

// Queue is empty as its zero value. It fills two cache lines.
type Queue[T any] struct {
	tail  hot.Uint64
	last  atomic.Pointer[ring[T]]
	_     [hot.CacheLine - 16]byte
	head  hot.Uint64
	first atomic.Pointer[ring[T]]
	_     [hot.CacheLine - 16]byte
}

type ring[T any] struct {
	slots  []slot[T]
	shift  uint8  // log2 of len(slots)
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
	r := &ring[T]{slots: make([]slot[T], size), shift: uint8(bits.TrailingZeros(uint(size))), start: start, origin: start}
	if stress.Enabled {
		r.origin += 2 << r.shift // two laps before the stamps wrap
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
	return &r.slots[i&uint64(len(r.slots)-1)], uint32(i>>(r.shift&63)) << lapShift
}

// Push adds v and returns its ticket, unless the queue is closed.
func (q *Queue[T]) Push(v T, mode Mode) (ticket uint64, ok bool) {
	for {
		tail := q.tail.Load()
		if tail&(closed|linking) != 0 {
			if tail&closed != 0 && mode&Forced == 0 {
				return 0, false
			}
			if tail&linking != 0 {
				runtime.Gosched()
				continue
			}
		}
		ticket = tail >> ticketShift
		r := q.last.Load()
		if r == nil {
			q.link(tail, minRing)
			continue
		}
		s, free := r.at(ticket)
		if s.stamp.Load() != free {
			q.link(tail, min(2*len(r.slots), maxRing))
			continue
		}
		stress.Yield()
		if !q.tail.CompareAndSwap(tail, tail+1<<ticketShift) {
			hot.Backoff()
			continue
		}
		stress.Yield()
		s.value = v
		s.stamp.Store(free | full | uint32(mode&Marked))
		return ticket, true
	}
}

// link starts a new ring at the tail, unless the tail has moved. A producer that
// chose its slot in the old ring must then fail, so the word comes back changed.
func (q *Queue[T]) link(tail uint64, size int) {
	if q.tail.Load() != tail {
		return
	}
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
	for next := tail&^links | (tail+1<<2)&links; !q.tail.CompareAndSwap(tail|linking, next); {
		tail, next = tail|closed, next|closed // only Close can have interfered
	}
}

// Front is the entry at the head, as Peek saw it.
type Front[T any] struct {
	slot   *slot[T]
	Ticket uint64
	stamp  uint32
}

// Marked reports whether the entry was pushed with that mode.
func (f Front[T]) Marked() bool { return f.stamp&marked != 0 }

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
		if stamp := s.stamp.Load(); stamp&^marked == free|full {
			return Front[T]{s, head, stamp}, true
		}
		if next := r.next.Load(); next != nil && head >= next.start {
			q.first.CompareAndSwap(r, next)
		} else if q.head.Load() == head {
			return Front[T]{}, false
		}
	}
}

// Take removes the entry that Peek found, unless another consumer has.
func (q *Queue[T]) Take(f Front[T]) (v T, ok bool) {
	stress.Yield()
	if !q.head.CompareAndSwap(f.Ticket, f.Ticket+1) {
		return v, false
	}
	stress.Yield()
	v, f.slot.value = f.slot.value, v
	f.slot.stamp.Store(f.stamp&^(full|marked) + 1<<lapShift)
	return v, true
}

// Head returns the number of entries ever taken.
func (q *Queue[T]) Head() uint64 { return q.head.Load() }

// Tail returns the number of entries ever pushed, or being pushed.
func (q *Queue[T]) Tail() uint64 { return q.tail.Load() >> ticketShift }

// Empty reports whether, at some moment during the call, every ticket was taken.
func (q *Queue[T]) Empty() bool { return q.Head() == q.Tail() }

// Close makes Push refuse what is not forced. Call it at most once.
func (q *Queue[T]) Close() { q.tail.Add(closed) }

// Trim gives back the memory of a queue that has grown and is empty.
func (q *Queue[T]) Trim() {
	tail := q.tail.Load()
	r := q.last.Load()
	if r != nil && len(r.slots) > keptRing && tail&linking == 0 && q.Head() == tail>>ticketShift {
		q.link(tail, minRing)
		q.Peek() // leaves the old ring
	}
}
