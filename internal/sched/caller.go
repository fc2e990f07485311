package sched

import (
	"cmp"
	"fmt"

	"github.com/threadpool/threadpool/internal/gls"
)

// This file lets a blocking wait ask which worker and callbacks its caller is in, and tell that worker when it blocks.
// A nil Worker stands for a caller that is no worker.

var byGoroutine gls.Table[Worker]

// Current returns the worker, of any pool, that the calling goroutine is, or nil.
func Current() *Worker { return byGoroutine.Get() }

// Caller returns Current, unless that is no worker of p's root and the root's Idler finds its worker on the caller's thread.
func Caller(p *Pool) *Worker {
	w := Current()
	if caller := p.root.idler.Caller; caller != nil && w.Of(p) == nil {
		return cmp.Or(caller(), w)
	}
	return w
}

// Hosts yields the worker and then, if it is a guest, the workers that its goroutine already was, innermost first.
func (w *Worker) Hosts(yield func(*Worker) bool) {
	for w != nil && yield(w) {
		w = w.host
	}
}

// Of returns the first of the worker's Hosts that belongs to p's root, or nil.
func (w *Worker) Of(p *Pool) *Worker {
	for w != nil && w.root != p.root {
		w = w.host
	}
	return w
}

// Frames yields the frames of the worker's Hosts, innermost first.
func (w *Worker) Frames(yield func(*Frame) bool) {
	for ; w != nil; w = w.host {
		for f := w.top; f != nil; f = f.outer {
			if !yield(f) {
				return
			}
		}
	}
}

// RunsOn reports whether the worker is inside a callback of p, or of a pool that borrows from p. If so it holds p's
// permits.
func (w *Worker) RunsOn(p *Pool) bool {
	for ; w != nil; w = w.host {
		for f := w.top; f != nil; f = f.beyond {
			if f.RunsOn(p) {
				return true
			}
		}
	}
	return false
}

// Delays reports whether owner cannot finish before one of the callbacks that the worker is in has ended.
func (w *Worker) Delays(owner Owner) bool {
	for f := range w.Frames {
		if f.Delays(owner) {
			return true
		}
	}
	return false
}

// InCallback reports whether the worker is running a callback. Any goroutine may ask.
func (w *Worker) InCallback() bool { return w.shown.running.Load() > 0 }

// HasPermit reports whether the worker is in its loop over callbacks, perhaps in a hook between two.
func (w *Worker) HasPermit() bool { return w.phase == busy }

// MayRun reports whether the goroutine may run p's callbacks: it is a worker of p's root, and neither starting nor ending.
func (w *Worker) MayRun(p *Pool) bool {
	w = w.Of(p)
	return w != nil && (w.phase == busy || w.phase == searching)
}

// Rechecker is whoever looks for deadlocks among a root pool's workers.
type Rechecker interface {
	// Recheck asks for another search for deadlocks. It must take no lock.
	Recheck()
}

// Rechecker returns the Rechecker of p's root, or nil.
func (p *Pool) Rechecker() Rechecker {
	if r := p.root.rechecker.Load(); r != nil {
		return *r
	}
	return nil
}

// SetRechecker sets the Rechecker of p's root.
func (p *Pool) SetRechecker(r Rechecker) { p.root.rechecker.Store(&r) }

// Recheck asks for another search for deadlocks, since something other than a new wait may have completed one: a callback has
// been queued that the blocked workers cannot run, or fewer workers are left to run it.
func (p *Pool) Recheck() {
	if r := p.Rechecker(); r != nil {
		r.Recheck()
	}
}

// Block marks the worker and its hosts as blocked in wait, so that other workers may run in their stead. It returns a channel,
// or nil, that is closed when the worker should again try to run what it waits for.
func (w *Worker) Block(wait *fmt.Stringer) (retry <-chan struct{}) {
	for w := range w.Hosts {
		w.shown.blocked.Store(wait)
		w.deactivate(true)
		if blocking := w.blocking; blocking != nil {
			w.blocking = nil
			blocking()
		}
		if w.retry == nil {
			w.leaveTurnstile() // it has not asked to run anything since it last blocked
		} else {
			retry, w.retry = w.retry, nil
		}
	}
	return retry
}

// Unblock clears the mark that Block has set.
func (w *Worker) Unblock() {
	for w := range w.Hosts {
		w.shown.blocked.Store(nil)
	}
}

// EndWait takes the worker out of any turnstile, since it no longer waits for a chance to run a callback.
func (w *Worker) EndWait() {
	for w := range w.Hosts {
		w.retry = nil
		w.leaveTurnstile()
	}
}

func (w *Worker) deactivate(blocks bool) {
	if !w.isGuest || w.member.Entered() {
		w.member.Deactivate(blocks)
	}
}
