package sched

import (
	"sync"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// waiter is one wait for a unit of room or for a permit.
type waiter struct {
	signal  xsync.Signal
	granted xsync.Bool // a unit of room
	rank    int
	node    list.Node[*waiter]
}

// waitList keeps waiters by priority, and then in order. A nil one is empty.
type waitList [levels]list.List[*waiter]

func (l *waitList) add(w *waiter, rank int) {
	w.rank, w.node.Value = rank, w
	l[rank].PushBack(&w.node)
}

func (l *waitList) remove(w *waiter) bool { return l[w.rank].Remove(&w.node) }

func (l *waitList) first() *waiter {
	for rank := 0; l != nil && rank < levels; rank++ {
		if n := l[rank].Front(); n != nil {
			return n.Value
		}
	}
	return nil
}

// Room bounds how many callbacks are accepted and unfinished: a pool's queue limit, or the capacity of a queue of values.
// It has a unit for each. A nil one has no end of them.
//
// One word holds the free units, which can be fewer than none, and a flag that says that somebody waits. Anyone may add to
// the units. The flag changes only under the room's lock, and while it is set units are taken only there, for the waiters.
// A waiter sets it and then looks for a unit; whoever frees one looks at the flag in the same step. So no wake-up is lost,
// and nobody overtakes a waiter.
type Room struct {
	word xsync.Int64 // the free units<<1 | waiting

	// Spares is for waiters to be reused in. A late Notify cannot then cross into another synctest bubble.
	Spares sync.Pool

	mu      xsync.Mutex
	size    int64
	waiters waitList
}

const waiting = 1

// RoomWaiter is one wait for a unit.
type RoomWaiter struct{ waiter }

// Signal returns the signal that is notified once the unit is granted.
func (w *RoomWaiter) Signal() *xsync.Signal { return &w.signal }

// Granted reports whether the waiter has its unit.
func (w *RoomWaiter) Granted() bool { return w.granted.Load() }

// NewRoom returns a room whose units are all free.
func NewRoom(size int) *Room {
	r := new(Room)
	r.resize(int64(size))
	return r
}

func (r *Room) resize(size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	size = min(size, 1<<60)
	r.word.Add((size - r.size) << 1)
	r.size = size
	r.serve()
}

// TryTake takes n units, or none.
func (r *Room) TryTake(n int) bool { return r == nil || r.tryTake(int64(n)) }

func (r *Room) tryTake(n int64) bool {
	for {
		switch word := r.word.Load(); {
		case word>>1 < n:
			return n == 0
		case word&waiting != 0:
			r.lockAndServe() // some may be left over
		case r.word.CompareAndSwap(word, word-n<<1):
			return true
		}
	}
}

// Force takes a unit even if none is free.
func (r *Room) Force() {
	if r != nil {
		r.word.Add(-2)
	}
}

// Free gives n units back.
func (r *Room) Free(n int) {
	if r != nil {
		r.free(int64(n))
	}
}

func (r *Room) free(n int64) {
	if word := r.word.Add(n << 1); word&waiting != 0 && word>>1 > 0 {
		r.lockAndServe()
	}
}

// Enqueue makes w wait, at the priority of q.
func (r *Room) Enqueue(w *RoomWaiter, q *Queue) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.word.Load()&waiting == 0 {
		r.word.Add(waiting)
	}
	w.granted.Store(false)
	r.waiters.add(&w.waiter, q.rank)
	r.serve()
}

// Withdraw ends w's wait, and reports false if it has its unit or is not waiting.
func (r *Room) Withdraw(w *RoomWaiter) bool {
	if w.Granted() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	removed := r.waiters.remove(&w.waiter)
	r.serve()
	return removed
}

func (r *Room) lockAndServe() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serve()
}

// serve grants the free units, and clears the flag if nobody is left.
func (r *Room) serve() {
	r.mu.AssertHeld()
	for w := r.waiters.first(); w != nil; w = r.waiters.first() {
		if r.word.Load()>>1 <= 0 {
			return
		}
		r.Force()
		r.waiters.remove(w)
		w.granted.Store(true)
		w.signal.Notify()
	}
	if r.word.Load()&waiting != 0 {
		r.word.Add(-waiting)
	}
}

// On a pool with a queue limit, a one-shot callback holds a unit of room from its submission to its end. One that is run
// inside a callback of the same pool gives its unit back as it starts. So no worker holds two, and room can run out for
// good only if every worker is stuck.

// Room returns the pool's room, which is nil without a queue limit.
func (p *Pool) Room() *Room { return p.room }

// TakeRoom takes a unit, or says why not.
func (p *Pool) TakeRoom() error {
	if p.room.TryTake(1) {
		return nil
	}
	return p.NoRoom()
}

// NoRoom counts a refusal for want of room, and returns its error.
func (p *Pool) NoRoom() error {
	if p.Closing() {
		return errs.ErrClosed
	}
	p.rejected.Add(1)
	return errs.ErrQueueFull
}

func (q *Queue) freeRoom(flags Flags) {
	if flags&HoldsRoom != 0 {
		q.pool.room.Free(1)
	}
}
