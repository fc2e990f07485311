package task

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Group runs functions on a pool, and collects their first error: errgroup, with the pool's
// maximum for a limit. For a limit of its own, give it a Limited pool. Get one from
// [NewGroup]. It is safe for concurrent use, from its own functions too.
type Group struct {
	parent, ctx context.Context
	cancel      context.CancelCauseFunc
	failure     failure
	set         future.Set
}

// NewGroup returns an empty group. Its functions get a context derived from ctx, which ends at
// the first error or when Wait returns.
func NewGroup(ctx context.Context, env environ.CallbackEnviron) *Group {
	if ctx == nil {
		g := NewGroup(context.Background(), env) //nolint:contextcheck // there is none
		(*groupOwner)(g).PartFailed(errs.In("task.NewGroup", errs.ErrNilContext))
		return g
	}
	g := &Group{parent: ctx}
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	g.set.Init(*bind.Env(env), "Group.Go", (*groupOwner)(g))
	return g
}

// Go queues fn, and never blocks. A refusal, a discard, a handled panic or a Goexit counts as
// fn's error. After the first error or the context's end, what has not started is skipped.
func (g *Group) Go(fn func(context.Context) error) {
	switch {
	case fn == nil:
		(*groupOwner)(g).PartFailed(errs.In("Group.Go", errs.ErrNilCallback))
	case !g.over():
		g.set.Add(groupFunc(fn))
	}
}

func (g *Group) over() bool { return g.set.Stopped() || g.parent.Err() != nil }

// Wait blocks until every function has finished or been skipped, and returns the first error, or
// else the context's. On a worker of the group's pool, or of any that shares those workers, it runs
// functions itself meanwhile, within each limited pool's bound, so it cannot hang for want of one. It
// gives pool.ErrDeadlock from one of those functions, or in a cycle in which no other wait could be refused.
func (g *Group) Wait() error {
	if err := g.set.Wait(g.parent, "Group.Wait"); err != nil {
		return errs.In("Group.Wait", err)
	}
	err := g.failure.result(g.parent)
	g.cancel(err)
	return err
}

// groupOwner is Group as the core sees it.
type groupOwner Group

func (g *groupOwner) PartFailed(err error) {
	g.failure.record(g.parent, err)
	g.set.Stop()
	g.cancel(err)
}

type groupFunc func(context.Context) error

func (fn groupFunc) Run(f *sched.Frame) {
	if g := (*Group)(future.OwnerOf(f).(*groupOwner)); !g.over() {
		if err := fn(g.ctx); err != nil {
			f.Fail(err)
		}
	}
}
