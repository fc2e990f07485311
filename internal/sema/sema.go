// Package sema is the counting semaphore behind every wait for a unit: of a pool's queue limit, a queue's or a key's
// capacity, the throttle, and waitable semaphores and auto-reset events.
//
// One word has the free units, which can be fewer than none, and a flag that says that somebody waits. Anyone may add to
// the units. The flag changes only under the lock, and while it is set units are taken only there, for the waiters. A
// waiter sets it and then looks for a unit; whoever frees one looks at the flag in the same step. So no wake-up is lost,
// each unit wakes one waiter, and nobody overtakes a waiter.
package sema

import (
	"context"
	"sync"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Semaphore is a counting semaphore. The zero value has no units, and a nil one has an unlimited number.
type Semaphore struct {
	word xsync.Int64 // the free units<<1 | waiting
	size xsync.Int64 // written under mu

	mu      xsync.Mutex
	waiters Waiters
}

const waiting = 1

// Grantee is whoever waits for a unit.
type Grantee interface {
	// Grant offers the unit, and reports whether it was taken. Either way the wait is over. It runs under the semaphore's
	// lock, so it must not block or use the semaphore.
	Grant() bool
}

// Waiter is a position among Waiters.
type Waiter struct {
	node list.Node[*Waiter]
	Grantee
	Rank int // 0 is served first, and 2 last
}

// Waiters are kept by rank, and then in order. A nil one is empty.
type Waiters [3]list.List[*Waiter]

// Add puts w behind those of its rank, or with first set before them.
func (l *Waiters) Add(w *Waiter, first bool) {
	w.node.Value = w
	if first {
		l[w.Rank].PushFront(&w.node)
	} else {
		l[w.Rank].PushBack(&w.node)
	}
}

// Remove takes w out, and reports whether it was in.
func (l *Waiters) Remove(w *Waiter) bool { return l[w.Rank].Remove(&w.node) }

// First returns the waiter that is next, or nil.
func (l *Waiters) First() *Waiter {
	for rank := 0; l != nil && rank < len(l); rank++ {
		if n := l[rank].Front(); n != nil {
			return n.Value
		}
	}
	return nil
}

// New returns a semaphore whose units are all free.
func New(size int) *Semaphore {
	s := new(Semaphore)
	s.Init(size, size)
	return s
}

// Init sets how many units there are, and how many of them are free.
func (s *Semaphore) Init(free, size int) {
	s.word.Store(min(int64(free), most) << 1)
	s.size.Store(min(int64(size), most))
}

const most = 1 << 61

// Max returns how many units there are.
func (s *Semaphore) Max() int { return int(s.size.Load()) }

// Resize changes how many units there are, and the number that are free by as much.
func (s *Semaphore) Resize(size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.word.Add((size - s.size.Load()) << 1)
	s.size.Store(size)
	s.serve()
}

// TryTake takes n units, or none.
func (s *Semaphore) TryTake(n int) bool { return s == nil || s.tryTake(int64(n)) }

func (s *Semaphore) tryTake(n int64) bool {
	for {
		switch word := s.word.Load(); {
		case word>>1 < n || n == 0:
			return n == 0
		case word&waiting != 0:
			s.lockAndServe() // some may be left over
		case s.word.CompareAndSwap(word, word-n<<1):
			return true
		}
	}
}

// Force takes a unit even if none is free.
func (s *Semaphore) Force() {
	if s != nil {
		s.word.Add(-2)
	}
}

// Free gives back n units that have been taken.
func (s *Semaphore) Free(n int) {
	if s != nil {
		s.free(int64(n))
	}
}

func (s *Semaphore) free(n int64) {
	if word := s.word.Add(n << 1); word&waiting != 0 && word>>1 > 0 {
		s.lockAndServe()
	}
}

// QuickTake is the uncontended case of TryTake(1), small enough to be inlined. After false, call that.
func (s *Semaphore) QuickTake() bool {
	word := s.word.Load()
	return word > 0 && word&waiting == 0 && s.word.CompareAndSwap(word, word-2)
}

// QuickRelease is the uncontended case of Release(1). After false, call that.
func (s *Semaphore) QuickRelease() bool {
	word := s.word.Load()
	return word&waiting == 0 && word>>1 < s.size.Load() && s.word.CompareAndSwap(word, word+2)
}

// Release gives back n units that the caller may never have taken. If more would then be free than there are, it frees none
// and reports false.
func (s *Semaphore) Release(n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.serve()
	for word := s.word.Load(); int64(n) <= s.size.Load()-word>>1; word = s.word.Load() {
		if s.word.CompareAndSwap(word, word+int64(n)<<1) {
			return true
		}
	}
	return false
}

// Waiting reports whether anybody waits.
func (s *Semaphore) Waiting() bool { return s.word.Load()&waiting != 0 }

// Enqueue makes w wait, as Waiters.Add does. If a unit is free, it is offered within the call.
func (s *Semaphore) Enqueue(w *Waiter, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Waiting() {
		s.word.Add(waiting)
	}
	s.waiters.Add(w, first)
	s.serve()
}

// Withdraw ends w's wait, and reports false if it was not waiting. No call of its Grant is under way afterwards.
func (s *Semaphore) Withdraw(w *Waiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	removed := s.waiters.Remove(w)
	s.serve()
	return removed
}

func (s *Semaphore) lockAndServe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serve()
}

// serve offers the free units to the waiters, and clears the flag if no waiter is left.
func (s *Semaphore) serve() {
	s.mu.AssertHeld()
	for w := s.waiters.First(); w != nil; w = s.waiters.First() {
		if s.word.Load()>>1 <= 0 {
			return
		}
		s.Force()
		s.waiters.Remove(w)
		if !w.Grant() {
			s.word.Add(2)
		}
	}
	if s.Waiting() {
		s.word.Add(-waiting)
	}
}

// Acquire waits for a unit, as Enqueue does, or gives up with ctx's error. The search for deadlocks does not see this wait, so
// use it only where any goroutine might free a unit.
func (s *Semaphore) Acquire(ctx context.Context, first bool) error {
	w := &sleeper{ctx: ctx}
	w.Grantee = w
	if ctx.Done() == nil { // a wait that cannot be cancelled needs no channel
		w.woken.Add(1)
		s.Enqueue(&w.Waiter, first)
		w.woken.Wait()
		return nil
	}
	w.granted = make(chan struct{}, 1)
	s.Enqueue(&w.Waiter, first)
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	if s.Withdraw(&w.Waiter) || len(w.granted) == 0 {
		return ctx.Err()
	}
	return nil
}

type sleeper struct {
	Waiter
	ctx     context.Context
	granted chan struct{}
	woken   sync.WaitGroup
}

func (w *sleeper) Grant() bool {
	switch {
	case w.granted == nil:
		w.woken.Done()
	case w.ctx.Err() != nil:
		return false
	default:
		w.granted <- struct{}{}
	}
	return true
}
