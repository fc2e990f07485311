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
// its turn comes, it counts as cancelled there and its slot goes to the next waiter. The pool's
// queue limit applies only when there is no need to wait.
func (s *Semaphore) Submit(ctx context.Context, env environ.CallbackEnviron, cb func(*work.Instance, error)) error {
	const name = "throttle.Submit"
	if ctx == nil || cb == nil {
		return errs.In(name, errs.Invalid("nil context or callback"))
	}
	w := &waiter{sem: s, cb: cb, ctx: ctx}
	w.place.Grantee = w
	if err := future.Hold(bind.Env(env), w, name); err != nil {
		return errs.In(name, err)
	}
	ended := ctx.Err()
	if ended != nil || s.TryAcquire() {
		if !w.settle(ended) && ended == nil {
			s.Release()
		}
		return errs.In(name, w.Enqueue(name))
	}
	w.wait()
	return nil
}

// waiter is one Submit. Three things can end its wait: a slot, its context, and being cancelled
// by a cleanup group. The semaphore's list picks between the first two, and mu against the third.
type waiter struct {
	future.Task
	sem   *Semaphore
	place sema.Waiter
	ctx   context.Context
	cb    func(*work.Instance, error)

	mu        xsync.Mutex
	err       error       // for the callback
	hasSlot   bool        // End must free it
	granted   bool        // it has left the list through Grant, whose caller holds the lock
	ended     bool        // End has been called
	stopWatch func() bool // on the context
}

func (w *waiter) wait() {
	w.sem.slots.Enqueue(&w.place, true)
	stop := context.AfterFunc(w.ctx, func() {
		if w.sem.slots.Withdraw(&w.place) && w.settle(w.ctx.Err()) && !w.TryRelease() {
			w.Cancel()
		}
	})
	w.mu.Lock()
	w.stopWatch = stop
	ended := w.ended
	w.mu.Unlock()
	if ended {
		stop()
		w.sem.slots.Withdraw(&w.place)
	}
}

// settle records how the wait ended, and reports false if the waiter has been cancelled.
func (w *waiter) settle(err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ended {
		w.err, w.hasSlot = err, err == nil
	}
	return !w.ended
}

// Grant runs under the semaphore's lock. It turns the slot down if the context has ended first; and if the
// pool has closed, rather than take the slot and free it again.
func (w *waiter) Grant() bool {
	w.mu.Lock()
	w.err, w.granted = w.ctx.Err(), true
	queued := !w.ended && w.TryRelease()
	w.hasSlot = queued && w.err == nil
	taken := w.hasSlot
	w.mu.Unlock()
	if !queued {
		w.Cancel()
	}
	return taken
}

func (w *waiter) Run(f *sched.Frame) {
	sched.Show(f, w.cb)
	w.cb(sched.As[work.Instance](f.Instance()), w.err)
}

func (w *waiter) End(error) {
	w.mu.Lock()
	w.ended, w.cb = true, nil
	hasSlot, granted, stop := w.hasSlot, w.granted, w.stopWatch
	w.mu.Unlock()
	if stop != nil {
		stop()
		if !granted {
			w.sem.slots.Withdraw(&w.place)
		}
	}
	if hasSlot {
		w.sem.Release()
	}
}
