package object

import (
	"time"

	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
)

// An operator is the Body of an object that starts operations, each of which owes a post: an IO or an Op.
type operator interface {
	// AbortAll makes the unfinished operations finish soon.
	AbortAll()
	// Owes reports whether it has an operation that its group's Wait must wait for, or with closing set its group's close.
	Owes(closing bool) bool
}

// Operator is an object whose posts are the results of operations. Each goes through Owe, then Deliver or Drop,
// and then Repay.
type Operator[T any] struct {
	Object
	Results Values[T]
}

// Owe makes waits cover an operation that is about to start. It reports false if a cancelling wait has discarded the
// operation instead.
func (o *Operator[T]) Owe() (start bool, err error) {
	o.place.Locked(func() {
		switch {
		case o.Closed():
			err = errs.ErrClosed
		case o.cancelling.Load() > 0:
			o.RunQueue().CountDropped(1)
		default:
			o.owed.Add(1)
			start = true
		}
	})
	if start {
		o.Pool().Add(sched.Operations, 1)
		o.member.Activated()
	}
	return start, err
}

// Deliver posts a result, and reports false if it counts as cancelled instead.
func (o *Operator[T]) Deliver(result T) bool {
	o.Pool().Add(sched.Operations, -1)
	return o.Results.Deliver(&o.Object, result)
}

// Drop counts a result as cancelled.
func (o *Operator[T]) Drop() {
	o.Pool().Add(sched.Operations, -1)
	o.RunQueue().CountDropped(1)
}

// Owed reports whether an operation is unfinished.
func (o *Operator[T]) Owed() bool { return o.owed.Load() > 0 }

// Postpone makes waits go on until one more Repay. It may be called under the pool's lock.
func (o *Operator[T]) Postpone() { o.owed.Add(1) }

// Repay undoes one Owe or Postpone. Call Settle afterwards.
func (o *Operator[T]) Repay() { o.owed.Add(-1) }

// Settle wakes the waiters if the object may be idle. Call it after Repay, and after any other change to the answer of Owes.
func (o *Operator[T]) Settle() { o.settle() }

// HoldOpen keeps a closing pool from draining until unhold is called, so that a completion still finds a worker.
func (o *Operator[T]) HoldOpen() (unhold func()) {
	o.Pool().Hold()
	return o.Pool().Unhold
}

// Drain returns the earliest deadline of the closes of the object's pool and group, or zero; and whether the group
// has closed it.
func (o *Operator[T]) Drain() (deadline time.Time, byGroup bool) {
	deadline, byGroup = o.member.Closing()
	return cleanup.Earlier(deadline, o.Pool().DrainDeadline()), byGroup
}

// CutShort makes the closes that are waiting for the object fail, since some of what it accepted has not been done.
func (o *Object) CutShort() {
	o.Pool().Add(sched.Cut, 1)
	o.member.CountCut()
}
