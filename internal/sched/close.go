package sched

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// A pool closes in steps, and never goes back:
//
//  1. The gate shuts, so submissions are refused. Timers and waits are disarmed, and I/O is aborted.
//  2. What was accepted runs. Workers are woken and started as ever.
//  3. The pool is found idle: it has drained, and its workers are sent away.
//  4. The last worker has ended: it is closed, and its context ends.
//
// A limited pool sees its parent's gate as its own, and the parent is not idle until it is, so closing
// a pool needs no list of those that borrow from it.

// Shutdown closes the pool, and waits for that until ctx ends.
func (p *Pool) Shutdown(ctx context.Context) error {
	switch {
	case ctx == nil:
		return errs.ErrNilContext
	case p.root == nil:
		return errZeroPool
	case p.isDefault():
		return errs.Invalid("the default pool cannot be closed")
	case p.closed.Load():
		return nil
	}
	wait := Wait{Call: "Pool.Close", Pool: p, Target: (*untilClosed)(p), Signal: &p.queues.Changed}
	w := p.Caller()
	own := w != nil && w.root == p.root && (p.parent == nil || w.runsOn(p))
	if !own {
		if err := wait.Check(); err != nil {
			return err
		}
	}
	p.queues.Close(p.disarm)
	if own {
		return nil
	}
	err := wait.Run(ctx)
	if err != nil && ctx.Err() != nil {
		p.life.End()
	}
	return err
}

func (p *Pool) disarm() {
	if p.room != nil {
		close(p.room.closed)
	}
	p.open.End()
}

func (o *queuesOwner) Drained() {
	if p := (*Pool)(o); p.parent != nil {
		p.finishClosing()
	} else {
		p.root.workers.Stop()
		p.root.notify() // an Idler may be asleep in its own way
	}
}

// Stopped is part of workers.Host.
func (r *root) Stopped() { r.pool.finishClosing() }

func (p *Pool) finishClosing() {
	p.life.End()
	p.closed.Store(true)
	p.queues.Changed.Notify()
}

// Closing reports whether p, or a pool above it, has begun to close.
func (p *Pool) Closing() bool { return p.queues.Closing() }

// Open returns a scope that ends as the pool begins to close. Listen first and then check Closing.
func (p *Pool) Open() *scope.Scope {
	if p.isDefault() {
		return nil
	}
	return &p.open
}

// Wait blocks until nothing is queued or running.
func (p *Pool) Wait(ctx context.Context) error {
	if p.root == nil {
		return errZeroPool
	}
	wait := Wait{Call: "Pool.Wait", Pool: p, Target: (*untilIdle)(p), Signal: &p.queues.Changed}
	return wait.Run(ctx)
}

// untilIdle and untilClosed are a Pool as the target of a wait.
type (
	untilIdle   Pool
	untilClosed Pool
)

func (t *untilIdle) Done() bool  { return t.queues.Idle() }
func (t *untilIdle) Needs() Need { return Need{Queued: !t.queues.Empty(), Running: true} }

// Covers includes a hook that runs between two callbacks, under the worker's permit.
func (t *untilIdle) Covers(f *Frame) bool {
	return f.runsOn((*Pool)(t)) || f.pool == (*Pool)(t) && f.worker.phase == busy
}

func (t *untilClosed) Done() bool           { return t.closed.Load() }
func (t *untilClosed) Covers(f *Frame) bool { return f.pool.within((*Pool)(t)) }
func (t *untilClosed) Needs() Need          { return (*untilIdle)(t).Needs() }

// Context returns the context that ends when the pool has closed, or a Shutdown of it has given up. It
// carries the workers' profiler labels.
func (p *Pool) Context() context.Context {
	switch {
	case p.root == nil:
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(errZeroPool)
		return ctx
	case p.isDefault():
		return context.Background()
	}
	return p.scope()
}

func (p *Pool) scope() *scope.Scope {
	if p == nil || p.isDefault() {
		return nil
	}
	return p.life.scope(p.parent, p.root)
}

// Lifetime is a context that is made only when somebody asks for it.
type Lifetime struct {
	made  xsync.Pointer[scope.Scope]
	ended xsync.Bool
}

// scope returns the context, which also ends with that of the pool above, if there is one.
func (l *Lifetime) scope(above *Pool, r *root) *scope.Scope {
	if l.made.Load() == nil {
		s := new(scope.Scope)
		s.Init(r.labels, above.scope())
		l.made.CompareAndSwap(nil, s)
	}
	s := l.made.Load()
	if l.ended.Load() {
		s.End()
	}
	return s
}

// End ends the context.
func (l *Lifetime) End() {
	l.ended.Store(true)
	if s := l.made.Load(); s != nil {
		s.End()
	}
}
