package task

import (
	"cmp"
	"context"
	"errors"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/values"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// For calls body(i) for each i from 0 to n-1, in parallel on env's pool, and waits: Parallel.For. Win32 has no counterpart.
//
// The caller takes part: it runs bodies itself, and a Goexit in one of those ends it too. A worker of the pool, or of any that
// shares those workers, always does, within each limited pool's bound, so it cannot hang for want of one. Any other goroutine
// does while a worker could have started the same body, unless it or the pool is pinned, and gives way after about a millisecond
// if other callbacks are waiting. Between loops that follow each other closely a worker spins, for at most about 100 µs. Where
// such loops have proved quicker without workers the caller starts alone, and workers come once it has taken about a millisecond.
//
// The earliest error, handled panic or Goexit, or the context's end, skips what has not started. Running bodies are not
// interrupted, and it is returned once they have finished; but an error that only reports the context's end gives way to one
// that does not. If the pool or a cleanup group discards the loop with some of it undone, For gives pool.ErrCanceled. At a queue
// limit it waits for room, unless it is such a worker.
//
// Workers take runs of consecutive indices, which start at one and lengthen only while bodies prove quick. Bodies may
// block: what is left of a run is open to other workers. The pool counts a callback for each turn that a worker takes.
func For(ctx context.Context, env environ.CallbackEnviron, n int, body func(i int) error, opts ...Option) error {
	return runLoop("task.For", env, n, opts, loopCall{ctx: ctx, each: body})
}

// ForRange is [For] for bodies too small to call one by one. Each call of body(lo, hi) covers the indices from lo to hi-1.
// Those spans are not empty, do not overlap, and together cover 0 to n-1. They start short, and lengthen only while they
// prove quick, so bodies may block; but no other worker takes any of a span that has begun. Win32 has no counterpart.
func ForRange(ctx context.Context, env environ.CallbackEnviron, n int, body func(lo, hi int) error, opts ...Option) error {
	return runLoop("task.ForRange", env, n, opts, loopCall{ctx: ctx, span: body})
}

// loopCall is one call of For or ForRange.
type loopCall struct {
	options
	ctx, labels context.Context
	each        func(i int) error // one of these is nil
	span        func(lo, hi int) error
}

// loop runs such calls on one queue, until one fails.
type loop struct {
	loopCall
	failure failure
	indices values.Loop
}

var unusedLoops unused[*loop]

// RunQueue returns the queue that the loop is bound to.
func (l *loop) RunQueue() *sched.Queue { return l.indices.RunQueue() }

// loopFor returns a loop on e's queue: an unused one if that fits, or else a new one.
func loopFor(e *cleanup.Env) (*loop, error) {
	q, err := e.Queue()
	if err != nil {
		return nil, err
	}
	if l, ok := unusedLoops.get(q); ok && e.Group == nil {
		return l, nil
	}
	l := new(loop)
	return l, l.indices.Init(e, l)
}

// runLoop makes the public call name, and keeps its loop for another if that is as good as new.
func runLoop(name string, env environ.CallbackEnviron, n int, opts []Option, call loopCall) error {
	e := bind.Env(env)
	l, err := loopFor(e)
	if err != nil {
		return errs.In(name, err)
	}
	l.loopCall = call
	err = l.run(name, n, opts)
	if err == nil && e.Group == nil {
		l.loopCall = loopCall{}
		unusedLoops.put(l)
	}
	return err
}

func (l *loop) run(name string, n int, opts []Option) error {
	switch err := l.apply(opts); {
	case err != nil:
		return errs.In(name, err)
	case l.ctx == nil:
		return errs.In(name, errs.ErrNilContext)
	case l.each == nil && l.span == nil:
		return errs.In(name, errs.ErrNilCallback)
	case n < 0:
		return errs.In(name, errs.Invalid("a count of %d", n))
	case n == 0 || l.ctx.Err() != nil:
		return l.ctx.Err()
	}
	l.labels = l.indices.Pool().LabelsWith(l.ctx)
	r := values.Range{Count: n, Limit: l.limit, InSpans: l.span != nil}
	if r.InSpans {
		r.Code = sched.Code(l.span)
	} else {
		r.Code = sched.Code(l.each)
	}
	if err := l.indices.Run(l.ctx, name, r, l.fail); err != nil {
		return errs.In(name, err)
	}
	return cmp.Or(l.failure.first(), l.ctx.Err())
}

// fail records err, and skips the bodies that have not started.
func (l *loop) fail(err error) {
	l.failure.record(l.ctx, l.ctx, l.ctx, err)
	l.indices.Stop()
}

// Call runs the bodies of one turn. It is part of values.Client.
func (l *loop) Call(f *sched.Frame, _ struct{}) {
	f.SetLabels(l.labels)
	var err error
	if l.each != nil {
		err = l.indices.Each(l.ctx, f, l.each)
	} else {
		err = l.indices.EachSpan(l.ctx, f, l.span)
	}
	if err != nil {
		l.fail(err)
	}
}

// Ended fails the loop if a turn panicked, exited or was discarded. It is part of values.Client.
func (l *loop) Ended(_ struct{}, err error) {
	if err != nil && !errors.Is(err, values.ErrStopped) {
		l.fail(err)
	}
}

// Canceled does nothing, since a loop gives its bodies no context. It is part of values.Client.
func (*loop) Canceled() {}
