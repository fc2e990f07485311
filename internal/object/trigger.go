package object

import (
	"github.com/threadpool/threadpool/internal/fifo"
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

func (o *Object) trigger(record func()) (posted bool) {
	o.place.Update(func() {
		if q := o.place.Queue(); q.Pool().Drained() || q.Pool().Terminated() || o.cancelling.Load() > 0 {
			q.CountDropped(1)
			return
		}
		posted = true
		if record != nil {
			record()
		}
		_ = o.accept(1) // no trigger fires 2^32 times while its worker is away
	})
	return posted
}

// A valued Body has a value for each post.
type valued interface {
	// Drop forgets the newest n, under the pool's lock. It returns what remains to be done without that, or nil.
	Drop(n int) (tidy func())
}

// Values holds the values of an object's posts, oldest first. Its Body must pass Drop on.
type Values[T any] struct {
	mu     xsync.Mutex // comes after the pool's
	values fifo.Buffer[T]
}

// Deliver is o.Trigger with a value, and reports false if the callback counts as cancelled.
func (v *Values[T]) Deliver(o *Object, value T) bool {
	defer o.member.Activated()
	return o.trigger(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.values.Push(value)
	})
}

// Next returns the value for a callback that is starting.
func (v *Values[T]) Next() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.values.Pop()
}

// Drop removes the newest n values. Older ones may belong to callbacks that have been claimed, and have
// yet to fetch them.
func (v *Values[T]) Drop(n int) []T {
	v.mu.Lock()
	defer v.mu.Unlock()
	dropped := make([]T, n)
	for i := range n {
		dropped[n-1-i] = v.values.PopBack()
	}
	return dropped
}
