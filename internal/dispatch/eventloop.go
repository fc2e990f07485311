package dispatch

import (
	"sync"
	"time"

	"go.uber.org/atomic"
)

// eventLoop is a serial worker's way to sleep when it has events of its own.
//
// The worker never parks: it stays a searcher, and blocks in wait. It arms the loop,
// looks at the lines, and only then waits; a submitter publishes and then, if the loop
// is armed, disarms it and calls wake. So wake is called about once for each wait,
// not once for each callback. The loop stays armed during callbacks too, because one
// of them may run a modal loop of its own.
type eventLoop struct {
	wait, wake func()
	armed      atomic.Bool
	visited    time.Time // the worker's

	mu      sync.RWMutex // held across wake, so that none follows the exit hooks
	stopped bool
}

// visitInterval is how long callbacks can keep the loop from its events.
const visitInterval = 2 * time.Millisecond

// rouse makes the current or the next wait return, if it has not been told to.
func (e *eventLoop) rouse() {
	if e.armed.Load() && e.armed.CompareAndSwap(true, false) {
		e.mu.RLock()
		defer e.mu.RUnlock()
		if !e.stopped {
			e.wake()
		}
	}
}

// rearm arms the loop, and rouses it if more than spare callbacks are queued.
func (e *eventLoop) rearm(p *Pool, spare int64) {
	e.armed.Store(true)
	if _, entries := p.survey(); entries > spare {
		e.rouse()
	}
}

// idle waits for an event or a callback, or sends a drained pool's worker away.
func (e *eventLoop) idle(w *worker) {
	p := w.pool
	e.armed.Store(true)
	switch {
	case w.crew.disbanded():
		e.mu.Lock()
		e.stopped = true
		e.mu.Unlock()
		w.phase = w.crew.park(w)
	case !p.ready():
		e.turn(w, e.wait)
	}
}

// visit follows each callback, and now and then lets the loop handle its events
// without blocking.
func (e *eventLoop) visit(w *worker) {
	if time.Since(e.visited) >= visitInterval {
		w.base.vacate()
		w.setAside(false)
		e.turn(w, func() {
			e.wake()
			e.wait()
		})
	}
}

func (e *eventLoop) turn(w *worker, wait func()) {
	w.hook(wait, nil)
	e.visited = time.Now()
	e.rearm(w.pool, 1) // the first may run a modal loop, which must learn of the rest
}
