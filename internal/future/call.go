package future

import (
	"context"
	"runtime"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/priority"
)

// A call runs a function under a pool's limit and priority, and waits for it. On a pinned pool a worker runs it, and its
// panic or Goexit is repeated in the caller. On any other the caller runs it, once it has the permits.

// Function is the job of a call. Its outcome is its caller's, and not the panic handler's.
type Function struct {
	Fn       func() error
	Code     uintptr // of the user's function, which Fn may wrap
	Returned error
}

// Run calls the function.
func (c *Function) Run(f *sched.Frame) {
	f.BypassHandler()
	f.Show(c.Code)
	c.Returned = c.Fn()
}

// Result repeats in the caller how a Function ended on its worker: it returns, panics or calls runtime.Goexit.
func Result(returned, abrupt error) error {
	switch abrupt {
	case nil:
	case errs.ErrGoexit: //nolint:errorlint // a panic's value may wrap ErrGoexit
		runtime.Goexit()
	default:
		panic(abrupt)
	}
	return returned
}

// direct is the job of a call that its caller runs at once. It needs no allocation.
type direct func() error

func (fn direct) Run(f *sched.Frame) {
	sched.Show(f, fn)
	if err := fn(); err != nil {
		f.Fail(err)
	}
}

// CheckCall returns the queue for a call, or why the call is refused.
func CheckCall(ctx context.Context, p *sched.Pool, level priority.Level, fn func() error) (*sched.Queue, error) {
	if fn == nil {
		return nil, errs.ErrNilCallback
	}
	q, err := p.Queue(level)
	if err == nil {
		err = errs.OfContext(ctx)
	}
	return q, err
}

// Call runs fn under q, which comes from CheckCall, for the public call of that name. It returns the function's error, or
// else the reason why the function did not run.
func Call(ctx context.Context, name string, q *sched.Queue, fn Function) error {
	p := q.Pool()
	w := sched.Caller(p)
	own := w.Of(p)
	if own != nil && (own.RunsOn(p) || p.Parent() == nil && (own.MayRun(p) || p.Serial())) {
		_, err := runAtOnce(w, q, fn, 0)
		return err
	}
	if err := p.TakeRoom(); err != nil {
		return errs.In(name, err)
	}
	isWorker := own.MayRun(p)
	if isWorker {
		defer w.EndWait()
	}
	if isWorker && q.Len() == 0 && q.MayStart() || !isWorker && !p.Pinned() && q.Clear() {
		if ran, err := runAtOnce(w, q, fn, sched.UsesRoom); ran {
			return err
		}
	}
	c := &call{function: fn, name: name, ctx: ctx}
	if err := c.await(q, isWorker); err != nil {
		return errs.In(name, err)
	}
	if c.isGranted {
		_ = w.RunGranted(&c.granted, c) // a panic or a Goexit passes through
	}
	return Result(c.function.Returned, c.Err())
}

// runAtOnce runs a call without queueing it, if it can have the permits. A call that uses room is a new submission, and must
// not slip past a close: it takes the permits and then looks whether the pool is closing, and a closer does the reverse.
func runAtOnce(w *sched.Worker, q *sched.Queue, fn Function, flags sched.Flags) (ran bool, err error) {
	var relayed *Function
	job := sched.Job(direct(fn.Fn))
	if q.Pool().Pinned() {
		relayed = new(fn)
		job = relayed
	} else {
		flags |= sched.OnCaller
	}
	ran, err = w.RunHere(q, func(c *sched.Claim) bool {
		ok := flags&sched.UsesRoom == 0 || !q.Pool().Closing()
		if ok {
			c.SetJob(job, flags|sched.Unqueued)
		}
		return ok
	})
	if relayed != nil {
		err = Result(relayed.Returned, err)
	}
	return ran, err
}

// call is a call that has to queue. Its task is done once a worker has run the function, or has granted the caller the permits.
type call struct {
	Task
	function  Function
	name      string
	ctx       context.Context
	granted   sched.Claim
	isGranted bool
	metCall   bool // another call is ahead of it, in a pool below
}

// await queues the call, which has taken room, and waits until its task is done. It returns why it was refused or cancelled.
func (c *call) await(q *sched.Queue, isWorker bool) error {
	Bind(q, c)
	flags, wait := sched.UsesRoom, c.MemberWait(c.name, cleanup.Waiting)
	wait.Remedy, wait.Spins = await.RefuseIfQueued, q.Pool().Serial() && q.Pool().Serving()
	if !q.Pool().Pinned() {
		flags |= sched.OnCaller
	}
	if isWorker {
		flags |= sched.FromWorker
		wait.Helper = c
	}
	if err := c.Dispatch("", flags); err != nil {
		return err
	}
	if err := wait.Run(c.ctx); err != nil {
		if c.Cancel() {
			return err
		}
		_ = wait.Run(context.Background()) // it has started, and so is not refused
	}
	if err := c.Err(); err == errs.ErrCanceled { //nolint:errorlint // a panic's value may wrap it
		return err
	}
	return nil
}

// Help lets a worker of a parent or a sibling run its own call, if nothing else is queued at its priority or above, or if
// no other worker could start that. A pool of maximum 1 keeps its order even then, since the caller lends to what is ahead.
func (c *call) Help(w *sched.Worker) bool {
	q := c.entry.Queue()
	p := q.Pool()
	if !w.CouldRun(q) {
		return false
	}
	if q.Len() > 1 || !q.MayStart() {
		if !w.MustRun(p, nil) {
			return false
		}
		if p.Max() == 1 && !c.metCall && w.MayLend(p) && !p.CallIsNext() {
			await.Lend(c.name, w, q, c.takeAhead, nil)
			return true
		}
	}
	return c.runQueued(w)
}

func (c *call) takeAhead(claim *sched.Claim) (ok bool) {
	ok, c.metCall = c.pool().Take(claim)
	return ok
}

// Run calls the function unless the context has ended. It checks that itself, since the caller may not have woken to cancel yet.
func (c *call) Run(f *sched.Frame) {
	c.function.Returned = c.ctx.Err()
	if c.function.Returned != nil {
		f.CountAsCanceled()
		return
	}
	c.function.Run(f)
}

func (*call) End(error) {}

func (c *call) Grant(claim sched.Claim) {
	c.granted, c.isGranted = claim, true
	c.Finish(nil)
}
