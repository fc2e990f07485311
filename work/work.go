// Package work has the things that produce callbacks: [Work], [Queue], [KeyedQueue], [Timer], [Wait], [IO] and [Op],
// together called objects, and the one-shot [Submit].
//
// An object is bound to an environment when it is made. It has one place in its pool's
// queue and goes to the back each time one of its callbacks starts, so objects of one
// priority take turns; a Queue or a KeyedQueue has a share of the workers' time instead.
// An object's callbacks can run in parallel. Objects are safe for concurrent use, and all
// wait, cancel and close as Work does.
package work

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Submit queues one call of cb: TrySubmitThreadpoolCallback. It never blocks and never
// runs cb itself. Only a cleanup group or the pool can wait for cb or cancel it.
func Submit(cb func(*Instance), env environ.CallbackEnviron) error {
	if cb == nil {
		return errs.In("work.Submit", errs.ErrNilCallback)
	}
	return errs.In("work.Submit", future.SubmitFunction(bind.Env(env), simple(cb)))
}

// simple is the callback of a Submit, as the core sees it.
type simple func(*Instance)

func (cb simple) Run(f *sched.Frame) { cb(instance(f, cb)) }

// Work is a callback that can be submitted any number of times: Win32's TP_WORK.
// Submitting it costs no memory, however many submissions are pending.
type Work struct {
	object object.Object
	cb     func(*Instance, *Work)
}

// New returns a Work, and runs nothing: CreateThreadpoolWork.
func New(cb func(*Instance, *Work), env environ.CallbackEnviron) (*Work, error) {
	if cb == nil {
		return nil, errs.In("work.New", errs.ErrNilCallback)
	}
	w := &Work{cb: cb}
	if err := w.object.Init(bind.Env(env), (*workBody)(w), nil); err != nil {
		return nil, errs.In("work.New", err)
	}
	return w, nil
}

// Submit queues one more call of the callback: SubmitThreadpoolWork. Submissions are never
// merged. It never blocks and ignores the pool's queue limit; it fails with pool.ErrClosed,
// or with pool.ErrQueueFull when 2^32-1 are pending.
func (w *Work) Submit() error { return errs.In("Work.Submit", w.object.Post(1)) }

// SubmitN is n calls of [Work.Submit] for the price of one, and accepts all or none. A negative n is
// pool.ErrInvalid. Win32 has no counterpart.
func (w *Work) SubmitN(n int) error {
	if n < 0 {
		return errs.In("Work.SubmitN", errs.Invalid("%d submissions", n))
	}
	return errs.In("Work.SubmitN", w.object.Post(uint64(n)))
}

// WaitForCallbacks blocks until none of this object's callbacks is queued or running, or
// until ctx ends: WaitForThreadpoolWorkCallbacks. After it returns nil their writes are
// visible. The object stays usable.
//
// With cancelPending it discards the queued ones, and any that are submitted before it
// returns, so it needs no free worker and always ends. It interrupts none that is running.
//
// It gives pool.ErrDeadlock, and cancels nothing, from the object's own callback (but see
// [Instance.Disassociate]), or if it would wait for callbacks queued behind the caller in a
// pool with a maximum of 1.
func (w *Work) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return w.object.Wait(ctx, "Work.WaitForCallbacks", cancelPending)
}

// Close refuses further submissions: CloseThreadpoolWork. It neither blocks nor cancels, so
// callbacks can start after it has returned. It may be called again, and from the callback.
// An object outside a cleanup group is collected without it.
func (w *Work) Close() error {
	w.object.Close()
	return nil
}

// workBody is Work as the core sees it.
type workBody Work

func (w *workBody) Run(f *sched.Frame) { w.cb(instance(f, w.cb), (*Work)(w)) }
func (w *workBody) Disarm()            {}
func (w *workBody) Dispose()           { w.cb = nil }
