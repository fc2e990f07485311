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

	// The watch decides every race: a timeout or a Stop first ends the watch, and only then looks whether it fired. So a
	// signal is consumed exactly when it is reported. These fields change only while no watch can call signaled.
	mu      xsync.Mutex
	watch   signal.Watch   // of the latest Set, whether or not it has fired; nil once it is ended
	timeout *waitTimeout   // of that Set, or nil
	closing scope.Listener // of the pool, until the watch fires or is ended
	fire    func()         // the method signaled, bound once
	fired   xsync.Bool
}

// NewWait returns a Wait that is not set: CreateThreadpoolWait.
func NewWait(cb func(*Instance, *Wait, WaitResult), env environ.CallbackEnviron) (*Wait, error) {
	if cb == nil {
		return nil, errs.In("work.NewWait", errs.ErrNilCallback)
	}
	w := &Wait{cb: cb}
	w.fire, w.closing.Value = w.signaled, func() { w.Stop() }
	if err := w.object.Init(bind.Env(env), (*waitBody)(w), nil); err != nil {
		return nil, errs.In("work.NewWait", err)
	}
	return w, nil
}

// Set arms the Wait on a waitable, in place of any earlier one, and reports whether that kept
// the earlier one from queueing its callback: SetThreadpoolWaitEx. A timeout of zero or less
// expires at once. A signal that is there when the timeout is noticed always wins, however busy
// the process is. The signal is consumed when the callback is queued, so cancelling that
// callback loses it.
func (w *Wait) Set(on waitable.Waitable, timeout time.Duration) (prevented bool, err error) {
	watch, err := signal.Open(on)
	if err != nil {
		return false, errs.In("Wait.Set", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	prevented = w.disarm(signal.Watch.Stop)
	w.watch = watch
	w.fired.Store(false)
	w.object.Pool().Open().Add(&w.closing)
	w.object.Pool().Add(sched.Waits, 1)
	if w.object.Closed() {
		w.disarm(signal.Watch.Stop)
		return false, errs.In("Wait.Set", errs.ErrClosed)
	}
	if timeout > 0 && timeout != Infinite {
		w.timeout = &waitTimeout{wait: w}
		w.timeout.Init(w.object.Pool().Clock(), w.timeout)
		w.timeout.Set(&clock.Schedule{After: timeout})
	}
	watch.Start(w.fire)
	if timeout <= 0 {
		w.expire()
	}
	return prevented, nil
}

// Stop disarms the Wait, and reports whether that kept it from queueing its callback, in which
// case it has consumed nothing: SetThreadpoolWaitEx with no handle. Callbacks that are already
// queued still run.
func (w *Wait) Stop() (prevented bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.disarm(signal.Watch.Stop)
}

// disarm ends the watch in the given way, and reports whether there was one that had not fired. It needs w.mu.
func (w *Wait) disarm(end func(signal.Watch)) (prevented bool) {
	if w.watch == nil {
		return false
	}
	end(w.watch)
	prevented = !w.fired.Load()
	if prevented {
		w.countAsUnarmed()
		w.object.Pool().Open().Remove(&w.closing)
	}
	w.watch, w.timeout = nil, nil
	return prevented
}

// expire reports a timeout, unless the watch has fired or does so at its last look. It needs w.mu.
func (w *Wait) expire() {
	if w.disarm(signal.Expire) {
		w.results.Deliver(&w.object, TimedOut)
	}
}

// countAsUnarmed stops the timeout, and takes the Wait out of its pool's count of armed ones.
func (w *Wait) countAsUnarmed() {
	if w.timeout != nil {
		w.timeout.Stop()
	}
	w.object.Pool().Add(sched.Waits, -1)
}

// signaled queues the callback for a signal. It runs under the waitable's lock, so it must not take the Wait's.
func (w *Wait) signaled() {
	w.fired.Store(true)
	w.countAsUnarmed()
	w.results.Deliver(&w.object, Signaled)
	w.object.Pool().Open().Remove(&w.closing) // only now may the pool close without stopping the watch
}

// waitTimeout is the timeout of one Set. It is not reused, since the clock may call it just after it is stopped.
type waitTimeout struct {
	clock.Entry
	wait *Wait
}

func (t *waitTimeout) Closed() bool { return t.wait.object.Closed() }

func (t *waitTimeout) TimedOut() {
	t.wait.mu.Lock()
	defer t.wait.mu.Unlock()
	if t.wait.timeout == t {
		t.wait.expire()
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
func (w *waitBody) Dispose()           { w.cb = nil }

func (w *waitBody) Drop(n int) (tidy func()) {
	w.results.Drop(n)
	return nil
}
