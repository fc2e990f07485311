package task

import (
	"context"

	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
)

// callContext is the context that the functions of a Group or a Map share. It ends with the caller's and with the pool's.
type callContext struct {
	context.Context
	cancel context.CancelCauseFunc
	life   *scope.Scope // the pool's
	ending scope.Listener
}

// init derives the context from parent, and has the end of p's context cancel it.
func (c *callContext) init(parent context.Context, p *sched.Pool) {
	c.Context, c.cancel = context.WithCancelCause(parent)
	if p.Valid() == nil {
		c.life = p.Life()
	}
	if c.life != nil {
		c.ending.Value = func() { c.cancel(nil) }
	}
	if !c.life.Add(&c.ending) {
		c.cancel(nil)
	}
}

// end ends the context, and lets the pool forget it.
func (c *callContext) end(cause error) {
	c.life.Remove(&c.ending)
	c.cancel(cause)
}
