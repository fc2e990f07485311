package dispatch

import (
	"context"
	"runtime"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/priority"
)

// call is a function whose caller waits for it.
type call struct {
	fn  func() error
	err error // what fn returned
}

func (c *call) Run(*Frame) { c.err = c.fn() }

func (*call) direct() {}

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
	Once
	call
	ctx context.Context
}

// Run checks the context itself, since the caller may not have woken to cancel yet.
func (c *queuedCall) Run(f *Frame) {
	if c.err = c.ctx.Err(); c.err != nil {
		f.tally = &f.pool().canceled
		return
	}
	c.call.Run(f)
}

func (c *queuedCall) End(error) { c.ctx, c.fn = nil, nil }

type inlineCall struct {
	call
	abrupt error
}

func (c *inlineCall) finish(_ Job, out outcome) { c.abrupt = out.err }

// Call runs fn on a serial pool's thread. It returns fn's error, and separately the
// reason why fn did not run.
func (p *Pool) Call(ctx context.Context, level priority.Level, fn func() error) (returned, refused error) {
	if fn == nil {
		return nil, errs.ErrNilCallback
	}
	env := Env{Pool: p, Level: level}
	if err := env.Check(); err != nil {
		return nil, err
	}
	if err := ContextErr(ctx); err != nil {
		return nil, err
	}
	s := p.crew.serial
	if s.box.post(p, call{fn: fn}) {
		return result(s.box.collect()), nil
	}
	if p.loop != nil || p.state.load().busy() != 0 { // or else its thread runs no user code
		if w := s.caller(); w != nil {
			c, f := &inlineCall{call: call{fn: fn}}, w.push()
			f.line, f.finisher, f.tally = nil, c, &w.unqueued
			w.start(f, c)
			return result(c.err, c.abrupt), nil
		}
	}
	c := &queuedCall{call: call{fn: fn}, ctx: ctx}
	if err := env.SubmitTask(c); err != nil {
		return nil, err
	}
	if err := c.await(ctx); err != nil {
		if Cancel(c) {
			return nil, err
		}
		_ = c.await(context.Background())
	}
	if err := c.Err(); err == errs.ErrCanceled { //nolint:errorlint // a panic's value may wrap it
		return nil, err
	}
	return result(c.err, c.Err()), nil
}
