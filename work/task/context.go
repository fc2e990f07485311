package task

import (
	"context"

	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
)

// callContext is the context that the functions of a Group or a Map share. It ends with the caller's, and when the
// Instance.Context of any that is running would.
type callContext struct {
	context.Context
	cancel context.CancelCauseFunc
	life   *scope.Scope // the pool's
	ending scope.Listener
}

func newCallContext(parent context.Context, p *sched.Pool) *callContext {
	c := new(callContext)
	c.Context, c.cancel = context.WithCancelCause(parent)
	if p.Valid() == nil {
		c.life = p.Life()
	}
	c.listen(c.life, &c.ending)
	return c
}

func (c *callContext) listen(s *scope.Scope, l *scope.Listener) {
	if s == nil {
		return
	}
	if l.Value = func() { c.cancel(nil) }; !s.Add(l) {
		c.cancel(nil)
	}
}

// enter precedes a function that runs in f.
func (c *callContext) enter(f *sched.Frame) {
	if life := f.OwnLife(); life != nil {
		l := new(scope.Listener)
		c.listen(life, l)
		f.OnReturn(func() { life.Remove(l) })
	}
}

// end follows the last function.
func (c *callContext) end(cause error) {
	c.life.Remove(&c.ending)
	c.cancel(cause)
}
