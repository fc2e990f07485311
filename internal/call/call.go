// Package call runs a function under a pool's limit and priority, and waits for it.
//
// On a pinned pool a worker runs it, and its panic or Goexit is repeated in the caller. On any other the caller
// runs it, as the pool's guest.
package call

import (
	"context"
	"runtime"
	"time"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/tree"
	"github.com/threadpool/threadpool/priority"
)

// Check returns the queue for a call, or why the call is refused.
func Check(ctx context.Context, p *sched.Pool, level priority.Level, fn func() error) (*sched.Queue, error) {
	if fn == nil {
		return nil, errs.ErrNilCallback
	}
	q, err := p.Queue(level)
	if err == nil {
		err = errs.OfContext(ctx)
	}
	return q, err
}

// Run follows Check, and is the public call name. It returns fn's error, or else why fn did not run.
func Run(ctx context.Context, name string, q *sched.Queue, fn func() error) error {
	p := tree.PoolOf(q)
	caller := sched.Caller(p)
	own := caller.Of(p)
	if own != nil && (own.RunsOn(p) || p.Parent() == nil && (own.MayHelp(p) || p.Serial())) {
		return runInline(own, q, fn)
	}
	if err := p.TakeRoom(); err != nil {
		return errs.In(name, err)
	}
	if !p.Pinned() && !own.MayHelp(p) {
		if ran, err := sched.TryGuest(caller, p, q, fn); ran {
			return err
		}
	}
	c := &queued{Relayed: Relayed{Fn: fn}, ctx: ctx, queue: q}
	if err := c.await(name, caller); err != nil {
		return errs.In(name, err)
	}
	if c.granted.Queue != nil {
		sched.RunGranted(caller, &c.granted)
	}
	return Result(c.Returned, c.Err())
}

func runInline(w *sched.Worker, q *sched.Queue, fn func() error) error {
	if !tree.PoolOf(q).Pinned() {
		return w.RunDirect(q, fn)
	}
	c := &inline{Relayed: Relayed{Fn: fn}}
	w.RunUnqueued(q, c, c)
	return Result(c.Returned, c.abrupt)
}

// Relayed is the job of a function whose outcome is its caller's, and not the panic handler's.
type Relayed struct {
	Fn       func() error
	Returned error
}

// Run calls the function.
func (c *Relayed) Run(f *sched.Frame) {
	f.BypassHandler()
	c.Returned = c.Fn()
}

// Result acts in the caller as the function did on the worker.
func Result(returned, abrupt error) error {
	if abrupt == nil {
		return returned
	}
	if pe, ok := abrupt.(*errs.PanicError); ok { //nolint:errorlint // never wrapped
		panic(pe)
	}
	runtime.Goexit()
	return nil
}

type inline struct {
	sched.Unrelated
	Relayed
	abrupt error
}

func (c *inline) Finish(err error) { c.abrupt = err }

// queued is a call that may have to wait. Its task is done once the function has run, or its turn has been granted.
type queued struct {
	future.Task
	Relayed
	ctx     context.Context
	queue   *sched.Queue
	granted sched.Claim
}

// await returns why the task was refused or cancelled. The call has taken room.
func (c *queued) await(name string, caller *sched.Worker) error {
	q, flags := c.queue, runq.HoldsRoom
	if !tree.PoolOf(q).Pinned() {
		flags |= runq.OnCaller
	}
	var helper await.Helper
	if future.Bind(q, c); caller.MayHelp(tree.PoolOf(q)) {
		if helper = c; c.hasTurn(caller, 0) && c.RunHeld(caller, flags) {
			return nil
		}
	}
	if err := c.Release("", flags); err != nil {
		return err
	}
	if err := c.Await(c.ctx, name, await.RefuseIfQueued, helper); err != nil {
		if c.Cancel() {
			return err
		}
		_ = c.Await(context.Background(), name, await.RefuseIfQueued, helper) // it has started
	}
	if err := c.Err(); err == errs.ErrCanceled { //nolint:errorlint // a panic's value may wrap it
		return err
	}
	return nil
}

// hasTurn reports whether a worker of a parent or a sibling may run its call: nothing but its own entries are queued
// at its priority or above, or else no other worker could start those.
func (c *queued) hasTurn(w *sched.Worker, own int64) bool {
	return c.queue.Len() <= own && c.queue.MayStart() || w.MustRun(tree.PoolOf(c.queue))
}

// Help is part of await.Helper.
func (c *queued) Help(w *sched.Worker) bool {
	if !w.CouldRun(tree.PoolOf(c.queue)) {
		return false
	}
	if c.hasTurn(w, 1) {
		return c.RunQueued(w)
	}
	time.AfterFunc(time.Millisecond, c.Wake) // a worker is on its way, unless other callbacks fill the pool first
	return false
}

// Run checks the context itself, since the caller may not have woken to cancel yet.
func (c *queued) Run(f *sched.Frame) {
	if c.Returned = c.ctx.Err(); c.Returned != nil {
		f.CountAsCanceled()
		return
	}
	c.Relayed.Run(f)
}

func (*queued) End(error) {}

func (c *queued) Grant(claim sched.Claim) {
	claim.Job, claim.Flags = (*granted)(c), claim.Flags|runq.Ownerless
	c.granted = claim
	c.Owner().Finish(nil)
}

// granted is the job of a call whose task is done already.
type granted queued

func (c *granted) Run(f *sched.Frame) { (*queued)(c).Run(f) }
