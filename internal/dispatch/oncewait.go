package dispatch

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
)

// alreadyClosed is never blocked on, so synctest bubbles can share it.
var alreadyClosed = func() chan struct{} {
	ch := make(chan struct{})
	close(ch)
	return ch
}()

// DoneChan returns a channel that is closed once the task is done.
func (o *Once) DoneChan() <-chan struct{} {
	if o.Done() {
		return alreadyClosed
	}
	ended := &o.more().ended
	ch := ended.arm()
	if o.Done() {
		ended.notify()
	}
	return ch
}

// Await blocks until t is done or ctx ends.
func Await(ctx context.Context, t Task) error {
	o := t.once()
	switch {
	case ctx == nil:
		return errs.ErrNilContext
	case o.Done():
		return nil
	case o.deadlocks(t, o.line.pool.caller(), false):
		return errs.ErrDeadlock
	}
	return o.await(ctx)
}

func (o *Once) await(ctx context.Context) error { return o.more().ended.await(ctx, o.Done) }

// deadlocks reports whether w would wait for itself.
func (o *Once) deadlocks(t Task, w *worker, cancel bool) bool {
	if w.isIn(t) {
		return true
	}
	if !w.blocks(o.line.pool) {
		return false
	}
	// Nobody else can be running it, so if it has started it lacks attached children.
	return o.state.Load() < claimed && !cancel || o.family() != nil && !o.Done()
}
