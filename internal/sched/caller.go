package sched

import (
	"cmp"

	"github.com/threadpool/threadpool/internal/gls"
	"github.com/threadpool/threadpool/internal/tree"
)

// This is what a blocking wait needs to know of its caller.

var byGoroutine gls.Table[Worker]

// Current returns the worker, of any pool, that the calling goroutine is, or nil.
func Current() *Worker { return byGoroutine.Get() }

// Caller is Current, for a call that concerns p.
func Caller(p *Pool) *Worker {
	w := Current()
	if caller := rootOf(p).idler.Caller; caller != nil && w.Of(p) == nil {
		return cmp.Or(caller(), w)
	}
	return w
}

// Hosts yields the worker, and then whichever others its goroutine is. The worker may be nil.
func (w *Worker) Hosts(yield func(*Worker) bool) {
	for w != nil && yield(w) {
		w = w.host
	}
}

// Of returns the first of the worker's Hosts that belongs to p's root, or nil.
func (w *Worker) Of(p *Pool) *Worker {
	for w != nil && &w.root.Root != p.Root() {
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

// RunsOn reports whether the worker is inside a callback of p, or of a pool that borrows from p. If so it holds
// p's permits.
func (w *Worker) RunsOn(p *Pool) bool {
	for w := range w.Hosts {
		for f := w.top; f != nil; f = f.beyond {
			if f.RunsOn(p) {
				return true
			}
		}
	}
	return false
}

// InCallback may be called from any goroutine.
func (w *Worker) InCallback() bool { return w.seen.Running.Load() > 0 }

// HasPermit reports whether the worker is in its loop over callbacks, perhaps in a hook between two.
func (w *Worker) HasPermit() bool { return w.phase == busy }

// Block precedes the worker's blocking. It returns a channel, or nil, that is closed when a limited pool which the
// worker could not help may have a permit again.
func (w *Worker) Block(b *tree.Blocked) (permitFreed <-chan struct{}) {
	for w := range w.Hosts {
		w.seen.Shown.Blocked.Store(b)
		w.deactivate()
		permitFreed, w.permitFreed = w.permitFreed, nil // the last host has it
	}
	return permitFreed
}

// Unblock follows it.
func (w *Worker) Unblock() {
	for w := range w.Hosts {
		w.seen.Shown.Blocked.Store(nil)
	}
}

func (w *Worker) deactivate() {
	if w.member != nil {
		w.member.Deactivate()
	}
}
