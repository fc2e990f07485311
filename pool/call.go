package pool

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/priority"
)

// Call runs fn at normal priority under the pool's maximum, and returns fn's error. Win32 has no counterpart.
//
// Once the maximum and the priorities allow, fn runs on the caller's own goroutine, whose thread and profiler labels are left alone, and
// its panic or runtime.Goexit passes through. On a pinned pool, or one that borrows from it, a worker runs it
// instead, and a panic is repeated in the caller as a [*PanicError]. The pool's panic handler sees neither.
//
// It is a callback like any other for priorities, limits, closing, [ErrDeadlock] and [Stats]. From a callback of
// this pool, or of a limited pool below it, it runs at once. From a callback of another pool on the same workers, it
// waits only for the limits that do not count the caller already. If no other worker could start the callbacks that are
// queued ahead of it, it overtakes them; but in a pool with a maximum of 1 it lends them its place, and they run first.
//
// If ctx ends first, fn never starts and Call returns ctx's error; once fn has started, Call waits for it regardless.
// It gives [ErrQueueFull] at the queue limit, and [ErrCanceled] if fn is discarded from the queue.
func (p *Pool) Call(ctx context.Context, fn func() error) error {
	return p.call(ctx, "Pool.Call", priority.Normal, fn)
}

// CallPriority is [Pool.Call] at the given level. Calls of low priority that compute run about GOMAXPROCS at once, as
// other callbacks do; the rest are bound only by the maximum. Win32 has no counterpart.
func (p *Pool) CallPriority(ctx context.Context, level priority.Level, fn func() error) error {
	return p.call(ctx, "Pool.CallPriority", level, fn)
}

func (p *Pool) call(ctx context.Context, name string, level priority.Level, fn func() error) error {
	q, err := future.CheckCall(ctx, p.core(), level, fn)
	if err != nil {
		return errs.In(name, err)
	}
	return future.Call(ctx, name, q, future.Function{Fn: fn, Code: sched.Code(fn)})
}
