// Package pool runs callbacks on a bounded set of workers, highest priority first.
//
// A submission is either refused with an error or accepted, and an accepted callback
// runs exactly once or is counted as cancelled, whatever races with it. A pool runs about
// GOMAXPROCS callbacks at once while they compute, and more, up to its maximum, as they
// block: a queued callback never waits behind blocked ones while the pool may grow. Every
// method is safe for concurrent use.
package pool

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/priority"
)

// Pool is a queue for each priority, and the workers that serve them: Win32's TP_POOL.
// Get one from [New], [Default] or [Pool.Limited]; the zero value gives [ErrInvalid].
//
// A pool with a minimum of 0 needs no Close: its workers retire, and it is collected.
type Pool struct {
	pool sched.Pool //nolint:unused // reached through sched.As
}

func (p *Pool) core() *sched.Pool { return sched.As[sched.Pool](p) }

// New returns a private pool, as CreateThreadpool does. Without options it has between
// 0 and 500 workers and no queue limit. Its minimum number of workers have started when
// New returns; if one cannot, New returns why and leaves none behind.
func New(opts ...Option) (*Pool, error) {
	cfg, err := config.Make(config.Config{}, opts)
	if err != nil {
		return nil, errs.In("pool.New", err)
	}
	p, err := sched.New(cfg, sched.Idler{})
	return sched.As[Pool](p), errs.In("pool.New", err)
}

// Default returns the process's shared pool, which Win32 uses for a NULL pool. It has
// up to 500 workers and keeps none idle. Since it is everybody's, resizing, cancelling
// or closing it gives [ErrInvalid].
//
// In testing/synctest use a pool made in the bubble, or an environment with none. This one's workers may have started
// outside it, and the runtime ends the process if they use the bubble's channels.
func Default() *Pool { return sched.As[Pool](sched.Default()) }

// Limited returns a pool that owns no workers, and borrows at most n of p's at a time.
// With n = 1 it runs its callbacks one by one, in order, though not on one thread. It
// costs about a kilobyte and needs no Close. Win32 has no counterpart.
//
// It only lowers a limit. An n above p's maximum is accepted, but that maximum still applies: on a pool with the
// default of 500, Limited(1000) runs 500 at once.
//
// It takes [WithName], [WithShare], [WithQueueLimit], [WithPanicHandler] and [WithObserver]; any other option is
// [ErrInvalid]. Without them it has p's name, handler and observer, and no queue limit.
//
// It has its own queue, priorities, Stats, Wait, CancelPending and Close, and can have limited pools of its own, 64 deep.
// At each priority it has a share of the workers' time, beside p's other callbacks, queues and limited pools; it is
// passed over while it is full. Its callbacks count towards p's maximum; p's Wait covers them, and closing p drains and
// closes it.
//
// Closing it from p's only worker gives [ErrDeadlock] if it has callbacks to run. Where those come from I/O that the
// close aborted, the close has begun all the same.
func (p *Pool) Limited(n int, opts ...Option) (*Pool, error) {
	child, err := p.core().Limited(n, func(parent *config.Own) (*config.Own, error) { return config.ForLimited(parent, opts) })
	return sched.As[Pool](child), errs.In("Pool.Limited", err)
}

// SetMinWorkers sets how many workers are kept when idle, and raises the maximum to n if
// it is lower: SetThreadpoolThreadMinimum. It starts the missing workers before it
// returns, and changes nothing if one fails. A pinned pool keeps at least one. On a
// limited pool it gives [ErrInvalid].
func (p *Pool) SetMinWorkers(n int) error {
	return errs.In("Pool.SetMinWorkers", p.core().SetMin(n))
}

// SetMaxWorkers sets how many callbacks may run at once, from 1 to 1,048,576, and lowers
// the minimum to n if it is higher: SetThreadpoolThreadMaximum. It applies to the next
// callback that starts, and interrupts none.
func (p *Pool) SetMaxWorkers(n int) error {
	return errs.In("Pool.SetMaxWorkers", p.core().SetMax(n))
}

// Submit queues fn at normal priority: TrySubmitThreadpoolCallback, without an instance.
// It never runs fn itself, never waits for a callback or for room, and never yields the
// processor; beside other submitters it may spin for some tens of microseconds. Functions of one priority
// start in the order of their submission. It fails with [ErrClosed], [ErrQueueFull], or
// [ErrInvalid] for a nil function.
func (p *Pool) Submit(fn func()) error {
	return errs.In("Pool.Submit", sched.SubmitFunc(p.core(), priority.Normal, fn))
}

// SubmitPriority is [Pool.Submit] at the given level, as after
// SetThreadpoolCallbackPriority.
func (p *Pool) SubmitPriority(level priority.Level, fn func()) error {
	return errs.In("Pool.SubmitPriority", sched.SubmitFunc(p.core(), level, fn))
}

// SubmitContext is [Pool.SubmitPriority], but waits for room at the queue limit. Those who wait are served by
// priority, and then in order. If ctx ends or the pool closes first, fn is not queued. Once it is queued, ctx has
// no effect on it. A callback that waits for a limited pool's room lends its place to that pool, if that has a callback ready, none
// running, and no worker to come. It gives [ErrDeadlock] if no worker could ever make room. Win32 has no counterpart.
func (p *Pool) SubmitContext(ctx context.Context, level priority.Level, fn func()) error {
	const name = "Pool.SubmitContext"
	if fn == nil {
		return errs.In(name, errs.ErrNilCallback)
	}
	return errs.In(name, await.Submit(ctx, name, p.core(), level, sched.Func(fn)))
}

// Wait blocks until nothing is queued or running, or until ctx ends. After it returns nil
// the callbacks' writes are visible. The pool stays open, so steady submissions can keep
// it waiting; armed timers, waits and unfinished I/O do not. From one of the pool's own
// callbacks it gives [ErrDeadlock]. Win32 can wait only on objects and cleanup groups.
func (p *Pool) Wait(ctx context.Context) error {
	const name = "Pool.Wait"
	return errs.In(name, await.Idle(ctx, name, p.core()))
}

// CancelPending discards what is queued, and returns how many callbacks that was. It
// needs no free worker and does not wait for running callbacks. It leaves I/O
// completions, attached children and the queues of limited pools. Win32 can cancel only
// objects and cleanup groups.
func (p *Pool) CancelPending() (int, error) {
	n, err := p.core().CancelPending()
	return n, errs.In("Pool.CancelPending", err)
}

// Close refuses new work, disarms the pool's timers and waits, aborts its reads, runs what
// was accepted, and waits for the workers to end. Unlike CloseThreadpool, then, it drains. Accepted
// writes go on for 10 seconds in all. Then the rest are aborted, and its error matches [ErrCanceled], as it does if a
// KeyedQueue's Retry is refused meanwhile and leaves values behind.
//
// It refuses the pool's own callbacks too, so call [Pool.Wait] first to let a tree of work finish. A continuation
// that was made before it still runs. From one of those callbacks it starts the close and returns nil. It may be
// called again; Wait, CancelPending and Stats keep working, and all else gives [ErrClosed].
func (p *Pool) Close() error {
	const name = "Pool.Close"
	return errs.In(name, await.Shutdown(context.Background(), name, p.core()))
}

// Shutdown is [Pool.Close], but if ctx ends first it ends the pool's [Pool.Context] and
// returns ctx's error. Queued callbacks go on starting after that, unless [Pool.Terminate] discards them.
// If ctx has a deadline, writes go on until that, in place of 10 seconds; a later close's deadline may
// shorten that time, and never lengthens it. Win32 has no counterpart.
func (p *Pool) Shutdown(ctx context.Context) error {
	const name = "Pool.Shutdown"
	return errs.In(name, await.Shutdown(ctx, name, p.core()))
}

// Terminate is a [Pool.Shutdown] that cancels, as CloseThreadpoolCleanupGroupMembers can for a group. It discards
// all that is queued, in limited pools too, aborts all I/O and discards its completions, and ends [Pool.Context] at
// once. Continuations that have not started, and tasks that are spawned later, get [ErrCanceled]. It interrupts no
// running callback, and waits for those until ctx ends.
func (p *Pool) Terminate(ctx context.Context) error {
	const name = "Pool.Terminate"
	return errs.In(name, await.Terminate(ctx, name, p.core()))
}

// Context returns a context that ends at [Pool.Terminate], when a [Pool.Shutdown] gives up waiting, or when the
// pool has closed: the sign for slow callbacks to stop. A limited pool's also ends with
// its parent's. It carries the workers' profiler label. Win32 has no counterpart.
func (p *Pool) Context() context.Context { return p.core().Context() }
