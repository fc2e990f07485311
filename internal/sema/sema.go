// Package sema is the counting semaphore behind queue limits, the throttle, and
// waitable semaphores and auto-reset events.
//
// One word holds the free units or, below zero, the number of waiters. While it is
// not negative anyone moves it by compare-and-swap. It goes below zero, and comes
// back, only under the lock that guards the list of waiters, so the two always
// agree there: a release cannot miss a waiter, and a waiter that withdraws either
// has been served or never will be.
package sema

import (
	"context"
	"sync"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Order says which waiter is served next.
type Order bool

// The orders.
const (
	OldestFirst Order = false
	NewestFirst Order = true
)

// Semaphore needs Init before use.
type Semaphore struct {
	free     xsync.Int64
	capacity int64
	order    Order

	mu      xsync.Mutex
	waiters list.List[Grantee]
}

// Grantee is whoever waits for a unit.
type Grantee interface {
	// Grant offers the unit, and reports whether it was taken. It runs under the
	// semaphore's lock, so it must not block or use the semaphore.
	Grant() bool
}

// Waiter is a place in a semaphore's list.
type Waiter = list.Node[Grantee]

// Init sets the number of free units, and the most that there can be.
func (s *Semaphore) Init(free, capacity int, order Order) {
	s.free.Store(int64(free))
	s.capacity, s.order = int64(capacity), order
}

// TryAcquire takes a unit if one is free.
func (s *Semaphore) TryAcquire() bool {
	for {
		free := s.free.Load()
		if free <= 0 {
			return false
		}
		if s.free.CompareAndSwap(free, free-1) {
			return true
		}
		xsync.Backoff()
	}
}

// Sync waits for a release that is serving waiters, and has yet to free the rest of its units.
func (s *Semaphore) Sync() {
	s.mu.Lock()
	defer s.mu.Unlock()
}

// QuickAcquire and QuickRelease are the uncontended cases of TryAcquire and Release(1), small
// enough to be inlined. After false, call those.
func (s *Semaphore) QuickAcquire() bool {
	free := s.free.Load()
	return free > 0 && s.free.CompareAndSwap(free, free-1)
}

// QuickRelease is described at QuickAcquire.
func (s *Semaphore) QuickRelease() bool {
	free := s.free.Load()
	return uint64(free) < uint64(s.capacity) && s.free.CompareAndSwap(free, free+1)
}

// Release frees n units. If that would exceed the capacity it frees none, and
// reports false.
func (s *Semaphore) Release(n int) bool {
	for {
		free := s.free.Load()
		switch {
		case int64(n) > s.capacity-max(free, 0):
			return false
		case free < 0:
			if s.serve(int64(n)) {
				return true
			}
		case s.free.CompareAndSwap(free, free+int64(n)):
			return true
		default:
			xsync.Backoff()
		}
	}
}

// serve gives n units to waiters and frees the rest, unless the waiters have gone.
func (s *Semaphore) serve(n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := s.free.Load()
	if free >= 0 {
		return false
	}
	for ; n > 0 && free < 0; free++ {
		w := s.waiters.Front()
		if s.order == NewestFirst {
			w = s.waiters.Back()
		}
		s.waiters.Remove(w)
		if w.Value.Grant() {
			n--
		}
	}
	s.free.Store(free + n)
	return true
}

// Enqueue takes a unit and reports true, or else makes w wait for one.
func (s *Semaphore) Enqueue(w *Waiter) (acquired bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free.Add(-1) >= 0 {
		return true
	}
	s.waiters.PushBack(w)
	return false
}

// Withdraw ends w's wait, and reports false if it was not waiting.
func (s *Semaphore) Withdraw(w *Waiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.waiters.Remove(w) {
		return false
	}
	s.free.Add(1)
	return true
}

// Spin is TryAcquire for a caller that would otherwise wait. A unit that is handed to a sleeper is idle
// until that wakes, so the next to come sleeps too, and so on for good. Trying again after a moment keeps
// most such convoys from forming.
func (s *Semaphore) Spin() bool {
	if s.TryAcquire() {
		return true
	}
	if s.free.Load() < 0 || !xsync.Parallel() {
		return false // the next unit is a waiter's, or nobody can free it meanwhile
	}
	xsync.Backoff()
	return s.TryAcquire()
}

// Acquire waits for a unit, or gives up with ctx's error. A unit that arrives just then is kept, and
// Acquire succeeds.
func (s *Semaphore) Acquire(ctx context.Context) error {
	if s.Spin() {
		return nil
	}
	if ctx.Done() == nil {
		s.sleep()
		return nil
	}
	granted := make(signal)
	w := &Waiter{Value: granted}
	if s.Enqueue(w) {
		return nil
	}
	select {
	case <-granted:
	case <-ctx.Done():
		if s.Withdraw(w) {
			return ctx.Err()
		}
	}
	return nil
}

// sleep is Acquire when nothing can end the wait, which then needs no channel.
func (s *Semaphore) sleep() {
	w := new(sleeper)
	w.place.Value = w
	w.granted.Add(1)
	if !s.Enqueue(&w.place) {
		w.granted.Wait()
	}
}

type sleeper struct {
	place   Waiter
	granted sync.WaitGroup
}

func (w *sleeper) Grant() bool {
	w.granted.Done()
	return true
}

type signal chan struct{}

func (c signal) Grant() bool {
	close(c)
	return true
}
