package work

import (
	"context"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/values"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// KeyedQueue is a [Queue] that keeps an order for each key. The values of one key run one at a time, in order, and
// each sees the writes of the last and of its attached children. Keys run in parallel and take turns, and one that
// is blocked holds up no other. A turn is one value, or up to 32 that prove quick on a pool with a maximum above 1.
// A key with no values costs nothing. Win32 has no counterpart.
//
// However many keys it has, it is one object in its pool's queue.
type KeyedQueue[K comparable, T any] struct{ queue values.Keyed[K, T] }

// NewKeyedQueue returns an empty queue that calls cb with each key and value. A nil cb or a bad option is pool.ErrInvalid.
func NewKeyedQueue[K comparable, T any](cb func(*Instance, K, T), env environ.CallbackEnviron, opts ...QueueOption) (*KeyedQueue[K, T], error) {
	q := new(KeyedQueue[K, T])
	var o queueOptions
	err := o.apply(cb != nil, opts)
	merge, ok := o.merge.(func(T, T) T)
	if o.merge != nil && !ok {
		err = errs.Invalid("WithMerge has a %T, and the queue needs a %T", o.merge, merge)
	}
	if err == nil {
		err = q.queue.Init(bind.Env(env), o.Limits, merge, func(f *sched.Frame, key K, value T) { cb(instance(f, cb), key, value) })
	}
	if err != nil {
		return nil, errs.In("work.NewKeyedQueue", err)
	}
	return q, nil
}

// Submit is [Queue.Submit], behind the key's other values. A key that is not equal to itself, or cannot be hashed,
// is pool.ErrInvalid.
func (q *KeyedQueue[K, T]) Submit(key K, value T) error {
	return errs.In("KeyedQueue.Submit", q.queue.Submit(key, value))
}

// SubmitContext is [Queue.SubmitContext]. While it waits on a key that is full, other keys may overtake it.
func (q *KeyedQueue[K, T]) SubmitContext(ctx context.Context, key K, value T) error {
	const name = "KeyedQueue.SubmitContext"
	return errs.In(name, q.queue.SubmitContext(ctx, name, key, value))
}

// Retry puts value at the front of the calling callback's key, and pauses that key for d without holding a worker. in is
// that callback's Instance, and both take effect once it has returned. The value is a new submission: it needs no room but
// counts towards the capacities, and meanwhile it is pending and delays waits. Closing the queue or its pool ends a pause
// at once.
//
// A second Retry from one callback, another's Instance or a negative d is pool.ErrInvalid. On a closing queue or
// pool it gives pool.ErrClosed, and cancels the key's remaining values, since they must not overtake this one. They are
// kept for [KeyedQueue.TakePending], and if there are any, a close of the pool or cleanup group that is waiting gives an error
// that matches pool.ErrCanceled.
func (q *KeyedQueue[K, T]) Retry(in *Instance, value T, d time.Duration) error {
	const name = "KeyedQueue.Retry"
	if in == nil {
		return errs.In(name, errs.Invalid("nil Instance"))
	}
	return errs.In(name, q.queue.Retry(in.frame(name), value, d))
}

// Len returns how many values have not started.
func (q *KeyedQueue[K, T]) Len() int { return q.queue.Len() }

// TakePending is [Queue.TakePending], with each key's values in their order. It ends the pauses, and also
// hands back the values that were left behind a refused [KeyedQueue.Retry].
func (q *KeyedQueue[K, T]) TakePending() map[K][]T { return q.queue.TakePending() }

// WaitForCallbacks is [Work.WaitForCallbacks]: it blocks until no value is pending or running, retried ones included.
func (q *KeyedQueue[K, T]) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return q.queue.Wait(ctx, "KeyedQueue.WaitForCallbacks", cancelPending)
}

// Close is [Work.Close]: the values that were accepted still run, with no pause.
func (q *KeyedQueue[K, T]) Close() error {
	q.queue.Close()
	return nil
}
