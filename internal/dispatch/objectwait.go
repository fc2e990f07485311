package dispatch

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
)

// idle reports whether no callback is owed, queued, or running and still associated.
// It reads in the order in which a callback moves on, except that equal takes and
// posts, with the posts read last, show that nothing moved.
func (o *Object) idle() bool {
	if o.owed.Load() != 0 {
		return false
	}
	counts := o.counts.Load()
	return counts&runningMask == 0 && pending(o.posted.Load()>>1, counts) == 0
}

// Finished reports whether the object is idle, disassociated callbacks included.
func (o *Object) Finished() bool { return o.idle() && o.detached.Load() == 0 }

// settle follows whatever may have made the object idle.
func (o *Object) settle() {
	closed := o.stage.Load() == disarmed
	if !closed && !o.quiet.armed() || !o.idle() {
		return
	}
	if closed && o.detached.Load() == 0 && o.stage.CompareAndSwap(disarmed, released) {
		o.body.Release()
		o.member.ended()
	}
	o.quiet.notify()
}

// Wait blocks until the object is idle. If cancel is set it discards what is queued,
// and whatever is posted until it returns.
func (o *Object) Wait(ctx context.Context, cancel bool) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if o.idle() {
		return nil
	}
	if o.deadlocks(o.Pool().caller(), cancel, false) {
		return errs.ErrDeadlock
	}
	if cancel {
		o.startCancelling()
		defer o.stopCancelling()
	}
	return o.quiet.await(ctx, o.idle)
}

// deadlocks reports whether w would wait for itself.
func (o *Object) deadlocks(w *worker, cancel, forDetached bool) bool {
	if w.holdsUp(func(job Job, detached bool) bool { return job == o && (forDetached || !detached) }) {
		return true
	}
	if !w.blocks(o.Pool()) {
		return false
	}
	// If nobody else is running, a callback that counts as running lacks attached children.
	unfinished := !o.Pool().over() && (o.counts.Load()&runningMask != 0 || forDetached && o.detached.Load() != 0)
	return unfinished || !cancel && (o.Queued() || o.owed.Load() != 0)
}

func (o *Object) startCancelling() {
	o.mu.Lock()
	o.cancelling++
	o.mu.Unlock()
	o.discard()
	if op, ok := o.body.(operator); ok {
		op.AbortAll()
	}
}

func (o *Object) stopCancelling() {
	o.mu.Lock()
	o.cancelling--
	o.mu.Unlock()
}

// Close refuses further posts and disarms the object. What is queued still runs.
func (o *Object) Close() {
	o.member.release()
	o.close()
}

func (o *Object) close() {
	o.mu.Lock()
	o.stage.CompareAndSwap(0, closing)
	o.bar()
	o.mu.Unlock()
	o.body.Disarm()
	o.stage.CompareAndSwap(closing, disarmed)
	o.settle()
}
