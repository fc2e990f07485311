// Package throttle limits how much is in progress at once, and serves its newest waiter first.
// Under overload the oldest requests' clients have already gone, so a first-come-first-served
// limit spends all its time on answers that nobody is waiting for. The price is fairness: an old
// waiter can starve, so give waiters a deadline. Win32 has no counterpart.
package throttle

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Semaphore is a number of slots. Taking and freeing one takes no lock unless somebody has to
// wait. It is safe for concurrent use. Get one from [New].
type Semaphore struct{ slots sema.Semaphore }

// New returns a semaphore with capacity free slots, which must be at least 1.
func New(capacity int) (*Semaphore, error) {
	if capacity < 1 {
		return nil, errs.In("throttle.New", errs.Invalid("capacity %d", capacity))
	}
	s := new(Semaphore)
	s.slots.Init(capacity, capacity)
	return s, nil
}

// Acquire takes a slot, and waits if there is none. If ctx has ended, or ends first, it returns
// ctx's error, holds no slot and leaves nothing behind.
func (s *Semaphore) Acquire(ctx context.Context) error {
	if ctx != nil && ctx.Err() == nil && s.slots.QuickTake() {
		return nil
	}
	return s.acquire(ctx)
}

// acquire is the slow path of Acquire.
func (s *Semaphore) acquire(ctx context.Context) error {
	if err := errs.OfContext(ctx); err != nil {
		return errs.In("throttle.Semaphore.Acquire", err)
	}
	// A slot that is handed to a sleeper is idle until that wakes, so the next to come sleeps too, and so on for good. Trying
	// again after a moment keeps most such convoys from forming.
	taken := s.TryAcquire()
	if !taken && !s.slots.Waiting() && xsync.Parallel() {
		xsync.Backoff()
		taken = s.TryAcquire()
	}
	if taken {
		return nil
	}
	return s.slots.Acquire(ctx, true)
}

// TryAcquire takes a slot if one is free, and reports whether it did.
func (s *Semaphore) TryAcquire() bool { return s.slots.TryTake(1) }

// Release frees a slot, or hands it to the newest waiter, whose code it never runs itself. It
// panics if no slot is held.
func (s *Semaphore) Release() {
	if !s.slots.QuickRelease() {
		s.release()
	}
}

func (s *Semaphore) release() {
	if !s.slots.Release(1) {
		panic("throttle.Semaphore.Release: no slot is held")
	}
}
