package throttle

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Submit waits for a slot without a goroutine, and never blocks. It then runs cb on env's pool:
// with a nil error and the slot, which is freed when cb ends; or, if ctx ends first, with ctx's
// error and no slot.
//
// If Submit returns an error, cb never runs. If the pool discards cb, or has closed by the time
// it gets a slot, it counts as cancelled there and its slot goes to the next waiter. The pool's
// queue limit applies only when there is no need to wait.
func (s *Semaphore) Submit(ctx context.Context, env environ.CallbackEnviron, cb func(*work.Instance, error)) error {
	const name = "throttle.Semaphore.Submit"
	switch {
	case ctx == nil:
		return errs.In(name, errs.ErrNilContext)
	case cb == nil:
		return errs.In(name, errs.ErrNilCallback)
	}
	w := &waiter{sem: s, cb: cb, ctx: ctx, err: ctx.Err()}
	w.hasSlot = w.err == nil && s.TryAcquire()
	mustWait := w.err == nil && !w.hasSlot
	if err := future.Prepare(bind.Env(env), w, name); err != nil {
		return errs.In(name, err)
	}
	if !mustWait {
		return errs.In(name, w.Enqueue(name))
	}
	w.wait()
	return nil
}

// waiter is one Submit. Three things can end its wait: a slot, its context, and being cancelled
// by a cleanup group. The semaphore's list picks between the first two, and mu against the third.
type waiter struct {
	future.Task
	sem     *Semaphore
	place   sema.Waiter
	ctx     context.Context
	granted xsync.Bool // it has left the list through Grant, whose caller may hold the semaphore's lock

	mu      xsync.Mutex
	cb      func(*work.Instance, error) // nil once End has been called
	err     error                       // for the callback
	hasSlot bool                        // End must free it
}

// wait joins the semaphore's list, and arranges to leave it when the context ends or the task is cancelled.
func (w *waiter) wait() {
	w.place.Grantee = w
	w.sem.slots.Enqueue(&w.place, true)
	stop := context.AfterFunc(w.ctx, func() {
		if w.sem.slots.Withdraw(&w.place) {
			w.Grant()
		}
	})
	w.OnEnd(func() {
		stop()
		if !w.granted.Load() {
			w.sem.slots.Withdraw(&w.place)
		}
	})
}

// Grant ends the wait, and queues the callback. It declines the slot if the context has ended first; and if the
// pool has closed, rather than take the slot and free it again.
func (w *waiter) Grant() bool {
	w.granted.Store(true)
	w.mu.Lock()
	w.err = w.ctx.Err()
	queued := w.cb != nil && w.TryDispatch()
	taken := queued && w.err == nil
	w.hasSlot = taken
	w.mu.Unlock()
	if !queued {
		w.Cancel()
	}
	return taken
}

func (w *waiter) Run(f *sched.Frame) {
	w.cb(sched.As[work.Instance](f.Instance(sched.Code(w.cb))), w.err)
}

func (w *waiter) End(error) {
	w.mu.Lock()
	w.cb = nil
	hasSlot := w.hasSlot
	w.mu.Unlock()
	if hasSlot {
		w.sem.Release()
	}
}
