package object

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Trigger posts the outcome of something that was armed or started while the object was open, and so is
// accepted even if it no longer is. If the pool has drained or is terminated, the callback counts as cancelled.
func (o *Object) Trigger() {
	o.trigger(nil)
	o.member.Activated()
}

// Tick is Trigger for what recurs by itself, and so does not prolong a wait for a group.
func (o *Object) Tick() { o.trigger(nil) }

func (o *Object) trigger(record func()) {
	o.place.Update(func() {
		if q := o.place.Queue(); q.Pool().Drained() || q.Pool().Terminated() {
			q.CountDropped(1)
			return
		}
		if record != nil {
			record()
		}
		_ = o.accept(1) // no trigger fires 2^32 times while its worker is away
	})
}

// A valued Body has a value for each post.
type valued interface {
	// Drop forgets the newest n.
	Drop(n int)
}

func (o *Object) drop(n uint64) {
	if v, ok := (*o.place.Job()).(valued); ok {
		v.Drop(int(n))
	}
}

// Values holds the values of an object's posts, oldest first. Its Body must pass Drop on.
type Values[T any] struct {
	mu     xsync.Mutex // comes after the pool's
	values fifo.Buffer[T]
}

// Deliver is o.Trigger with a value.
func (v *Values[T]) Deliver(o *Object, value T) {
	o.trigger(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.values.Push(value)
	})
	o.member.Activated()
}

// Next returns the value for a callback that is starting.
func (v *Values[T]) Next() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.values.Pop()
}

// Drop forgets the newest n values. Older ones may belong to callbacks that have been claimed, and have
// yet to fetch them.
func (v *Values[T]) Drop(n int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for range n {
		v.values.PopBack()
	}
}

// An operator is the Body of an object that starts operations, each of which owes a post.
type operator interface {
	// AbortAll makes the unfinished operations finish soon.
	AbortAll()
}

// Owe makes waits cover an operation that is about to start, until Repay. It reports false if a
// cancelling wait has discarded the operation instead.
func (o *Object) Owe() (start bool, err error) {
	o.place.Update(func() {
		switch {
		case o.Closed():
			err = errs.ErrClosed
		case o.cancelling.Load() > 0:
			o.place.Queue().CountDropped(1)
		default:
			o.owed.Add(1)
			o.Pool().CountArmed(sched.Operations, 1)
			o.member.Activated()
			start = true
		}
	})
	return start, err
}

// Repay follows the delivery of what was owed.
func (o *Object) Repay() {
	o.Pool().CountArmed(sched.Operations, -1)
	o.owed.Add(-1)
	o.settle()
}

// HoldOpen keeps a closing pool from draining until release is called, so that an aborted operation's
// completion still finds a worker.
func (o *Object) HoldOpen() (release func()) {
	p := o.place.Queue().Pool()
	p.Hold()
	return p.Unhold
}
