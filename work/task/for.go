package task

import (
	"context"
	"errors"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/values"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// For calls body(i) for each i from 0 to n-1, in parallel on env's pool, and waits: Parallel.For.
// Called on a worker of that pool, or of any that shares those workers, it takes part, so it cannot
// hang for want of one.
//
// The first error, handled panic or Goexit, or the context's end, skips what has not started, and is returned once
// the rest has finished; but an error that only echoes the context's end gives way to one that does not. At a queue
// limit it waits for room, or helps, as [Group.Go] does. If the pool discards the loop with some of it undone, For
// gives pool.ErrCanceled.
//
// Workers take runs of consecutive indices, which start at one and lengthen only while bodies
// prove quick. Bodies may block: what is left of a run is open to other workers. A loop takes turns
// with other callbacks of its priority, unless it is part of a callback that called For.
func For(ctx context.Context, env environ.CallbackEnviron, n int, body func(i int) error) error {
	const name = "task.For"
	e := bind.Env(env)
	switch _, err := e.Queue(); {
	case err != nil:
		return errs.In(name, err)
	case ctx == nil || body == nil || n < 0:
		return errs.In(name, errs.Invalid("nil context or body, or a negative count (%d)", n))
	case n == 0 || ctx.Err() != nil:
		return ctx.Err()
	}
	l := &loop{ctx: ctx, body: body}
	l.indices.init(n)
	l.set.Init(*e, name, l)
	l.set.Add(ctx, l)
	if err := l.set.Wait(ctx, name); err != nil {
		return errs.In(name, err)
	}
	if err := l.failure.result(ctx); err != nil || !l.indices.left() {
		return err
	}
	return l.lost.result(ctx)
}

// loop is one call of For, and the job of each of its runners. While indices are left, one spare runner
// is queued. So the loop spreads as far as the pool admits workers, and a runner can end at any time.
type loop struct {
	ctx     context.Context
	body    func(int) error
	failure failure // of a body
	lost    failure // of a runner to start, which matters only if no other does its part
	set     future.Set
	spare   xsync.Bool // one is queued
	indices indices
}

const (
	maxRun = 8192
	// runsInATurn is how many runs a runner takes before others may have its worker. Its own spare may be
	// ahead of them, so their turn can be two away.
	runsInATurn = 32
)

func (l *loop) Run(f *sched.Frame) {
	l.spare.Store(false)
	sched.Show(f, l.body)
	var length values.RunLength
	var bodies int
	var ok bool
	r := new(run)
	for runs := 1; l.indices.take(r, length.Next(sched.Now(), bodies, maxRun)); runs++ {
		if runs == 1 && l.indices.left() {
			l.queueSpare(f)
		}
		if bodies, ok = l.run(r); !ok {
			break
		}
		if f.Pool().Terminated() {
			l.lost.record(l.ctx, l.ctx, errs.ErrCanceled)
			break
		}
		if f.Checkpoint(runs >= runsInATurn, 1) && l.indices.left() && l.queueSpare(f) {
			return
		}
	}
	l.set.Retract()
}

// queueSpare reports whether a spare runner is queued.
func (l *loop) queueSpare(f *sched.Frame) bool {
	return !l.set.Stopped() && (!l.spare.CompareAndSwap(false, true) || l.set.AddSpare(f, l))
}

// run calls the bodies of one run, and reports how many that was and whether the loop goes on.
func (l *loop) run(r *run) (bodies int, ok bool) {
	body, cancellable, end := l.body, l.ctx.Done() != nil, uint64(r.end)
	for i := uint64(r.first); i < end; i = r.next.Add(1) - 1 {
		if l.set.Stopped() || cancellable && l.ctx.Err() != nil {
			return bodies, false
		}
		if err := body(int(i)); err != nil {
			l.fail(err)
			return bodies, false
		}
		bodies++
	}
	return bodies, true
}

func (l *loop) fail(err error) {
	l.failure.record(l.ctx, l.ctx, err)
	l.set.Stop()
}

func (l *loop) PartFailed(_ sched.Job, err error) {
	if _, panicked := errors.AsType[*pool.PanicError](err); panicked || errors.Is(err, errs.ErrGoexit) {
		l.fail(err)
	} else {
		l.spare.Store(false)
		l.lost.record(l.ctx, l.ctx, err)
	}
}
