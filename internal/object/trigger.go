package object

import (
	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Trigger posts the outcome of something that was armed or started while the object was open, even if it has closed since.
// The callback counts as cancelled instead if the pool has drained or is terminated, or during a cancelling wait.
func (o *Object) Trigger() {
	o.trigger(nil)
	o.member.Activated()
}

// Tick posts as Trigger does, but does not prolong a wait for the object's group, since periodic ticks never end.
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
	// Drop discards the newest n values, under the pool's lock. It returns a function to call without the lock, or nil.
	Drop(n int) (tidy func())
}

// Values keeps the values of an object's posts, oldest first. The object's Body must be valued, and call Drop from its own.
type Values[T any] struct {
	mu     xsync.Mutex // is taken after the pool's
	values fifo.Buffer[T]
}

// Deliver posts a value to o as Trigger does, and reports false if the callback counts as cancelled.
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
