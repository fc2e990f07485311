// Package task adds to a pool what .NET's task scheduler adds to its own: futures,
// continuations, fork-join with work stealing, groups and parallel loops. Win32 has no
// counterpart to any of it.
//
// Whatever happens to a task resolves its future: a result, an error, a handled panic, a
// runtime.Goexit, a cancellation or a refusal. A panic in a pool with no handler crashes the
// process, as any callback's does.
package task

import (
	"context"
	"errors"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Future is the outcome of a task, once it has one: .NET's Task<T>. It is safe for concurrent
// use, and gives every waiter the same answer.
type Future[T any] struct{ job job[T] }

// job is a Future as the core sees it.
type job[T any] struct {
	future.Task
	fn    func(*work.Instance) (T, error)
	value T
}

func (j *job[T]) Run(f *sched.Frame) {
	var err error
	j.value, err = j.fn(sched.As[work.Instance](f.Instance(sched.Code(j.fn))))
	if err != nil {
		f.Fail(err)
	}
}

func (j *job[T]) End(error) { j.fn = nil }

func frameOf(i *work.Instance, call string) *sched.Frame {
	return sched.As[sched.Instance](i).Frame(call)
}

// refused returns a future that is resolved with err.
func refused[T any](call string, err error) *Future[T] {
	f := new(Future[T])
	future.Refuse(&f.job, errs.In(call, err))
	return f
}

// Run queues fn like any other one-shot callback, and returns its future: Task.Run. It never
// blocks; if the submission is refused, that is the future's error.
func Run[T any](env environ.CallbackEnviron, fn func(*work.Instance) (T, error)) *Future[T] {
	if fn == nil {
		return refused[T]("task.Run", errs.ErrNilCallback)
	}
	f := &Future[T]{job[T]{fn: fn}}
	_ = future.Submit(bind.Env(env), &f.job, "task.Run") // a refusal resolves the future
	return f
}

// RunContext is [Run], but waits for room at a queue limit, as pool.SubmitContext does. If ctx ends before the task
// starts, the task is cancelled, and its future's error matches both ctx's and pool.ErrCanceled.
//
// The task's Instance.Context has ctx's values, and also ends with ctx. On a worker's own turn the task runs under ctx's profiler
// labels.
func RunContext[T any](ctx context.Context, env environ.CallbackEnviron, fn func(*work.Instance) (T, error)) *Future[T] {
	const name = "task.RunContext"
	e := bind.Env(env)
	q, err := e.Queue()
	switch {
	case ctx == nil:
		return refused[T](name, errs.ErrNilContext)
	case fn == nil:
		return refused[T](name, errs.ErrNilCallback)
	case err != nil:
		return refused[T](name, err)
	}
	if err := await.TakeRoom(ctx, name, q); err != nil {
		if errors.Is(err, ctx.Err()) {
			err = errs.CanceledBy(ctx)
		}
		return refused[T](name, err)
	}
	why := func() error { return errs.In(name, errs.CanceledBy(ctx)) }
	f, labels := new(Future[T]), e.Pool.LabelsWith(ctx)
	f.job.fn = func(i *work.Instance) (value T, err error) {
		frame := frameOf(i, name)
		if ctx.Err() != nil { // the worker has come between the context's end and the cancelling that follows
			frame.CountAsCanceled()
			return value, why()
		}
		frame.SetLabels(labels)
		sched.Show(frame, fn)
		return fn(i)
	}
	if future.Prepare(e, &f.job, name) != nil {
		e.Pool.Room().Free(1)
		return f
	}
	f.job.Under(ctx, why)
	_ = f.job.Dispatch(name, sched.UsesRoom) // a refusal resolves the future
	return f
}

// Then queues fn on env once f is resolved, however that was, and passes it f's outcome:
// ContinueWith. With a serial pool's environment it brings a result to that thread. It holds no
// goroutine meanwhile, and cancelling it leaves f alone.
//
// No queue limit refuses it, nor does a close that begins later. That close waits for it if f runs on the same
// workers; otherwise it gets pool.ErrClosed if the pool has drained by the time f is resolved.
func Then[T, U any](f *Future[T], env environ.CallbackEnviron, fn func(*work.Instance, T, error) (U, error)) *Future[U] {
	switch {
	case f == nil:
		return refused[U]("task.Then", errs.Invalid("nil future"))
	case fn == nil:
		return refused[U]("task.Then", errs.ErrNilCallback)
	}
	next := new(Future[U])
	next.job.fn = func(i *work.Instance) (U, error) {
		sched.Show(frameOf(i, "task.Then"), fn)
		return fn(i, f.job.value, f.job.Err())
	}
	if future.Prepare(bind.Env(env), &next.job, "task.Then") == nil {
		next.job.Follow(&f.job.Task)
	}
	return next
}

// Wait blocks until the future is resolved, and returns the task's value and error; or else a
// *pool.PanicError, pool.ErrGoexit, pool.ErrCanceled or the error that refused it. If ctx ends
// first it returns ctx's error, and the task goes on.
//
// It keeps its worker idle, so inside a callback prefer [Future.Join]. It runs the task itself only
// when nothing else ever could, and the task's pool has a maximum above 1. Any other wait that could
// never end gives pool.ErrDeadlock.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	return f.outcome("Future.Wait", f.job.Wait(ctx, "Future.Wait", await.JoinOrRefuse))
}

func (f *Future[T]) outcome(call string, waitErr error) (value T, err error) {
	if waitErr != nil {
		return value, errs.In(call, waitErr)
	}
	return f.job.value, f.job.Err()
}

// Done returns a channel that is closed once the future is resolved.
func (f *Future[T]) Done() <-chan struct{} { return f.job.DoneChan() }

// Cancel keeps the task from starting, and reports whether it was in time; the future then has
// pool.ErrCanceled. It does not interrupt a task that has started.
func (f *Future[T]) Cancel() bool { return f.job.Cancel() }
