package task

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// For calls body(i) for each i from 0 to n-1, in parallel on env's pool, and waits: Parallel.For.
// Called on a worker of that pool it takes part, so it cannot hang for want of one.
//
// The first error, handled panic or Goexit, or the context's end, skips what has not started, and
// is returned once the rest has finished. If the pool discards the loop with some of it undone,
// For gives pool.ErrCanceled.
//
// Workers take runs of consecutive indices, which start at one and lengthen only while bodies
// prove quick. Bodies may block, but one that does holds up the rest of its run.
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
	l := &loop{ctx: ctx, body: body, n: n, cores: runtime.GOMAXPROCS(0)}
	l.set.Init(*e, name, l)
	l.set.Add(l)
	if err := l.set.Wait(ctx); err != nil {
		l.set.Stop()
		_ = l.set.Wait(ctx) // cancels the runner, which cannot have started
		return errs.In(name, err)
	}
	if err := l.failure.result(ctx); err != nil || l.left() == 0 {
		return err
	}
	return l.lost.result(ctx)
}

// loop is one call of For, and the job of each of its runners. Every runner queues one more as it
// starts, so the loop spreads as far as the pool has workers and Go has processors, and no further.
type loop struct {
	ctx      context.Context
	body     func(int) error
	n, cores int
	failure  failure // of a body
	lost     failure // of a runner to start, which matters only if no other does its part
	set      future.Set

	_    [xsync.CacheLine]byte
	next xsync.Int64 // the first index that nobody has taken
	_    [xsync.CacheLine]byte
}

const (
	// runTime is how long a run should last: long beside the cost of taking it, and short beside
	// what a higher priority or an idle core will wait.
	runTime = 20 * time.Microsecond
	// maxRun bounds how many slow bodies can end up together after many quick ones.
	maxRun = 8192
)

func (l *loop) left() int { return l.n - int(l.next.Load()) }

// take claims up to size indices, and fewer near the end, so that the runners finish together.
func (l *loop) take(size int) (from, to int) {
	for {
		from = int(l.next.Load())
		to = from + min(size, (l.n-from)/(2*l.cores)+1, l.n-from)
		if from == to || l.next.CompareAndSwap(int64(from), int64(to)) {
			return from, to
		}
	}
}

func (l *loop) Run(f *sched.Frame) {
	size, start := 1, time.Now()
	from, to := l.take(size)
	if l.left() > 0 && !l.set.Stopped() {
		l.set.AddSpare(l)
	}
	for last := time.Duration(0); from < to && l.run(from, to); from, to = l.take(size) {
		if l.left() > 0 && f.Outranked() && l.set.AddSpare(l) {
			return // it takes over, after the more urgent work
		}
		now := time.Since(start)
		if took := now - last; took < runTime {
			size = min(4*size, maxRun)
		} else if took > 4*runTime {
			size = max(int(int64(to-from)*int64(runTime)/int64(took)), 1)
		}
		last = now
	}
	l.set.Retract()
}

// run calls the bodies of one run, and reports whether the loop goes on.
func (l *loop) run(from, to int) bool {
	body, cancellable := l.body, l.ctx.Done() != nil
	for i := from; i < to; i++ {
		if l.set.Stopped() || cancellable && l.ctx.Err() != nil {
			return false
		}
		if err := body(i); err != nil {
			l.fail(err)
			return false
		}
	}
	return true
}

func (l *loop) fail(err error) {
	l.failure.record(l.ctx, err)
	l.set.Stop()
}

func (l *loop) PartFailed(err error) {
	if _, panicked := errors.AsType[*errs.PanicError](err); panicked || errors.Is(err, errs.ErrGoexit) {
		l.fail(err)
	} else {
		l.lost.record(l.ctx, err)
	}
}
