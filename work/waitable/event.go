package waitable

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/signal"
)

// waitable makes a type a Waitable without adding to its documented methods.
type waitable = signal.Source

// Event is a flag that can be waited for: what CreateEvent makes. It is safe for concurrent
// use. The zero value is not usable.
type Event struct {
	waitable
	auto   *sema.Semaphore // one of these is nil
	manual *signal.Latch
}

// NewAutoResetEvent returns an unset event: CreateEvent without bManualReset. Each Set wakes one
// waiter, the oldest, and leaves the event set only if there is none.
func NewAutoResetEvent() *Event {
	e := &Event{auto: new(sema.Semaphore)}
	e.auto.Init(0, 1)
	e.waitable = signal.Units(e.auto)
	return e
}

// NewManualResetEvent returns an unset event: CreateEvent with bManualReset. Set wakes every waiter, and
// later waits end at once until Reset.
func NewManualResetEvent() *Event {
	e := &Event{manual: new(signal.Latch)}
	e.waitable = e.manual.Watch
	return e
}

// Set signals the event: SetEvent. Setting one that is set does nothing.
func (e *Event) Set() {
	if e.auto != nil {
		e.auto.Release(1)
	} else {
		e.manual.Set(true)
	}
}

// Reset unsets the event: ResetEvent. It takes nothing back from waiters that were woken.
func (e *Event) Reset() {
	if e.auto != nil {
		e.auto.TryTake(1)
	} else {
		e.manual.Set(false)
	}
}

// TryWait reports whether the event is set, and unsets an auto-reset one: WaitForSingleObject
// with no time to wait.
func (e *Event) TryWait() bool {
	if e.auto != nil {
		return e.auto.TryTake(1)
	}
	return e.manual.IsSet()
}

// Wait blocks until the event is set, and unsets an auto-reset one: WaitForSingleObject. If ctx ends first
// it returns ctx's error, and has consumed nothing.
func (e *Event) Wait(ctx context.Context) error { return errs.In("Event.Wait", signal.Await(ctx, e)) }

// Semaphore is a count of units, signalled while it is above zero: what CreateSemaphore makes.
// Each satisfied wait takes one unit, oldest waiter first. It is safe for concurrent use. The
// zero value is not usable.
type Semaphore struct {
	waitable
	units sema.Semaphore
}

// NewSemaphore returns a semaphore that has initial units, and can hold from 1 up to max: CreateSemaphore.
// Numbers out of range are pool.ErrInvalid.
func NewSemaphore(initial, max int) (*Semaphore, error) { //nolint:revive // max is the natural name
	if max < 1 || initial < 0 || initial > max {
		return nil, errs.In("waitable.NewSemaphore", errs.Invalid("%d units of at most %d", initial, max))
	}
	s := new(Semaphore)
	s.units.Init(initial, max)
	s.waitable = signal.Units(&s.units)
	return s, nil
}

// Release adds n units: ReleaseSemaphore. If n is below 1, or the count would exceed the
// maximum, it adds none and gives pool.ErrInvalid.
func (s *Semaphore) Release(n int) error {
	if n < 1 || !s.units.Release(n) {
		return errs.In("waitable.Semaphore.Release", errs.Invalid("%d units, with a maximum of %d", n, s.units.Max()))
	}
	return nil
}

// TryAcquire takes a unit if there is one: WaitForSingleObject with no time to wait.
func (s *Semaphore) TryAcquire() bool { return s.units.TryTake(1) }

// Wait blocks until it has taken a unit: WaitForSingleObject. If ctx ends first it returns
// ctx's error, and has taken none.
func (s *Semaphore) Wait(ctx context.Context) error {
	return errs.In("waitable.Semaphore.Wait", signal.Await(ctx, s))
}
