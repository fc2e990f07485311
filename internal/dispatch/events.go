package dispatch

import "github.com/threadpool/threadpool/internal/errs"

// An operator is the Body of an object that starts operations, each of which owes a post.
type operator interface {
	// AbortAll makes the unfinished operations finish soon.
	AbortAll()
}

// Events is an Object whose posts each carry a value, oldest first.
type Events[T any] struct {
	Object
	values []T // under mu
	head   int
}

// Init is Object.Init.
func (e *Events[T]) Init(env *Env, body Body, prepare func()) error {
	e.dropValues = e.dropNewest
	return e.Object.Init(env, body, prepare)
}

// Trigger posts the outcome of something that was armed or started while the object was
// open, and so is accepted even if it no longer is. If the pool has drained the callback
// counts as cancelled.
func (o *Object) Trigger() {
	o.trigger(nil)
	o.member.stir()
}

// Tick is Trigger for what recurs by itself, and so does not prolong a wait for a group.
func (o *Object) Tick() { o.trigger(nil) }

func (o *Object) trigger(record func()) {
	l := o.line
	if !l.enterLate() {
		l.countCanceled(1)
		return
	}
	o.mu.Lock()
	if record != nil {
		record()
	}
	joined, _ := o.accept(1) // no trigger fires 2^32 times while its worker is away
	o.mu.Unlock()
	if joined {
		l.announce()
	}
	l.leave()
}

// Deliver is Trigger with a value.
func (e *Events[T]) Deliver(value T) {
	e.trigger(func() {
		if e.head > len(e.values)/2 {
			e.values, e.head = append([]T(nil), e.values[e.head:]...), 0
		}
		e.values = append(e.values, value)
	})
	e.member.stir()
}

// Next returns the value for a callback that is starting.
func (e *Events[T]) Next() (value T) {
	e.mu.Lock()
	defer e.mu.Unlock()
	value, e.values[e.head] = e.values[e.head], value
	e.head++
	e.dropNewest(0)
	return value
}

// dropNewest forgets n values. Older ones may belong to callbacks that have been claimed, and
// have yet to fetch them. It needs e.mu.
func (e *Events[T]) dropNewest(n int) {
	keep := len(e.values) - n
	clear(e.values[keep:])
	e.values = e.values[:keep]
	if e.head == keep {
		if e.values, e.head = e.values[:0], 0; cap(e.values) > 8 {
			e.values = nil
		}
	}
}

// Owe makes waits cover an operation that is about to start, until Repay. It reports
// false if a cancelling wait has discarded the operation instead.
func (o *Object) Owe() (start bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.Closed():
		return false, errs.ErrClosed
	case o.cancelling > 0:
		o.line.countCanceled(1)
		return false, nil
	}
	o.owed.Inc()
	o.member.stir()
	return true, nil
}

// Repay follows the delivery of what was owed.
func (o *Object) Repay() {
	o.owed.Dec()
	o.settle()
}

// HoldOpen keeps a closing pool from draining until release is called, so that an
// aborted operation's completion still finds a worker.
func (o *Object) HoldOpen() (release func()) {
	o.line.hold()
	return o.line.leave
}
