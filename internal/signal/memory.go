package signal

import (
	"context"
	"sync"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sema"
)

// The watches in this file cost no goroutine: whoever signals calls fire.

// Units is signalled by taking a unit of s.
func Units(s *sema.Semaphore) Source {
	return func() (Watch, error) { return &unitWatch{sem: s}, nil }
}

type unitWatch struct {
	sem    *sema.Semaphore
	waiter sema.Waiter
}

func (w *unitWatch) Start(fire func()) {
	w.waiter.Value = fireFunc(fire)
	if w.sem.Enqueue(&w.waiter) {
		fire()
	}
}

func (w *unitWatch) Stop() { w.sem.Withdraw(&w.waiter) }

// Latch is signalled for everybody while it is set.
type Latch struct {
	mu      sync.Mutex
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
	if w.node.Value = fire; w.latch.set {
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

// Context is signalled once ctx has ended.
func Context(ctx context.Context) Source {
	if ctx == nil {
		return nil
	}
	return func() (Watch, error) { return &contextWatch{ctx: ctx, latchWatch: latchWatch{latch: new(Latch)}}, nil }
}

// contextWatch goes through a latch, because stopping a context.AfterFunc does not wait
// for one that has begun.
type contextWatch struct {
	latchWatch
	ctx  context.Context
	stop func() bool
}

func (w *contextWatch) Start(fire func()) {
	if w.ctx.Err() != nil {
		fire()
		return
	}
	w.latchWatch.Start(fire)
	w.stop = context.AfterFunc(w.ctx, func() { w.latch.Set(true) })
}

func (w *contextWatch) Stop() {
	if w.stop != nil {
		w.stop()
	}
	w.latchWatch.Stop()
}
