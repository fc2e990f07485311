// Package serial adds three things to a pool of one pinned worker: quick synchronous calls, an event loop, and running
// the queue from a modal loop. It supplies the pool's sched.Idler.
package serial

import (
	"context"
	"slices"
	"time"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// Pool is a serial pool.
type Pool struct {
	core     *sched.Pool
	threadID uint64
	worker   xsync.Pointer[sched.Worker] // nil once it has ended, when the OS may reuse the thread's id
	box      *mailbox
	loop     *eventLoop // nil without one
}

// New returns a pool whose worker has started.
func New(cfg *config.Config) (*Pool, error) {
	p := &Pool{box: newMailbox()}
	cfg.Inits = slices.Insert(cfg.Inits, 0, func() error {
		p.threadID = osthread.ID()
		p.worker.Store(sched.Current())
		return nil
	})
	cfg.Exits = slices.Insert(cfg.Exits, 0, func() { p.worker.Store(nil) })
	idler := sched.Idler{Linger: p.box.attend}
	if cfg.Wait != nil {
		p.loop = &eventLoop{wait: cfg.Wait, wake: cfg.Wake}
		p.loop.armed.Store(true) // the first callback may come before the first wait
		idler = sched.Idler{Between: p.loop.visit, Idle: p.loop.idle, Wake: p.loop.wakeIfArmed}
	}
	idler.Caller = p.caller
	var err error
	p.core, err = sched.New(cfg, idler)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Core returns the pool as an ordinary one. For a zero Pool it returns a zero sched.Pool.
func (p *Pool) Core() *sched.Pool {
	if p.core == nil {
		return new(sched.Pool)
	}
	return p.core
}

// caller returns the worker if this is its thread. That includes a coroutine of iter.Pull.
func (p *Pool) caller() *sched.Worker {
	w := p.worker.Load()
	if w == nil || p.loop == nil && !w.InCallback() && !w.Pool().Closing() {
		return nil // none of the user's code is on the thread, so the system call is not needed
	}
	if p.threadID != osthread.ID() {
		return nil
	}
	return w
}

// Call runs fn on the pool's thread, as the public call name.
func (p *Pool) Call(ctx context.Context, name string, level priority.Level, fn future.Function) error {
	q, err := future.CheckCall(ctx, p.Core(), level, fn.Fn)
	if err != nil {
		return errs.In(name, err)
	}
	if p.core.Room() == nil && p.box.post(q, fn) {
		return future.Result(p.box.collect(name, p.core))
	}
	return future.Call(ctx, name, q, fn)
}

// ThreadID returns the OS's number for the pool's thread.
func (p *Pool) ThreadID() uint64 { return p.threadID }

// OnThread reports whether the caller is on the pool's thread.
func (p *Pool) OnThread() bool { return p.caller() != nil }

// RunPending runs, on the pool's thread, at most as many callbacks as are queued, and none but the first once d has passed.
func (p *Pool) RunPending(d time.Duration) (ran int, err error) {
	w, core := p.caller(), p.Core()
	switch {
	case core.Drained():
		return 0, errs.ErrClosed
	case w == nil:
		return 0, errs.Invalid("called from thread %d, not the pool's thread %d", osthread.ID(), p.threadID)
	}
	if p.loop != nil {
		p.loop.rearmBeforeCallback(w)
		defer p.loop.rearm(w, 0)
	}
	return w.RunQueued(d), nil
}
