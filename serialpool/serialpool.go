// Package serialpool runs callbacks one at a time, highest priority first, on one OS thread
// that lasts as long as the pool: what OpenGL, COM, Tcl, ptrace and Linux namespaces ask for.
//
// In Win32 it is a private pool whose minimum and maximum are both 1.
package serialpool

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/serial"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// Pool has one pinned worker, with all the promises of [pool.WithPinnedThreads]. It is safe
// for concurrent use. Get one from [New], and Close it to end its thread.
type Pool struct{ pool serial.Pool }

func (p *Pool) core() *sched.Pool { return p.pool.Core() }
func (p *Pool) plain() *pool.Pool { return sched.As[pool.Pool](p.core()) }

// New starts the thread, runs its inits, and returns their error if they fail: CreateThreadpool, with a
// minimum and a maximum of 1. Worker bounds other than 1 give pool.ErrInvalid.
func New(opts ...pool.Option) (*Pool, error) {
	cfg, err := config.Make(config.Config{Serial: true}, opts)
	if err != nil {
		return nil, errs.In("serialpool.New", err)
	}
	p, err := serial.New(cfg)
	return sched.As[Pool](p), errs.In("serialpool.New", err)
}

// Submit queues fn at normal priority, as [pool.Pool.Submit] does: TrySubmitThreadpoolCallback.
func (p *Pool) Submit(fn func()) error {
	return errs.In("serialpool.Pool.Submit", sched.SubmitFunc(p.core(), priority.Normal, fn))
}

// SubmitHigh is [Pool.Submit] at TP_CALLBACK_PRIORITY_HIGH: fn goes ahead of all that is queued at normal and low
// priority. It does not interrupt the running callback.
func (p *Pool) SubmitHigh(fn func()) error {
	return errs.In("serialpool.Pool.SubmitHigh", sched.SubmitFunc(p.core(), priority.High, fn))
}

// SubmitPriority is [Pool.Submit] at the given level, as after SetThreadpoolCallbackPriority.
func (p *Pool) SubmitPriority(level priority.Level, fn func()) error {
	return errs.In("serialpool.Pool.SubmitPriority", sched.SubmitFunc(p.core(), level, fn))
}

// Environ returns an environment whose objects and tasks run on the thread, at the given
// level, as SetThreadpoolCallbackPool makes one. Its Pool is this one, and cannot be resized.
func (p *Pool) Environ(level priority.Level) environ.CallbackEnviron {
	return environ.CallbackEnviron{Pool: p.plain(), Priority: level}
}

// OnThread reports whether the caller is on the pool's thread. A goroutine that a callback
// starts is not. In Win32 one compares GetCurrentThreadId with a saved number.
func (p *Pool) OnThread() bool { return p.pool.OnThread() }

// ThreadID returns the OS's number for the thread, as GetCurrentThreadId or gettid would
// there. Outside Linux, Windows, macOS and FreeBSD it is a number of the runtime's.
func (p *Pool) ThreadID() uint64 { return p.pool.ThreadID() }

// Wait blocks until nothing is queued or running, as [pool.Pool.Wait] does.
func (p *Pool) Wait(ctx context.Context) error {
	const name = "serialpool.Pool.Wait"
	return errs.In(name, await.Idle(ctx, name, p.core()))
}

// CancelPending discards what is queued, as [pool.Pool.CancelPending] does. A discarded Call returns pool.ErrCanceled.
func (p *Pool) CancelPending() (int, error) {
	n, err := p.core().CancelPending()
	return n, errs.In("serialpool.Pool.CancelPending", err)
}

// Close runs what was accepted and ends the thread, as [pool.Pool.Close] does. It waits for the thread's exit hooks too.
func (p *Pool) Close() error {
	const name = "serialpool.Pool.Close"
	return errs.In(name, await.Shutdown(context.Background(), name, p.core()))
}

// Shutdown is [Pool.Close] that stops waiting when ctx ends, as [pool.Pool.Shutdown] does.
func (p *Pool) Shutdown(ctx context.Context) error {
	const name = "serialpool.Pool.Shutdown"
	return errs.In(name, await.Shutdown(ctx, name, p.core()))
}

// Terminate discards what is queued and closes the pool, as [pool.Pool.Terminate] does.
func (p *Pool) Terminate(ctx context.Context) error {
	const name = "serialpool.Pool.Terminate"
	return errs.In(name, await.Terminate(ctx, name, p.core()))
}

// Context returns the context that tells slow callbacks to stop, as [pool.Pool.Context] does.
func (p *Pool) Context() context.Context { return p.core().Context() }

// Snapshot says what is running and what is queued, as [pool.Pool.Snapshot] does.
func (p *Pool) Snapshot() pool.Snapshot { return p.plain().Snapshot() }

// Stats returns the pool's figures, as [pool.Pool.Stats] does.
func (p *Pool) Stats() pool.Stats { return p.plain().Stats() }
