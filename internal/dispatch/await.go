package dispatch

import (
	"context"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/stress"
)

// watch is how every wait blocks. A waiter arms it and then tests its condition;
// whoever makes the condition true does so and then notifies. All waiters share one
// channel, which notifying closes and discards, so an unwatched thing pays one word
// and one load.
type watch struct{ ch atomic.Pointer[chan struct{}] }

func (w *watch) armed() bool { return w.ch.Load() != nil }

// arm returns a channel that the next notify closes.
func (w *watch) arm() <-chan struct{} {
	for {
		if ch := w.ch.Load(); ch != nil {
			return *ch
		}
		if ch := make(chan struct{}); w.ch.CompareAndSwap(nil, &ch) {
			return ch
		}
	}
}

func (w *watch) notify() {
	if w.armed() {
		if ch := w.ch.Swap(nil); ch != nil {
			close(*ch)
		}
	}
}

// await blocks until done is true, or else until ctx ends.
func (w *watch) await(ctx context.Context, done func() bool) error {
	for !done() {
		woken := w.arm()
		stress.Yield()
		if done() {
			w.notify() // leaves it unarmed
			break
		}
		if ended := ctx.Done(); ended == nil {
			<-woken
		} else {
			select {
			case <-woken:
			case <-ended:
				if !done() {
					return ctx.Err()
				}
				return nil
			}
		}
	}
	return nil
}

// Wait blocks until nothing is queued or running.
func (p *Pool) Wait(ctx context.Context) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if p.atRest() {
		return nil
	}
	if w := p.caller(); w.runsOn(p) || w.blocks(p) && (p.parent == nil || p.backlog()) {
		return errs.ErrDeadlock
	}
	return p.rested.await(ctx, p.atRest)
}

// atRest reports whether, at some moment during the call, nothing was queued, running
// or being submitted. It reads the lines before and after it looks for workers, and
// trusts them only if they have not moved. Whoever moved them calls settle later.
func (p *Pool) atRest() bool {
	if p.state.load().busy() != 0 {
		return false
	}
	stress.Yield()
	before, alive := p.survey()
	if alive != 0 {
		return false
	}
	stress.Yield()
	if p.entered() || p.state.load().busy() != 0 {
		return false
	}
	after, _ := p.survey()
	return before == after
}

// survey returns a number that grows with every change to the lines, and how many of
// their entries are not tombstones.
func (p *Pool) survey() (version uint64, alive int64) {
	for l := range p.eachLine {
		version += l.killed.Load() + l.queue.Head() + l.swept.Load() + l.queue.Tail()
		alive += l.alive()
	}
	return version, alive
}

// entered reports whether anybody is in the gate of a line.
func (p *Pool) entered() bool {
	for l := range p.eachLine {
		if l.entering.Load() != 0 {
			return true
		}
	}
	return false
}

func (p *Pool) backlog() bool {
	_, alive := p.survey()
	return alive != 0
}

// settle follows whatever may have brought the pool to rest: the last permit coming
// back, a submitter leaving the gate, a cancellation.
func (p *Pool) settle() {
	if (p.rested.armed() || p.stage.Load() == draining) && p.atRest() {
		p.rested.notify()
		p.finishDraining()
	}
}
