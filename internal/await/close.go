package await

import (
	"context"
	"errors"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sched"
)

// Shutdown closes p, and waits until it has closed or ctx ends.
func Shutdown(ctx context.Context, call string, p *sched.Pool) error {
	return shutdown(ctx, call, p, false)
}

// Terminate is like Shutdown, but also cancels the callbacks that have not started.
func Terminate(ctx context.Context, call string, p *sched.Pool) error {
	return shutdown(ctx, call, p, true)
}

func shutdown(ctx context.Context, call string, p *sched.Pool, terminate bool) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if err := p.Private("closed"); err != nil || p.Closed() && !terminate {
		return err
	}
	wait := Wait{Call: call, Pool: p, Target: closed{idle{p}}, Signal: p.Changed()}
	w := sched.Caller(p).Of(p)
	inside := w != nil && (w.Pool() == p || w.RunsOn(p))
	cut := p.Count(sched.Cut)
	deadline, _ := ctx.Deadline()
	if terminate {
		p.Terminate()
	} else if err := wait.Check(); err != nil && !inside {
		return err
	}
	p.Close(deadline)
	if inside {
		return nil
	}
	err := wait.Run(ctx)
	if err == nil && !terminate && p.Count(sched.Cut) != cut {
		return errs.CutShort(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		p.EndDrain()
	}
	if err != nil && ctx.Err() != nil {
		p.EndContext()
	}
	return err
}

type closed struct{ idle }

func (p closed) Done() bool                 { return p.Closed() }
func (p closed) Covers(f *sched.Frame) bool { return f.Pool().Within(p.Pool) }

// hold is something other than its own callbacks that a closing pool waits for.
type hold struct {
	pool   *sched.Pool
	target Target
}

// HoldOpen keeps a closing pool from draining, and tells the search for deadlocks that the pool waits for target. Call it
// from a listener of the pool's Open scope, and call unhold once the target is done.
func HoldOpen(p *sched.Pool, target Target) (unhold func()) {
	n := &list.Node[hold]{Value: hold{p, target}}
	p.Hold()
	registry.mu.Lock()
	defer registry.mu.Unlock()
	registry.holds.PushBack(n)
	p.Recheck()
	return func() {
		registry.mu.Lock()
		registry.holds.Remove(n)
		registry.mu.Unlock()
		p.Unhold()
	}
}

// holds yields the unfinished targets that keep p, or a pool below it, from draining.
func (p closed) holds(yield func(Target, *sched.Pool) bool) {
	registry.mu.AssertHeld()
	for n := registry.holds.Front(); n != nil; n = n.Next() {
		if h := n.Value; h.pool.Within(p.Pool) && !h.target.Done() && !yield(h.target, h.pool) {
			return
		}
	}
}
