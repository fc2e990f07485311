package work

import (
	"context"

	"github.com/threadpool/threadpool/environ"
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

type queueOptions struct{ values.Limits }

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
	if *capacity = n; n < 1 {
		return errs.Invalid("%s(%d): must be at least 1", option, n)
	}
	return nil
}

func limitsOf(hasCallback bool, opts []QueueOption) (values.Limits, error) {
	var o queueOptions
	if !hasCallback {
		return o.Limits, errs.ErrNilCallback
	}
	for i, opt := range opts {
		if opt == nil {
			return o.Limits, errs.Invalid("option %d is nil", i)
		}
		if err := opt(&o); err != nil {
			return o.Limits, err
		}
	}
	return o.Limits, nil
}

// NewQueue returns an empty queue, as CreateThreadpoolWork returns a Work.
func NewQueue[T any](cb func(*Instance, T), env environ.CallbackEnviron, opts ...QueueOption) (*Queue[T], error) {
	q := new(Queue[T])
	limits, err := limitsOf(cb != nil, opts)
	if err == nil {
		err = q.queue.Init(bind.Env(env), limits, func(f *sched.Frame, value T) { cb(instance(f, cb), value) })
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

// SubmitContext is [Queue.Submit], but waits its turn for room. If ctx ends or the queue closes first, the value is
// not queued. It gives pool.ErrDeadlock if no callback could ever make room.
func (q *Queue[T]) SubmitContext(ctx context.Context, value T) error {
	const name = "Queue.SubmitContext"
	return errs.In(name, q.queue.SubmitContext(ctx, name, value))
}

// Len returns how many values have not started.
func (q *Queue[T]) Len() int { return q.queue.Len() }

// TakePending hands back the values that have not started, oldest first. They count as cancelled. It works after
// Close, so Close, TakePending and WaitForCallbacks make a shutdown that loses nothing.
func (q *Queue[T]) TakePending() []T { return q.queue.TakePending() }

// WaitForCallbacks is [Work.WaitForCallbacks].
func (q *Queue[T]) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return q.queue.Wait(ctx, "Queue.WaitForCallbacks", cancelPending)
}

// Close is [Work.Close]: the values that were accepted still run.
func (q *Queue[T]) Close() error {
	q.queue.Close()
	return nil
}
