package signal

import (
	"context"
	"time"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// The watches in this file cost no goroutine: whoever signals calls fire.

// Units returns a source that is signalled by taking a unit of s.
func Units(s *sema.Semaphore) Source {
	return func() (Watch, error) { return &unitWatch{sem: s}, nil }
}

type unitWatch struct {
	sem    *sema.Semaphore
	waiter sema.Waiter
	fire   func()
}

func (w *unitWatch) Start(fire func()) {
	w.fire, w.waiter.Grantee = fire, w
	w.sem.Enqueue(&w.waiter, false)
}

func (w *unitWatch) Grant() bool {
	w.fire()
	return true
}

func (w *unitWatch) Stop() { w.sem.Withdraw(&w.waiter) }

// Latch is signalled for everybody while it is set.
type Latch struct {
	mu      xsync.Mutex
	set     bool
	waiters list.List[func()]
}

// Set sets or clears the latch.
func (l *Latch) Set(set bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set = set
	for w := l.waiters.Front(); set && w != nil; w = l.waiters.Front() {
		l.waiters.Remove(w)
		w.Value()
	}
}

// IsSet reports whether the latch is set.
func (l *Latch) IsSet() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.set
}

// Watch is the latch's Source.
func (l *Latch) Watch() (Watch, error) { return &latchWatch{latch: l}, nil }

type latchWatch struct {
	latch *Latch
	node  list.Node[func()]
}

func (w *latchWatch) Start(fire func()) {
	w.latch.mu.Lock()
	defer w.latch.mu.Unlock()
	w.node.Value = fire
	if w.latch.set {
		fire()
	} else {
		w.latch.waiters.PushBack(&w.node)
	}
}

func (w *latchWatch) Stop() {
	w.latch.mu.Lock()
	defer w.latch.mu.Unlock()
	w.latch.waiters.Remove(&w.node)
}

// Context returns a source that is signalled once ctx has ended.
func Context(ctx context.Context) Source {
	if ctx == nil {
		return nil
	}
	return func() (Watch, error) { return &contextWatch{ctx: ctx}, nil }
}

// contextLatches has one latch for each context that is being watched, by its Done channel. So its end
// starts one goroutine, where a context.AfterFunc for each watch would start one each. The latch also lets
// Stop wait for a firing that has begun.
var contextLatches struct {
	mu     xsync.Mutex
	byDone map[<-chan struct{}]*contextLatch
}

type contextLatch struct {
	Latch
	watches int
	stop    func() bool
}

type contextWatch struct {
	latchWatch
	ctx    context.Context
	shared *contextLatch // nil unless it is started and not stopped
}

func (w *contextWatch) Start(fire func()) {
	all, done := &contextLatches, w.ctx.Done()
	if done == nil {
		return
	}
	if w.ctx.Err() != nil {
		fire()
		return
	}
	all.mu.Lock()
	l := all.byDone[done]
	if l == nil {
		l = new(contextLatch)
		l.stop = context.AfterFunc(w.ctx, func() {
			l.forget(done, 0)
			l.Set(true)
		})
		if all.byDone == nil {
			all.byDone = map[<-chan struct{}]*contextLatch{}
		}
		all.byDone[done] = l
	}
	l.watches++
	all.mu.Unlock()
	w.shared, w.latch = l, &l.Latch
	w.latchWatch.Start(fire)
}

func (w *contextWatch) Stop() {
	if l := w.shared; l != nil {
		w.shared = nil
		w.latchWatch.Stop()
		l.forget(w.ctx.Done(), 1)
	}
}

func (w *contextWatch) expire() {
	if w.shared != nil && ended(w.ctx) {
		w.shared.Set(true) // the context's goroutine may not have done so yet
	}
	w.Stop()
}

// ended reports whether ctx has ended. If its deadline has passed, it waits for the goroutine that is about to end it, but
// not for ever: a hand-made context may report a deadline that is not its own.
func ended(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	return ctx.Err() != nil
}

// forget subtracts so many watches, and takes the latch out of the table if none is left. With 0 it takes it out regardless.
func (l *contextLatch) forget(done <-chan struct{}, watches int) {
	all := &contextLatches
	all.mu.Lock()
	defer all.mu.Unlock()
	l.watches -= watches
	if (l.watches == 0 || watches == 0) && all.byDone[done] == l {
		l.stop()
		delete(all.byDone, done)
		if len(all.byDone) == 0 {
			all.byDone = nil // a map never shrinks
		}
	}
}
