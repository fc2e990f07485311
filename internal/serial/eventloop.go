package serial

import (
	"sync"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// eventLoop is the worker's way to sleep when it has events of its own.
//
// The worker never parks, but blocks in wait. It arms the loop, looks at the queues, and only then
// waits; a submitter publishes and then, if the loop is armed, disarms it and calls wake. So wake is
// called about once for each wait, not once for each callback. The loop stays armed during callbacks
// too, because one of them may run a modal loop of its own.
type eventLoop struct {
	wait, wake func()
	armed      xsync.Bool
	visited    time.Time // when wait last returned; only the worker uses it

	mu      sync.RWMutex // held across wake, so that wake is never called after the exit hooks
	stopped bool
}

// visitInterval is how long callbacks can keep the loop from its events.
const visitInterval = 2 * time.Millisecond

// wakeIfArmed makes the current or the next wait return, unless wake has been called since the loop was armed.
func (e *eventLoop) wakeIfArmed() {
	if e.armed.Load() && e.armed.CompareAndSwap(true, false) {
		e.mu.RLock()
		defer e.mu.RUnlock()
		if !e.stopped {
			e.wake()
		}
	}
}

// rearm arms the loop, and wakes it if more than most callbacks are queued.
func (e *eventLoop) rearm(w *sched.Worker, most int64) {
	e.armed.Store(true)
	if w.Pool().Backlog() > most {
		e.wakeIfArmed()
	}
}

// rearmBeforeCallback arms the loop, and wakes it if anything may be queued besides the callback that the worker is about to
// take. That one may run a modal loop, which must learn of the rest. A place can stand for any number of callbacks.
func (e *eventLoop) rearmBeforeCallback(w *sched.Worker) {
	if w.Pool().FunctionIsNext() {
		e.rearm(w, 1)
	} else {
		e.rearm(w, 0)
	}
}

// idle waits for an event or a callback, unless the pool has drained.
func (e *eventLoop) idle(w *sched.Worker) bool {
	e.armed.Store(true)
	if w.Pool().Drained() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.stopped = true
		return false
	}
	if !w.Pool().Ready() {
		e.pump(w, e.wait)
	}
	return true
}

// visit lets the loop handle its events without blocking, if it has not for visitInterval. It is called after each callback.
func (e *eventLoop) visit(w *sched.Worker) {
	if time.Since(e.visited) >= visitInterval {
		e.pump(w, func() {
			e.wake()
			e.wait()
		})
	}
}

func (e *eventLoop) pump(w *sched.Worker, wait func()) {
	_ = w.Hook(func() { // it can fail only by Goexit, which does not return here
		// A panic has unwound the loop's own frames, perhaps C's with their locks held, so the loop cannot be entered again.
		defer errs.CrashOnPanic()
		wait()
	})
	e.visited = time.Now()
	e.rearmBeforeCallback(w)
}
