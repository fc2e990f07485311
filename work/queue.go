package work

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/values"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Queue is a [Work] whose submissions each carry a value, with no allocation for each: the queue that a Win32
// program keeps by hand beside its TP_WORK. Each value counts in the pool's Stats as a callback.
//
// On a pool with a maximum of 1 the values start in order. Otherwise workers take short runs of them, oldest first,
// but no value waits behind a blocked callback while the pool could start it.
type Queue[T any] struct{ queue values.Queue[T] }

// QueueOption configures a [Queue] or a [KeyedQueue]. Win32 has no counterpart.
type QueueOption func(*queueOptions) error

type queueOptions struct {
	values.Limits
	merge any // a func(T, T) T, or nil; an option cannot name the queue's T
}

// WithCapacity lets at most n values, at least 1, be accepted and unfinished. One more is refused with
// pool.ErrQueueFull, or waits for room. Without it there is no bound: the pool's queue limit does not apply.
func WithCapacity(n int) QueueOption {
	return func(l *queueOptions) error { return setCapacity(&l.All, "WithCapacity", n) }
}

// WithKeyCapacity is [WithCapacity] for each key of a [KeyedQueue]. On a [Queue] it is pool.ErrInvalid.
func WithKeyCapacity(n int) QueueOption {
	return func(l *queueOptions) error { return setCapacity(&l.Key, "WithKeyCapacity", n) }
}

func setCapacity(capacity *int, option string, n int) error {
	*capacity = n
	if n < 1 {
		return errs.Invalid("%s(%d): must be at least 1", option, n)
	}
	return nil
}

// WithMerge makes a [KeyedQueue] of T keep at most one value for each key that has not started, as a controller's work queue or a
// window's "redraw once" does. A later value is merged into that one: it needs no room, is no new callback in Stats, and ends the
// key's pause. A retried value is the older, and does not pause a key that has a newer, so a busy key does not back off.
//
// merge must be quick, and must not call this library, since it runs under the queue's lock. Its panic passes to the caller, and
// changes nothing. On any other queue the option is pool.ErrInvalid.
func WithMerge[T any](merge func(older, newer T) T) QueueOption {
	return func(o *queueOptions) error {
		if merge == nil {
			return errs.Invalid("WithMerge(nil)")
		}
		o.merge = merge
		return nil
	}
}

func (o *queueOptions) apply(hasCallback bool, opts []QueueOption) error {
	if !hasCallback {
		return errs.ErrNilCallback
	}
	return config.Apply(o, opts)
}

// NewQueue returns an empty queue, as CreateThreadpoolWork returns a Work.
func NewQueue[T any](cb func(*Instance, T), env environ.CallbackEnviron, opts ...QueueOption) (*Queue[T], error) {
	q := new(Queue[T])
	var o queueOptions
	err := o.apply(cb != nil, opts)
	if o.merge != nil {
		err = errs.Invalid("WithMerge on a queue that has no keys")
	}
	if err == nil {
		err = q.queue.Init(bind.Env(env), o.Limits, func(f *sched.Frame, value T) { cb(instance(f, cb), value) })
	}
	if err != nil {
		return nil, errs.In("work.NewQueue", err)
	}
	return q, nil
}

// Submit queues one call of the callback with value, as SubmitThreadpoolWork does without one. It never blocks. It
// fails with pool.ErrClosed, or at the capacity with pool.ErrQueueFull.
func (q *Queue[T]) Submit(value T) error { return errs.In("Queue.Submit", q.queue.Submit(value)) }

// SubmitAll is [Queue.Submit] for each value, and accepts all or none. It keeps no reference to the slice. More
// values than the capacity are pool.ErrInvalid.
func (q *Queue[T]) SubmitAll(values []T) error {
	return errs.In("Queue.SubmitAll", q.queue.Submit(values...))
}

// SubmitContext is [Queue.Submit], but waits for room, behind those who are waiting already. If ctx ends or the queue
// closes first, the value is not queued. A callback that waits lends its place to the queue, if that has a value ready, none
// running, and no worker to come. It gives pool.ErrDeadlock if no callback could ever make room. Win32 has no counterpart.
func (q *Queue[T]) SubmitContext(ctx context.Context, value T) error {
	const name = "Queue.SubmitContext"
	return errs.In(name, q.queue.SubmitContext(ctx, name, value))
}

// Len returns how many values have not started.
func (q *Queue[T]) Len() int { return q.queue.Len() }

// TakePending hands back the values that have not started, oldest first. They count as cancelled. It works after
// Close, so Close, TakePending and WaitForCallbacks make a shutdown that loses nothing. Win32 has no counterpart.
func (q *Queue[T]) TakePending() []T { return q.queue.TakePending() }

// WaitForCallbacks is [Work.WaitForCallbacks]: it blocks until no value is pending or running.
func (q *Queue[T]) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return q.queue.Wait(ctx, "Queue.WaitForCallbacks", cancelPending)
}

// Close is [Work.Close]: the values that were accepted still run.
func (q *Queue[T]) Close() error {
	q.queue.Close()
	return nil
}
