package tree

import (
	"context"

	"github.com/threadpool/threadpool/internal/scope"
)

// A pool closes in steps, and never goes back:
//
//  1. The gate shuts, so submissions are refused. Timers and waits are disarmed, and reads are aborted.
//  2. What was accepted runs, writes and continuations included. Workers are woken and started as ever.
//  3. The pool is found idle: it has drained, and its workers are sent away.
//  4. The last worker has ended: it is closed, and its context ends.
//
// A limited pool sees its parent's gate as its own, and the parent is not idle until it is, so closing
// a pool needs no list of those that borrow from it.

// Close begins to close the pool. Its queues' Changed is notified once it is Closed.
func (p *Pool[J]) Close() {
	p.queues.Close(func() {
		// One close at a time, or a limited pool could drain while its parent's close was calling its listeners.
		p.root.disarming.Lock()
		defer p.root.disarming.Unlock()
		p.open.End()
	})
}

// Terminate is Close, and cancels all that has not started, here and in the pools below. It ends the context last,
// since that frees workers.
func (p *Pool[J]) Terminate() {
	p.queues.Hold()
	defer p.queues.Unhold()
	p.queues.Terminate()
	p.Close()
	p.discardTree()
	p.spared.End()
	p.EndDrain()
	p.EndContext()
}

func (p *Pool[J]) discardTree() {
	for _, child := range p.queues.Children() {
		(*Pool[J])(child.Owner().(*queuesOwner[J])).discardTree()
	}
	p.discard()
}

// Spared returns a scope that ends as p, or a pool above it, is terminated.
func (p *Pool[J]) Spared() *scope.Scope {
	if p == nil || p.isDefault() {
		return nil
	}
	return p.spared.Get(p.labels, p.parent.Spared())
}

// Closed reports whether the pool has finished closing.
func (p *Pool[J]) Closed() bool { return p.closed.Load() }

// EndContext ends the pool's context early.
func (p *Pool[J]) EndContext() { p.life.End() }

func (o *queuesOwner[J]) Drained() {
	if p := (*Pool[J])(o); p.parent != nil {
		p.finishClosing()
	} else {
		p.root.Workers.Stop()
		p.root.Notify() // an Idler may be asleep in its own way
	}
}

func (p *Pool[J]) finishClosing() {
	p.life.End()
	p.closed.Store(true)
	p.queues.Changed.Notify()
}

// Closing reports whether p, or a pool above it, has begun to close.
func (p *Pool[J]) Closing() bool { return p.queues.Closing() }

// Open returns a scope that ends as the pool begins to close. Listen first and then check Closing.
func (p *Pool[J]) Open() *scope.Scope {
	if p == nil || p.isDefault() {
		return nil
	}
	return &p.open
}

// Context returns the context that ends when the pool has closed, or a Shutdown of it has given up. It
// carries the workers' profiler labels.
func (p *Pool[J]) Context() context.Context {
	switch {
	case p.root == nil:
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(errZeroPool)
		return ctx
	case p.isDefault():
		return context.Background()
	}
	return p.Life()
}

// Life returns the scope of Context, or nil if that never ends.
func (p *Pool[J]) Life() *scope.Scope {
	if p == nil || p.isDefault() {
		return nil
	}
	return p.life.Get(p.labels, p.parent.Life())
}
