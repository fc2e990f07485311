package task

import (
	"context"
	"errors"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// For calls body(i) for each i from 0 to n-1, in parallel on env's pool, and waits: Parallel.For.
// Called on a worker of that pool, or of any that shares those workers, it takes part, so it cannot
// hang for want of one.
//
// The first error, handled panic or Goexit, or the context's end, skips what has not started, and
// is returned once the rest has finished. If the pool discards the loop with some of it undone,
// For gives pool.ErrCanceled.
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
	l.set.Add(l)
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
	// runTime is how long a run should last: long beside the cost of taking it, and short beside
	// what a higher priority or an idle core will wait.
	runTime = 20 * time.Microsecond
	maxRun  = 8192
	// runsInATurn is how many runs a runner takes before others may have its worker. Its own spare may be
	// ahead of them, so their turn can be two away.
	runsInATurn = 32
)

func (l *loop) Run(f *sched.Frame) {
	l.spare.Store(false)
	r, size, start, last := new(run), 1, time.Now(), time.Duration(0)
	for runs := 1; l.indices.take(r, size); runs++ {
		if runs == 1 && l.indices.left() {
			l.queueSpare()
		}
		bodies, ok := l.run(r)
		if !ok {
			break
		}
		if f.Checkpoint(runs >= runsInATurn, 1) && l.indices.left() && l.queueSpare() {
			return
		}
		now := time.Since(start)
		if took := now - last; took < runTime {
			size = min(4*size, maxRun)
		} else if took > 4*runTime {
			size = max(int(int64(bodies)*int64(runTime)/int64(took)), 1)
		}
		last = now
	}
	l.set.Retract()
}

// queueSpare reports whether a spare runner is queued.
func (l *loop) queueSpare() bool {
	return !l.set.Stopped() && (!l.spare.CompareAndSwap(false, true) || l.set.AddSpare(l))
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
	l.failure.record(l.ctx, err)
	l.set.Stop()
}

func (l *loop) PartFailed(err error) {
	if _, panicked := errors.AsType[*errs.PanicError](err); panicked || errors.Is(err, errs.ErrGoexit) {
		l.fail(err)
	} else {
		l.spare.Store(false)
		l.lost.record(l.ctx, err)
	}
}
