package task

import (
	"cmp"
	"context"
	"errors"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/values"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Group runs functions on a pool and collects their first error, as errgroup does. Every function that it accepts runs,
// even after a failure, unless the group has [WithSkip] or its pool or cleanup group cancels it. They start in order, and
// each is one callback in the pool's Stats.
//
// Get one from [NewGroup]. It is safe for concurrent use, from its own functions too, and can be used again after Wait,
// though its context has then ended and its first error stays. Win32 has no counterpart.
type Group struct{ group group }

type groupFunc = func(context.Context) error

type group struct {
	options
	parent  context.Context
	labels  context.Context
	ctx     callContext
	refusal error // of every function
	failure failure
	batch   values.Batch[groupFunc]
}

// NewGroup returns an empty group: errgroup's WithContext. Call its Wait in the end, or the pool and ctx keep its context.
func NewGroup(ctx context.Context, env environ.CallbackEnviron, opts ...Option) *Group {
	public, e := new(Group), bind.Env(env)
	g := &public.group
	invalid := g.apply(opts)
	if ctx == nil {
		ctx, invalid = context.Background(), errs.ErrNilContext //nolint:contextcheck // there is none
	}
	g.parent = ctx
	g.ctx.init(ctx, e.Pool)
	g.refusal = cmp.Or(invalid, g.batch.Init(e, g, g.limit, g.limit))
	if g.refusal == nil {
		g.labels = e.Pool.LabelsWith(ctx)
	}
	if invalid != nil {
		g.fail(errs.In("task.NewGroup", invalid))
	}
	return public
}

// Context returns the context that the functions get, so that whoever produces them can stop too. It ends with NewGroup's,
// at the first error, when Wait returns, and when a running function's work.Instance.Context would.
func (g *Group) Context() context.Context { return g.group.ctx.Context }

// Go queues fn. A refusal, a discard, a handled panic or a Goexit counts as fn's error.
//
// At the group's limit or its pool's queue limit it waits for room, and does not watch the context unless the group has
// [WithSkip]. A callback that waits so lends its place to the group's next function, which may be fn, if no other worker
// can start that. Where it may not lend, or in a cycle of waits, it runs that function as part of itself. So the group's
// own functions can call Go at a limit, where errgroup's would deadlock.
func (g *Group) Go(fn func(context.Context) error) { g.group.add("Group.Go", fn, true) }

// TryGo is [Group.Go] that never waits, and reports whether fn was queued. Want of room is no error of the group's.
func (g *Group) TryGo(fn func(context.Context) error) bool {
	return g.group.add("Group.TryGo", fn, false)
}

// Wait blocks until every function has finished or been dropped, and returns the first error. One that only reports the
// end of [Group.Context] gives way to a later one that does not. Wait gives the error of NewGroup's context only if that
// kept a function from running.
//
// It takes part, as [For] does, so a function may run on the caller's goroutine, and its Goexit then ends that too.
//
// It gives pool.ErrDeadlock from one of the group's functions; or in a
// cycle in which no other wait could be refused, and then drops what has not started.
func (g *Group) Wait() error { return cmp.Or(g.group.wait(), g.group.failure.first()) }

// wait waits for the functions, and then ends their context. It returns an error only if it could not wait.
func (g *group) wait() (refused error) {
	defer func() { // even if a function has ended this goroutine
		if refused == nil {
			g.ctx.end(g.failure.first())
		}
	}()
	if g.refusal == nil {
		refused = g.batch.Wait(g.skipContext(), "Group.Wait", g.fail)
	}
	return errs.In("Group.Wait", refused)
}

// skipContext returns the context whose end drops functions.
func (g *group) skipContext() context.Context {
	if g.skip {
		return g.parent
	}
	return context.Background()
}

func (g *group) skipping() bool { return g.skip && (g.batch.Stopped() || g.parent.Err() != nil) }

// add queues fn for the public call, waiting for room if wait is set, and reports whether it has.
func (g *group) add(call string, fn groupFunc, wait bool) bool {
	var err error
	switch {
	case fn == nil:
		err = errs.ErrNilCallback
	case g.refusal != nil:
		err = g.refusal
	case g.skipping():
		err = values.ErrStopped
	case wait:
		err = g.batch.Add(g.skipContext(), call, fn)
	default:
		err = g.batch.TryAdd(fn)
	}
	if err != nil && !errors.Is(err, errs.ErrQueueFull) {
		g.Ended(fn, errs.In(call, err))
	}
	return err == nil
}

// fail records err and ends the functions' context. With WithSkip it drops those that have not started.
func (g *group) fail(err error) {
	g.failure.record(g.skipContext(), g.parent, g.ctx.Context, err)
	if g.skip && g.refusal == nil {
		g.batch.Stop()
	}
	g.ctx.cancel(err)
}

// Call runs fn, or skips it. It is part of values.Client.
func (g *group) Call(f *sched.Frame, fn groupFunc) {
	if g.skipping() {
		f.CountAsCanceled()
		g.Ended(fn, values.ErrStopped)
		return
	}
	f.SetLabels(g.labels)
	sched.Show(f, fn)
	if err := fn(g.ctx.Context); err != nil {
		g.fail(err)
	}
}

// Ended fails the group if a function could not run or did not return. One that is skipped gives the context's error, unless
// a failure came first. It is part of values.Client.
func (g *group) Ended(_ groupFunc, err error) {
	if err != nil && errors.Is(err, values.ErrStopped) {
		err = g.parent.Err()
	}
	if err != nil {
		g.fail(err)
	}
}

// Canceled ends the functions' context. It is part of values.Client.
func (g *group) Canceled() { g.ctx.cancel(nil) }
