package sched

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Target is what a wait waits for.
type Target interface {
	// Done reports whether the wait is over.
	Done() bool
	// Covers reports whether it cannot be over before the callback in f has ended.
	Covers(f *Frame) bool
	// Needs says which of its callbacks have yet to end.
	Needs() Need
}

// Need describes the unfinished callbacks that a target has on the wait's pool.
type Need struct {
	Queued  bool // some have yet to start
	Started bool // some have started. They are running, or else await their attached children.
}

// A Helper is a Target that lets its waiter get on with it.
type Helper interface {
	// Help does some of what the target needs, and reports whether it found any. The caller is the
	// worker w, or with a nil w no worker.
	Help(w *Worker) bool
}

// Wait is the one way to block until callbacks have done something.
//
// No wake-up is lost because whoever makes the target Done, or gives a Helper more to do, notifies
// Signal afterwards; and the waiter arms Signal and then looks again before it blocks.
type Wait struct {
	Pool      *Pool // where the target's callbacks run
	Target    Target
	Signal    *xsync.Signal
	Helper    Helper          // may be nil
	Interrupt <-chan struct{} // may be nil; ends the wait with no error
}

// Run blocks until the target is done. It gives up with ctx's error, or with ErrDeadlock if only the
// caller could end the wait.
func (wait Wait) Run(ctx context.Context) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if wait.Target.Done() {
		return nil
	}
	w := wait.Pool.Caller()
	for woken := (<-chan struct{})(nil); ; {
		switch {
		case wait.Helper != nil && wait.Helper.Help(w):
			woken = nil
		case woken == nil:
			woken = wait.Signal.Arm()
		case wait.deadlocks(w):
			return errs.ErrDeadlock
		default:
			if w != nil {
				w.member.Deactivate()
			}
			if ctx.Done() == nil && wait.Interrupt == nil {
				<-woken
			} else {
				select {
				case <-woken:
				case <-ctx.Done():
				case <-wait.Interrupt:
					return nil
				}
			}
			woken = nil
		}
		if wait.Target.Done() {
			return nil
		}
		if woken == nil && ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// Check returns the ErrDeadlock that Run would, for a call that has to know before it changes anything.
func (wait Wait) Check() error {
	if !wait.Target.Done() && wait.deadlocks(wait.Pool.Caller()) {
		return errs.ErrDeadlock
	}
	return nil
}

// deadlocks reports whether the worker, which may be nil, would wait for itself.
func (wait Wait) deadlocks(w *Worker) bool {
	if w == nil {
		return false
	}
	for f := w.top; f != nil; f = f.outer {
		if wait.Target.Covers(f) {
			return true
		}
	}
	if !w.blocks(wait.Pool) || wait.Helper != nil && w.runsOn(wait.Pool) {
		return false
	}
	// Once nobody else is running, a callback that has started and not ended lacks attached children.
	alone := !wait.Pool.exceeded()
	need := wait.Target.Needs()
	return need.Queued || need.Started && alone
}

// runsOn reports whether the worker is inside a callback of p, or of a pool that borrows from p. If so
// it holds p's permits.
func (w *Worker) runsOn(p *Pool) bool {
	for f := w.top; f != nil; f = f.outer {
		if f.runsOn(p) {
			return true
		}
	}
	return false
}

// blocks reports whether nothing queued on p can start until the worker moves on.
func (w *Worker) blocks(p *Pool) bool {
	if w.root != p.root {
		return false
	}
	for ; p != nil; p = p.parent {
		if p.queues.Permits.Max() == 1 && w.runsOn(p) {
			return true
		}
	}
	return w.root.cfg.Serial // even outside a callback: there is no other worker
}

// exceeded reports whether p, or a pool above it, runs more callbacks than its maximum.
func (p *Pool) exceeded() bool {
	return p != nil && (p.queues.Permits.Exceeded() || p.parent.exceeded())
}
