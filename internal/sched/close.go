package sched

import (
	"context"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// A pool goes through these stages in order. A limited pool sees its parent's stage as its own, and the parent is not
// idle until it is, so closing a pool needs no list of those that borrow from it.
//
// Every submission checks the stage in the same atomic step that queues it, so the closer cannot miss one. For a root
// pool's ring that step is the compare-and-swap on the tail; for all else it is the lock.
const (
	open    uint32 = iota
	closing        // submissions are refused, timers and waits are disarmed, and what was accepted runs
	drained        // it was closing and idle at once, so nothing can be queued again, and its workers are sent away
	closed         // the last worker has ended
)

// Closing reports whether p, or a pool above it, has begun to close.
func (p *Pool) Closing() bool { return p.reached(closing) }

// Drained reports whether p, or a pool above it, has drained.
func (p *Pool) Drained() bool { return p.reached(drained) }

// Closed reports whether p itself has finished closing.
func (p *Pool) Closed() bool { return p.stage.Load() == closed }

func (p *Pool) reached(stage uint32) bool {
	for p != nil && p.stage.Load() < stage {
		p = p.parent
	}
	return p != nil
}

// Terminated reports whether p, or a pool above it, has been terminated.
func (p *Pool) Terminated() bool {
	for p != nil && !p.terminated.Load() {
		p = p.parent
	}
	return p != nil
}

// refusal returns the error with which a submission is refused, or nil.
func (p *Pool) refusal(flags Flags) error {
	p.root.mu.AssertHeld()
	switch {
	case !p.Closing():
		return nil
	case flags&Promised != 0 && p.Terminated():
		return errs.ErrCanceled
	case flags&Promised != 0 && !p.Drained():
		return nil
	}
	return errs.ErrClosed
}

// Close begins to close the pool. The deadline, which may be zero, bounds how long its accepted writes may take.
func (p *Pool) Close(deadline time.Time) {
	r := p.root
	r.mu.Lock()
	if !p.Closing() {
		p.drainDeadline.Store(deadline)
	}
	first := p.stage.CompareAndSwap(open, closing)
	if first {
		for q := range p.eachQueue {
			q.ring.Close()
		}
		p.addHolds(1)
		r.reveal()
	}
	r.unlockAfterReveal()
	if !first {
		return
	}
	defer p.Unhold()
	// One close at a time, or a limited pool could drain while its parent's close was calling its listeners.
	r.disarming.Lock()
	defer r.disarming.Unlock()
	p.open.End()
}

// Terminate closes the pool and cancels all that has not started, here and in the pools below. It ends the context last, since
// that frees workers, which would start what is still queued.
func (p *Pool) Terminate() {
	p.Hold()
	defer p.Unhold()
	p.terminated.Store(true)
	p.Close(time.Time{})
	p.discardTree()
	p.untilTerminated.End()
	p.EndDrain()
	p.EndContext()
}

// Hold keeps p, and the pools above it, from being idle until Unhold.
func (p *Pool) Hold() {
	p.root.mu.Lock()
	defer p.root.mu.Unlock()
	p.addHolds(1)
}

// Unhold ends a Hold.
func (p *Pool) Unhold() {
	p.root.mu.Lock()
	p.addHolds(-1)
	p.root.mu.Unlock()
	p.settleAll()
}

func (p *Pool) addHolds(n int32) {
	for ; p != nil; p = p.parent {
		p.holds += n
		xsync.Assert(p.holds >= 0, "each Unhold follows a Hold")
	}
}

// Changed returns the signal that is notified when the pool becomes idle or closed.
func (p *Pool) Changed() *xsync.Signal { return &p.changed }

// Idle reports whether, at some moment during the call, p and the pools below had no hold, and nothing queued or running.
func (p *Pool) Idle() bool {
	if p.permits.held() != 0 {
		return false
	}
	p.root.mu.Lock()
	defer p.root.mu.Unlock()
	return p.idle()
}

// idle reports whether the pool is idle. It needs the lock, but a root's rings and permits change without that. So it checks
// that nothing was pushed meanwhile: then the rings were still empty when the permits were seen to be free.
func (p *Pool) idle() bool {
	var pushed uint64
	for q := range p.eachQueue {
		pushed += q.ring.Tail()
		if !q.empty() || q.backlogs.Front() != nil {
			return false
		}
	}
	if p.holds != 0 || p.permits.held() != 0 {
		return false
	}
	for q := range p.eachQueue {
		pushed -= q.ring.Tail()
	}
	return pushed == 0
}

// settleAll settles p and each pool above it.
func (p *Pool) settleAll() {
	for ; p != nil; p = p.parent {
		p.settle()
	}
}

// settle wakes the pool's waiters if it is idle, and drains it if it is closing too. Whoever may have made it idle
// calls this: by freeing a permit, by cancelling, or by ending a hold.
func (p *Pool) settle() {
	if p.permits.held() != 0 || !p.changed.Armed() && p.stage.Load() != closing {
		return
	}
	p.root.mu.Lock()
	idle := p.idle()
	last := idle && p.stage.CompareAndSwap(closing, drained)
	p.root.mu.Unlock()
	switch {
	case last && p.parent != nil:
		p.finishClosing()
	case last:
		p.root.workers.Stop()
		p.root.notify() // an Idler may be asleep in its own way
	}
	if idle {
		p.changed.Notify()
	}
}

func (p *Pool) finishClosing() {
	p.life.End()
	p.stage.Store(closed)
	p.changed.Notify()
}

// Open returns a scope that ends as the pool begins to close; listen to it first, and then check Closing. Like Life,
// UntilTerminated and InTime, it returns nil for a pool that never closes.
func (p *Pool) Open() *scope.Scope {
	if p == nil || p.isDefault() {
		return nil
	}
	return &p.open
}

// Life returns a scope that ends when the pool has closed, or at EndContext.
func (p *Pool) Life() *scope.Scope { return p.scope(func(p *Pool) *scope.Lazy { return &p.life }) }

// UntilTerminated returns a scope that ends as the pool is terminated.
func (p *Pool) UntilTerminated() *scope.Scope {
	return p.scope(func(p *Pool) *scope.Lazy { return &p.untilTerminated })
}

// InTime returns a scope that lasts while accepted writes may still finish, and ends at EndDrain.
func (p *Pool) InTime() *scope.Scope { return p.scope(func(p *Pool) *scope.Lazy { return &p.inTime }) }

// scope returns one of the pool's scopes, which ends with the same one of its parent's.
func (p *Pool) scope(of func(*Pool) *scope.Lazy) *scope.Scope {
	if p == nil || p.isDefault() {
		return nil
	}
	return of(p).Get(p.labels, p.parent.scope(of))
}

// Context returns Life as a context, which carries the workers' profiler labels.
func (p *Pool) Context() context.Context {
	switch {
	case p.root == nil:
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(errZeroPool)
		return ctx
	case p.isDefault():
		return context.Background()
	}
	return p.Life()
}

// EndContext ends the pool's context early.
func (p *Pool) EndContext() { p.life.End() }

// EndDrain aborts the writes that a closing pool is waiting for.
func (p *Pool) EndDrain() { p.inTime.End() }

// DrainDeadline returns the deadline of the first close of p, or of a pool above it; or zero.
func (p *Pool) DrainDeadline() (deadline time.Time) {
	for ; p != nil && deadline.IsZero(); p = p.parent {
		deadline = p.drainDeadline.Load()
	}
	return deadline
}
