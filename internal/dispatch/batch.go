package dispatch

import (
	"context"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
)

// Batch is a set of jobs that are awaited together: a task group, the runners of a
// parallel loop, or the family of children attached to a callback. A waiter that is a
// worker of the right pool runs those that nobody has taken.
type Batch struct {
	env   Env
	owner BatchOwner

	stopped atomic.Bool
	changed watch // pending reached zero, stopped was set, or a part came while helpers wait
	helpers atomic.Int32

	// A family's parent. It counts as pending until its callback ends.
	parent   Job
	finisher finisher
	detached atomic.Bool
	err      error // under mu

	mu      sync.Mutex
	parts   []*part // those that may not have started, oldest first
	pending hot.Int64
}

// BatchOwner hears of the parts of a batch that fail.
type BatchOwner interface {
	// PartFailed gets the outcome of a part, or the reason why it did not run.
	PartFailed(err error)
}

// part makes a task of a bare job. Its batch may be nil.
type part struct {
	Once
	job   Job
	batch *Batch
}

func (p *part) Run(f *Frame) { p.job.Run(f) }

func (p *part) End(err error) {
	p.job = nil
	if b := p.batch; b != nil {
		if err != nil {
			b.owner.PartFailed(err)
		}
		b.partEnded()
	}
}

// Init prepares a batch whose parts run in env.
func (b *Batch) Init(env Env, owner BatchOwner) { b.env, b.owner = env, owner }

// Outranked reports whether f's worker would take something more urgent if its callback
// returned now. One that was run inline returns to its joiner instead.
func (f *Frame) Outranked() bool { return f.outer == nil && !f.line.mayStart() }

// Owner returns the owner of the batch whose part f is running.
func (f *Frame) Owner() BatchOwner { return f.job.(*part).batch.owner }

// Add submits job as a part, and reports whether it was accepted. A refusal is the
// part's failure.
func (b *Batch) Add(job Job) bool {
	p := &part{job: job, batch: b}
	b.pending.Inc()
	if b.env.SubmitTask(p) != nil {
		return false
	}
	b.offer(p)
	return true
}

// offer shows a part to the waiters. The list is cleared of started parts whenever it
// would have to grow, which keeps it in proportion to the backlog.
func (b *Batch) offer(p *part) {
	b.mu.Lock()
	if len(b.parts) == cap(b.parts) {
		b.parts = slices.DeleteFunc(b.parts, func(p *part) bool { return p.state.Load() >= claimed })
		b.parts = slices.Grow(b.parts, max(len(b.parts), 8))
	}
	b.parts = append(b.parts, p)
	b.mu.Unlock()
	if b.helpers.Load() != 0 {
		b.changed.notify()
	}
}

// oldest removes and returns a part that may not have started, or nil.
func (b *Batch) oldest() (p *part) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.parts) > 0 {
		p, b.parts[0], b.parts = b.parts[0], nil, b.parts[1:]
	}
	return p
}

func (b *Batch) offered() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.parts) > 0
}

func (b *Batch) partEnded() {
	if b.pending.Dec() != 0 {
		return
	}
	if b.finisher != nil {
		b.finisher.finish(b.parent, outcome{b.err, b.detached.Load()})
	}
	b.changed.notify()
}

// Stop makes the waiters cancel the parts that have not started.
func (b *Batch) Stop() {
	b.stopped.Store(true)
	b.changed.notify()
}

// Stopped reports whether Stop has been called.
func (b *Batch) Stopped() bool { return b.stopped.Load() }

// Retract takes back the parts that have not started, as if they had never been
// submitted.
func (b *Batch) Retract() {
	for p := b.oldest(); p != nil; p = b.oldest() {
		if _, ok := p.claim(false); ok {
			p.line.posts.Dec()
			p.line.takes.Dec()
			p.line.bury()
			resolve(p, nil)
		}
	}
}

// Caller is the worker that makes a call, if any.
type Caller struct{ worker *worker }

// Caller finds out whether a worker of the batch's pool is calling.
func (b *Batch) Caller() Caller {
	l, err := b.env.line()
	if err != nil {
		return Caller{}
	}
	return Caller{l.pool.caller()}
}

// Wait blocks until no part is pending. Once ctx has ended it acts as after Stop.
func (b *Batch) Wait(ctx context.Context, c Caller) error {
	var helper *Frame
	if w := c.worker; w != nil && b.pending.Load() != 0 {
		l, _ := b.env.line()
		if w.holdsUp(func(job Job, _ bool) bool { p, ok := job.(*part); return ok && p.batch == b }) {
			return errs.ErrDeadlock
		}
		for f := range w.frames {
			if f.tally != nil && f.pool().within(l.pool) {
				helper = f
				break
			}
		}
		if helper == nil && w.blocks(l.pool) {
			return errs.ErrDeadlock
		}
	}
	b.drain(ctx, helper)
	return nil
}

// Idle reports whether no part is pending.
func (b *Batch) Idle() bool { return b.pending.Load() == 0 }

// drain blocks until no part is pending. With a helper it runs what it can inline.
func (b *Batch) drain(ctx context.Context, helper *Frame) {
	if helper == nil {
		_ = b.changed.await(ctx, func() bool { return b.Idle() || b.Stopped() })
	}
	b.helpers.Inc()
	defer b.helpers.Dec()
	for !b.Idle() {
		if ctx.Err() != nil {
			b.Stop()
			ctx = context.Background()
		}
		switch p := b.oldest(); {
		case p == nil:
			_ = b.changed.await(ctx, func() bool { return b.Idle() || b.offered() })
		case b.Stopped():
			b.skip(p)
		case helper != nil:
			if helper.inline(p, &p.Once); p.family() != nil {
				p.family().drain(context.Background(), helper)
			}
		}
	}
}

// skip cancels a part of a stopped batch, which has its reason already.
func (b *Batch) skip(p *part) {
	if withdraw(p) {
		resolve(p, nil)
	}
}
