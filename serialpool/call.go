package serialpool

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/priority"
)

// Call runs fn on the pool's thread at normal priority, and waits for it, as SendMessage does
// with a window's thread. On that thread it runs fn at once. Unlike SendMessage it serves nothing
// while it waits, so of two pools that call each other one gets pool.ErrDeadlock. Use Submit in
// one direction.
//
// It acts as a direct call would: it returns fn's error, and repeats in the caller fn's
// runtime.Goexit or its panic, as a *pool.PanicError that the pool's handler never sees.
//
// If ctx ends first, fn never starts and Call returns ctx's error; once fn has started, Call
// waits for it regardless. If fn is discarded from the queue, Call gives pool.ErrCanceled.
func (p *Pool) Call(ctx context.Context, fn func() error) error {
	return p.call(ctx, "serialpool.Pool.Call", priority.Normal, fn)
}

// CallPriority is [Pool.Call] at the given level. It overtakes what is queued at a lower one, and interrupts nothing.
func (p *Pool) CallPriority(ctx context.Context, level priority.Level, fn func() error) error {
	return p.call(ctx, "serialpool.Pool.CallPriority", level, fn)
}

// Eval is [Pool.Call] for a function with a result, as SendMessage returns one. If fn does not run, the value is zero.
func Eval[T any](ctx context.Context, p *Pool, fn func() (T, error)) (value T, err error) {
	switch {
	case p == nil:
		return value, errs.In("serialpool.Eval", errs.Invalid("nil pool"))
	case fn == nil:
		return value, errs.In("serialpool.Eval", errs.ErrNilCallback)
	}
	keepValue := func() (err error) {
		value, err = fn()
		return err
	}
	err = p.pool.Call(ctx, "serialpool.Eval", priority.Normal, future.Function{Fn: keepValue, Code: sched.Code(fn)})
	return value, err
}

func (p *Pool) call(ctx context.Context, name string, level priority.Level, fn func() error) error {
	function := future.Function{Fn: fn}
	if fn != nil {
		function.Code = sched.Code(fn)
	}
	return p.pool.Call(ctx, name, level, function)
}
