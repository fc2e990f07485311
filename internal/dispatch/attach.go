package dispatch

import (
	"context"
	"sync"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/list"
)

// Event is a step of closing that attachments hear of, perhaps more than once.
type Event uint8

// The events.
const (
	Closing Event = iota // disarm
	Ended                // the pool's context is over
)

// Attachment tells its Value when a pool closes. The pool keeps it alive, so attach
// only what is armed; and attach before checking that the pool is open, because the
// closer sets its flag before it reads the list.
type Attachment = list.Node[func(Event)]

// Attach adds a, which must not be attached.
func (p *Pool) Attach(a *Attachment) { p.relink(func() { p.attachments.PushBack(a) }) }

// Detach removes a, if it is attached.
func (p *Pool) Detach(a *Attachment) { p.relink(func() { p.attachments.Remove(a) }) }

// useClock counts a limited pool's clock shards that hold timers.
func (p *Pool) useClock(inUse bool) {
	p.relink(func() {
		if inUse {
			p.clockShards++
		} else {
			p.clockShards--
		}
	})
}

// relink makes a change, and keeps a limited pool attached to its parent just while
// it has something to pass events on to. At other times it can be collected.
func (p *Pool) relink(change func()) {
	if p.isDefault() {
		return // it never closes
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	needed := p.parent != nil && (p.attachments.Front() != nil || p.clockShards > 0)
	switch linked := p.link.Value != nil; {
	case needed && !linked:
		p.link.Value = p.broadcast
		p.parent.Attach(&p.link)
	case linked && !needed:
		p.parent.Detach(&p.link)
		p.link.Value = nil
	}
}

func (p *Pool) broadcast(e Event) {
	if e == Ended {
		p.life.end()
	} else if c := p.clock.Load(); c != nil {
		c.Clear()
	}
	p.mu.Lock()
	listeners := p.attachments.Values()
	p.mu.Unlock()
	for _, hear := range listeners {
		hear(e)
	}
}

// Context returns the context that ends when the pool has closed, or a Shutdown of
// it has given up.
func (p *Pool) Context() context.Context {
	if p.isDefault() {
		return context.Background()
	}
	if p.parent == nil {
		return p.life.get().ctx
	}
	// The parent's context holds this one, but not the pool, which can still be collected.
	c := p.life.get()
	c.derive.Do(func() {
		ctx, cancel := context.WithCancel(p.parent.Context())
		c.derived.Store(&lifeContext{ctx: ctx, cancel: cancel})
		if c.ctx.Err() != nil {
			cancel()
		}
	})
	return c.derived.Load().ctx
}

// tie makes life end with p's, until the attachment is removed.
func (p *Pool) tie(life *lifeline) *Attachment {
	a := new(Attachment)
	a.Value = func(e Event) {
		if e == Ended {
			life.end()
		}
	}
	p.Attach(a)
	for up := p; up != nil; up = up.parent {
		if up.life.ended() {
			a.Value(Ended)
		}
	}
	return a
}

// lifeline is a context that is made when somebody asks for it.
type lifeline struct{ made atomic.Pointer[lifeContext] }

type lifeContext struct {
	ctx    context.Context
	cancel context.CancelFunc

	derive  sync.Once
	derived atomic.Pointer[lifeContext] // a limited pool's, which also ends with its parent's
}

func (l *lifeline) get() *lifeContext {
	if l.made.Load() == nil {
		ctx, cancel := context.WithCancel(context.Background())
		l.made.CompareAndSwap(nil, &lifeContext{ctx: ctx, cancel: cancel})
	}
	return l.made.Load()
}

func (l *lifeline) end() {
	for c := l.get(); c != nil; c = c.derived.Load() {
		c.cancel()
	}
}

func (l *lifeline) ended() bool { return l.made.Load() != nil && l.get().ctx.Err() != nil }
