package sched

import (
	"context"

	"github.com/threadpool/threadpool/internal/scope"
)

// This is what a running callback may ask of its frame.

// Worker returns the worker that is running the callback.
func (f *Frame) Worker() *Worker { return f.worker }

// Pool returns the pool that the callback was submitted to.
func (f *Frame) Pool() *Pool { return f.pool }

// Queue returns the queue that the callback belongs to.
func (f *Frame) Queue() *Queue { return f.claim.Queue }

// Inline reports whether the callback is part of another, or of a hook.
func (f *Frame) Inline() bool { return f.outer != nil }

// Fail makes err the outcome of the callback, unless it has failed already.
func (f *Frame) Fail(err error) {
	if f.err == nil {
		f.err, f.eventful = err, true
	}
}

// BypassHandler sends the callback's panic to its owner alone.
func (f *Frame) BypassHandler() { f.direct, f.eventful = true, true }

// CountAsCanceled is for a job that has decided not to call the user's function.
func (f *Frame) CountAsCanceled() {
	f.counter, f.observed = nil, false
	f.claim.CountCanceled()
}

// MayRunLong stops the callback from holding back others, and reports whether one could start beside it.
// As in Win32, only the first call checks.
func (f *Frame) MayRunLong() bool {
	repeated := f.long
	if f.long, f.eventful = true, true; !repeated {
		f.worker.longCallbacks++
	}
	free := repeated || !f.pool.Queues().Full()
	f.worker.deactivate()
	return free
}

// OnReturn defers fn to the end of the callback.
func (f *Frame) OnReturn(fn func()) {
	f.actions, f.eventful = append(f.actions, fn), true
}

// Lifetime returns that of the callback's owner, or nil.
func (f *Frame) Lifetime() *scope.Lazy {
	if f.owner == nil {
		return nil
	}
	return f.owner.Lifetime()
}

// Context returns a context that ends with the pool's, and with the owner's Lifetime if it has one.
func (f *Frame) Context() context.Context {
	if life := f.OwnLife(); life != nil {
		return life
	}
	return f.pool.Context()
}

// OwnLife returns the scope of Context if the owner has a Lifetime, and otherwise nil.
func (f *Frame) OwnLife() *scope.Scope {
	if l := f.Lifetime(); l != nil {
		return l.Get(f.pool.Labels(), f.pool.Life())
	}
	return nil
}
