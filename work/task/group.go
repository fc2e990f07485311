package task

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Group runs functions on a pool, and collects their first error: errgroup, with the pool's maximum for a limit.
// For errgroup's SetLimit(n), give it a Limited(n) pool with a queue limit of 0. Get one from [NewGroup]. It is safe
// for concurrent use, from its own functions too. Win32 has no counterpart.
type Group struct {
	parent  context.Context
	ctx     *callContext
	failure failure
	set     future.Set
}

// NewGroup returns an empty group. Call its Wait in the end, or the pool and ctx keep its context.
func NewGroup(ctx context.Context, env environ.CallbackEnviron) *Group {
	if ctx == nil {
		g := NewGroup(context.Background(), env) //nolint:contextcheck // there is none
		g.fail(errs.In("task.NewGroup", errs.ErrNilContext))
		return g
	}
	e := bind.Env(env)
	g := &Group{parent: ctx, ctx: newCallContext(ctx, e.Pool())}
	g.set.Init(*e, "Group.Go", (*groupOwner)(g))
	return g
}

// Context returns the context that the functions get, so that whoever produces them can stop too. It ends with
// NewGroup's, at the first error, when Wait returns, and when a running function's work.Instance.Context would.
func (g *Group) Context() context.Context { return g.ctx.Context }

// Go queues fn. At a queue limit it waits for room; or, where [Group.Wait] would, runs the oldest function that has
// not started, which may be fn. A refusal, a discard, a handled panic or a Goexit counts as fn's error.
//
// After the first error or the context's end, what has not started is skipped. So, unlike in errgroup, a defer in
// fn may never run.
func (g *Group) Go(fn func(context.Context) error) {
	if g.accepts("Group.Go", fn) {
		g.set.Add(g.parent, groupFunc(fn))
	}
}

// TryGo is [Group.Go] that never waits, and reports whether fn was queued. At a queue limit, or once the group has
// failed, it reports false and the group gains no error.
func (g *Group) TryGo(fn func(context.Context) error) bool {
	return g.accepts("Group.TryGo", fn) && g.set.TryAdd(groupFunc(fn))
}

func (g *Group) accepts(call string, fn groupFunc) bool {
	if fn == nil {
		g.fail(errs.In(call, errs.ErrNilCallback))
	}
	return !g.over()
}

func (g *Group) over() bool { return g.set.Stopped() || g.parent.Err() != nil }

func (g *Group) fail(err error) {
	g.failure.record(g.parent, g.ctx, err)
	g.set.Stop()
	g.ctx.cancel(err)
}

// Wait blocks until every function has finished or been skipped, and returns the first error, or else the context's.
// An error that only echoes the end of [Group.Context] gives way to one that does not.
//
// On a worker of the group's pool, or of any that shares those workers, it runs functions itself meanwhile, within
// each limited pool's bound, so it cannot hang for want of one. It gives pool.ErrDeadlock from one of those
// functions, or in a cycle in which no other wait could be refused.
func (g *Group) Wait() error {
	if err := g.set.Wait(g.parent, "Group.Wait"); err != nil {
		return errs.In("Group.Wait", err)
	}
	err := g.failure.result(g.parent)
	g.ctx.end(err)
	return err
}

// groupOwner is Group as the core sees it.
type groupOwner Group

func (g *groupOwner) PartFailed(_ sched.Job, err error) { (*Group)(g).fail(err) }

type groupFunc func(context.Context) error

func (fn groupFunc) Run(f *sched.Frame) {
	if g := (*Group)(future.OwnerOf(f).(*groupOwner)); !g.over() {
		g.ctx.enter(f)
		sched.Show(f, fn)
		if err := fn(g.ctx.Context); err != nil {
			f.Fail(err)
		}
	}
}
