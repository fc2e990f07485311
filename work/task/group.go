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
	"github.com/threadpool/threadpool/internal/xsync"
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

// group is a Group as its batch sees it.
//
// A Wait that finds the batch idle, and no other call under way, gives the batch up for another group to use. So each call
// counts itself in users while it touches the batch, and whoever finds noBatch there takes another, under the lock. The group's
// functions need not count, since the batch is not idle while they run.
type group struct {
	options
	labels  context.Context
	ctx     callContext
	parent  context.Context
	refusal error // of every function
	failure failure
	env     cleanup.Env

	mu    xsync.Mutex
	users xsync.Int32
	batch *values.Batch[groupFunc]
}

// noBatch is added to a group's users while it has no batch.
const noBatch = -1 << 30

var unusedBatches unused[*values.Batch[groupFunc]]

// NewGroup returns an empty group: errgroup's WithContext. Call its Wait in the end, or the pool and ctx keep its context.
func NewGroup(ctx context.Context, env environ.CallbackEnviron, opts ...Option) *Group {
	public, e := new(Group), bind.Env(env)
	g := &public.group
	invalid := g.apply(opts)
	if ctx == nil {
		ctx, invalid = context.Background(), errs.ErrNilContext //nolint:contextcheck // there is none
	}
	g.parent, g.env = ctx, *e
	g.ctx.init(ctx, e.Pool)
	g.refusal = cmp.Or(invalid, g.takeBatch())
	if g.refusal == nil {
		g.labels = e.Pool.LabelsWith(ctx)
	}
	if invalid != nil {
		g.fail(errs.In("task.NewGroup", invalid))
	}
	return public
}

// sharesBatches reports whether the group's settings leave no mark on a batch.
func (g *group) sharesBatches() bool { return g.options == options{} && g.env.Group == nil }

// takeBatch gives the group an unused batch, or else a new one.
func (g *group) takeBatch() error {
	q, err := g.env.Queue()
	if err != nil {
		return err
	}
	if g.sharesBatches() {
		if b, ok := unusedBatches.get(q); ok {
			g.batch = b
			b.SetClient(g)
			return nil
		}
	}
	g.batch = new(values.Batch[groupFunc])
	return g.batch.Init(&g.env, g, g.limit, g.limit)
}

// enter counts a call among the users, and sees that the group has a batch unless it returns an error.
func (g *group) enter() (err error) {
	if g.users.Add(1) > 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.users.Load() < 0 {
		err = g.takeBatch()
		if err == nil {
			g.users.Add(-noBatch)
		}
	}
	return err
}

// giveUpBatch lets another group have the batch, if it is idle and the caller is its only user.
func (g *group) giveUpBatch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case !g.sharesBatches() || !g.users.CompareAndSwap(1, noBatch+1):
	case g.batch.Done():
		g.batch.SetClient(nil)
		unusedBatches.put(g.batch)
		g.batch = nil
	default:
		g.users.Add(-noBatch)
	}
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
	if g.refusal != nil {
		return nil
	}
	if g.enter() == nil { // otherwise the pool has closed since the last Wait, and nothing has been accepted
		refused = g.batch.Wait(g.skipContext(), "Group.Wait", g.fail)
		g.giveUpBatch()
	}
	g.users.Add(-1)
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
	default:
		err = g.enter()
		if err == nil && wait {
			err = g.batch.Add(g.skipContext(), call, fn)
		} else if err == nil {
			err = g.batch.TryAdd(fn)
		}
		g.users.Add(-1)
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
