package sched

import (
	"fmt"
	"time"

	"github.com/threadpool/threadpool/internal/gls"
	"github.com/threadpool/threadpool/internal/roster"
	"github.com/threadpool/threadpool/internal/xsync"
)

// This is what a blocking wait needs to know of its caller.

var byGoroutine gls.Table[Worker]

// Current returns the worker, of any pool, that the calling goroutine is, or nil.
func Current() *Worker { return byGoroutine.Get() }

// Caller is Current, for a call that concerns p.
func (p *Pool) Caller() *Worker {
	w := Current()
	if caller := p.root.idler.Caller; w == nil && caller != nil {
		return caller()
	}
	return w
}

// Frames yields the worker's frames, innermost first. A nil worker has none.
func (w *Worker) Frames(yield func(*Frame) bool) {
	for f := w.innermost(); f != nil && yield(f); {
		f = f.outer
	}
}

// RunsOn reports whether the worker is inside a callback of p, or of a pool that borrows from p. If so it holds
// p's permits.
func (w *Worker) RunsOn(p *Pool) bool {
	for f := w.top; f != nil; f = f.outer {
		if f.RunsOn(p) {
			return true
		}
	}
	return false
}

// HasPermit reports whether the worker is in its loop over callbacks, perhaps in a hook between two.
func (w *Worker) HasPermit() bool { return w.phase == busy }

// Blocked is a wait that a worker is blocked in.
type Blocked struct {
	Wait fmt.Stringer
	// Signal is notified when a maximum has been lowered, which can make a deadlock of the wait.
	Signal *xsync.Signal
}

// Block precedes the worker's blocking. It returns a channel, or nil, that is closed when a limited pool which the
// worker could not help may have a permit again.
func (w *Worker) Block(b *Blocked) (permitFreed <-chan struct{}) {
	w.seen.Shown.blocked.Store(b)
	w.member.Deactivate()
	permitFreed, w.permitFreed = w.permitFreed, nil
	return permitFreed
}

// Unblock follows it.
func (w *Worker) Unblock() { w.seen.Shown.blocked.Store(nil) }

// wakeBlocked follows the lowering of p's maximum, and the return of a permit that exceeded it.
func (p *Pool) wakeBlocked() {
	if !p.queues.Permits.Full() {
		return
	}
	p.root.roster.Each(func(m *roster.Member[shown], _ int64, _ time.Duration) {
		if b := m.Shown.blocked.Load(); b != nil {
			b.Signal.Notify()
		}
	})
}
