package work

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/signal"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work/internal/bind"
	"github.com/threadpool/threadpool/work/waitable"
)

// WaitResult says why a [Wait]'s callback was queued: Win32's TP_WAIT_RESULT.
type WaitResult int

// The results.
const (
	Signaled WaitResult = iota // WAIT_OBJECT_0
	TimedOut                   // WAIT_TIMEOUT
)

// String returns "signaled" or "timed out".
func (r WaitResult) String() string {
	switch r {
	case Signaled:
		return "signaled"
	case TimedOut:
		return "timed out"
	}
	return fmt.Sprintf("WaitResult(%d)", int(r))
}

// Infinite is the timeout that never expires: Win32's NULL timeout.
const Infinite time.Duration = math.MaxInt64

// Wait queues its callback when a waitable is signalled or a timeout expires: Win32's TP_WAIT.
// Each Set gives at most one callback, so a callback that wants more sets the Wait again. While
// armed it holds no worker, and is not collected.
type Wait struct {
	object  object.Object
	results object.Values[WaitResult]
	cb      func(*Instance, *Wait, WaitResult)

	mu    xsync.Mutex
	armed *arming // the latest, whether or not it has fired
	spare *arming // an earlier one that nothing refers to
}

// arming is one Set. Its watch decides every race: a timeout or a Stop first stops the watch,
// and only then looks whether it fired. So a signal is consumed exactly when it is reported.
type arming struct {
	wait    *Wait
	watch   signal.Watch
	timeout *clock.Entry   // nil without one
	closing scope.Listener // of the pool
	fire    func()         // is signaled, bound once
	fired   xsync.Bool
}

// NewWait returns a Wait that is not set: CreateThreadpoolWait.
func NewWait(cb func(*Instance, *Wait, WaitResult), env environ.CallbackEnviron) (*Wait, error) {
	if cb == nil {
		return nil, errs.In("work.NewWait", errs.ErrNilCallback)
	}
	w := &Wait{cb: cb}
	if err := w.object.Init(bind.Env(env), (*waitBody)(w), nil); err != nil {
		return nil, errs.In("work.NewWait", err)
	}
	return w, nil
}

// Set arms the Wait on a waitable, in place of any earlier one, and reports whether that kept
// the earlier one from queueing its callback: SetThreadpoolWaitEx. A timeout of zero or less
// expires at once, but a signal that is already there wins. The signal is consumed when the
// callback is queued, so cancelling that callback loses it.
func (w *Wait) Set(on waitable.Waitable, timeout time.Duration) (prevented bool, err error) {
	watch, err := signal.Open(on)
	if err != nil {
		return false, errs.In("Wait.Set", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	a := w.newArming(watch)
	w.object.Pool().Open().Add(&a.closing)
	w.object.Pool().Add(sched.Waits, 1)
	if w.object.Closed() {
		a.stop()
		return false, errs.In("Wait.Set", errs.ErrClosed)
	}
	prevented = w.disarm()
	w.armed = a
	if timeout > 0 && timeout != Infinite {
		a.timeout = new(clock.Entry)
		a.timeout.Init(w.object.Pool().Clock(), a)
		a.timeout.Set(&clock.Schedule{After: timeout})
	}
	watch.Start(a.fire)
	if timeout <= 0 && w.disarm() {
		w.results.Deliver(&w.object, TimedOut)
	}
	return prevented, nil
}

// Stop disarms the Wait, and reports whether that kept it from queueing its callback, in which
// case it has consumed nothing: SetThreadpoolWaitEx with no handle. Callbacks that are already
// queued still run.
func (w *Wait) Stop() (prevented bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.disarm()
}

// disarm needs w.mu.
func (w *Wait) disarm() (prevented bool) {
	a := w.armed
	if a == nil {
		return false
	}
	w.armed, prevented = nil, a.stop()
	if a.watch = nil; a.timeout == nil { // or else TimedOut may yet be called
		w.spare = a
	}
	return prevented
}

func (w *Wait) newArming(watch signal.Watch) *arming {
	a := w.spare
	if w.spare = nil; a == nil {
		a = &arming{wait: w}
		a.fire, a.closing.Value = a.signaled, func() { w.Stop() }
	}
	a.watch = watch
	a.fired.Store(false)
	return a
}

func (a *arming) stop() (inTime bool) {
	a.watch.Stop()
	if a.fired.Load() {
		return false
	}
	a.release()
	a.wait.object.Pool().Open().Remove(&a.closing)
	return true
}

func (a *arming) release() {
	if a.timeout != nil {
		a.timeout.Stop()
	}
	a.wait.object.Pool().Add(sched.Waits, -1)
}

// signaled runs under the waitable's lock, so it must not take the Wait's.
func (a *arming) signaled() {
	a.fired.Store(true)
	a.release()
	a.wait.results.Deliver(&a.wait.object, Signaled)
	a.wait.object.Pool().Open().Remove(&a.closing) // only now may the pool close without stopping the watch
}

func (a *arming) Closed() bool { return a.wait.object.Closed() }

func (a *arming) TimedOut() {
	w := a.wait
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.armed == a && w.disarm() {
		w.results.Deliver(&w.object, TimedOut)
	}
}

// WaitForCallbacks is [Work.WaitForCallbacks] for a Wait: WaitForThreadpoolWaitCallbacks. It
// does not wait for the waitable, and leaves the Wait armed.
func (w *Wait) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return w.object.Wait(ctx, "Wait.WaitForCallbacks", cancelPending)
}

// Close disarms the Wait for good, and is otherwise [Work.Close]: CloseThreadpoolWait.
func (w *Wait) Close() error {
	w.object.Close()
	return nil
}

// waitBody is Wait as the core sees it.
type waitBody Wait

func (w *waitBody) Run(f *sched.Frame) { w.cb(instance(f, w.cb), (*Wait)(w), w.results.Next()) }
func (w *waitBody) Disarm()            { (*Wait)(w).Stop() }
func (w *waitBody) Release()           { w.cb = nil }

func (w *waitBody) Drop(n int) (tidy func()) {
	w.results.Drop(n)
	return nil
}
