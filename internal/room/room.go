// Package room bounds how many callbacks are accepted and unfinished: a pool's queue limit, or the capacity of a
// queue of values.
//
// One word holds the free units, which can be fewer than none, and a flag that says that somebody waits. Anyone
// may add to the units. The flag changes only under the lock, and while it is set units are taken only there, for
// the waiters. A waiter sets it and then looks for a unit; whoever frees one looks at the flag in the same step. So
// no wake-up is lost, and nobody overtakes a waiter.
package room

import (
	"sync"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Room has a unit for each callback that may be unfinished. A nil one has no end of them.
type Room struct {
	word xsync.Int64 // the free units<<1 | waiting

	// Spares is for waiters to be reused in. A late Notify cannot then cross into another synctest bubble.
	Spares sync.Pool

	mu      xsync.Mutex
	size    int64
	waiters [runq.Levels]list.List[*Waiter]
}

const waiting = 1

// Waiter is one wait for a unit.
type Waiter struct {
	Signal  xsync.Signal // is notified once the unit is granted
	granted xsync.Bool
	rank    int
	node    list.Node[*Waiter]
}

// Granted reports whether the waiter has its unit.
func (w *Waiter) Granted() bool { return w.granted.Load() }

// Reset prepares a waiter that has had its unit for another wait.
func (w *Waiter) Reset() { w.granted.Store(false) }

// New returns a room whose units are all free.
func New(size int) *Room {
	r := new(Room)
	r.Resize(func() int64 { return int64(size) })
	return r
}

// Resize sets the number of units. It calls size under the lock, so that the last call to read a bound wins.
func (r *Room) Resize(size func() int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.size
	r.size = min(size(), 1<<60)
	r.word.Add((r.size - before) << 1)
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

// Enqueue makes w wait behind those of its own rank and of lower ones, which are more urgent.
func (r *Room) Enqueue(w *Waiter, rank int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.word.Load()&waiting == 0 {
		r.word.Add(waiting)
	}
	w.rank, w.node.Value = rank, w
	r.waiters[rank].PushBack(&w.node)
	r.serve()
}

// Withdraw ends w's wait, and reports false if it has its unit or is not waiting.
func (r *Room) Withdraw(w *Waiter) bool {
	if w.Granted() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	removed := r.waiters[w.rank].Remove(&w.node)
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
	for rank := range r.waiters {
		for waiters := &r.waiters[rank]; waiters.Front() != nil; {
			if r.word.Load()>>1 <= 0 {
				return
			}
			r.Force()
			w := waiters.Front().Value
			waiters.Remove(&w.node)
			w.granted.Store(true)
			w.Signal.Notify()
		}
	}
	if r.word.Load()&waiting != 0 {
		r.word.Add(-waiting)
	}
}
