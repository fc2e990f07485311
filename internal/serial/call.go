package serial

import (
	"context"
	"runtime"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/priority"
)

const callName = "serialpool.Call"

// call is a function whose caller waits for it.
type call struct {
	fn  func() error
	err error // what fn returned
}

func (c *call) Run(f *sched.Frame) {
	f.BypassHandler()
	c.err = c.fn()
}

// result acts in the caller as fn did on the thread.
func result(returned, abrupt error) error {
	if pe, ok := abrupt.(*errs.PanicError); ok { //nolint:errorlint // never wrapped
		panic(pe)
	}
	if abrupt != nil {
		runtime.Goexit()
	}
	return returned
}

type queuedCall struct {
	future.Task
	call
	ctx context.Context
}

// Run checks the context itself, since the caller may not have woken to cancel yet.
func (c *queuedCall) Run(f *sched.Frame) {
	if c.err = c.ctx.Err(); c.err != nil {
		f.CountAsCanceled()
		return
	}
	c.call.Run(f)
}

func (c *queuedCall) End(error) { c.ctx, c.fn = nil, nil }

type inlineCall struct {
	sched.Unrelated
	call
	abrupt error
}

func (c *inlineCall) Finish(err error) { c.abrupt = err }

// Call runs fn on the pool's thread. It returns fn's error, and separately the reason why fn did not run.
func (p *Pool) Call(ctx context.Context, level priority.Level, fn func() error) (returned, refused error) {
	if fn == nil {
		return nil, errs.ErrNilCallback
	}
	env := cleanup.Env{Given: p.Core(), Level: level}
	q, err := env.Queue()
	if err != nil {
		return nil, err
	}
	if err := errs.OfContext(ctx); err != nil {
		return nil, err
	}
	if p.box.post(q, fn) {
		return result(p.box.collect(p.core)), nil
	}
	if w := p.caller(); w != nil {
		c := &inlineCall{call: call{fn: fn}}
		w.RunUnqueued(q, c, c)
		return result(c.err, c.abrupt), nil
	}
	c := &queuedCall{call: call{fn: fn}, ctx: ctx}
	if err := future.Submit(&env, c, ""); err != nil {
		return nil, err
	}
	if err := c.Wait(ctx, callName, await.RefuseIfQueued); err != nil {
		if c.Cancel() {
			return nil, err
		}
		_ = c.Wait(context.Background(), callName, await.RefuseIfQueued) // it has started
	}
	if err := c.Err(); err == errs.ErrCanceled { //nolint:errorlint // a panic's value may wrap it
		return nil, err
	}
	return result(c.err, c.Err()), nil
}
