package dispatch

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/stress"
	"github.com/threadpool/threadpool/priority"
)

// Submit queues a function.
func (p *Pool) Submit(level priority.Level, fn Func) error {
	if fn == nil {
		return errs.ErrNilCallback
	}
	return p.submit(level, fn, false)
}

// SubmitContext is Submit, but waits for room in the queue.
func (p *Pool) SubmitContext(ctx context.Context, level priority.Level, fn Func) error {
	if fn == nil {
		return errs.ErrNilCallback
	}
	if _, err := p.line(level); err != nil {
		return err
	}
	if err := ContextErr(ctx); err != nil {
		return err
	}
	if r := p.room; r != nil && !r.TryAcquire() {
		if p.closing() {
			return errs.ErrClosed
		}
		if p.state.load().max() == 1 && p.caller().blocks(p) {
			return errs.ErrDeadlock
		}
		if err := r.Acquire(ctx, r.closed); err != nil {
			return err
		}
	}
	return p.submit(level, fn, true)
}

// Submit queues a bare job, as a member of the environment's group if it has one.
func (e *Env) Submit(job Job) error {
	if e.Group != nil {
		return e.SubmitTask(&part{job: job})
	}
	return e.pool().submit(e.Level, job, false)
}

// submit queues a bare job. In a root pool one compare-and-swap on the tail both accepts
// it and decides a race with closing.
func (p *Pool) submit(level priority.Level, job Job, hasRoom bool) (err error) {
	l := p.existingLine(level)
	if l == nil {
		if l, err = p.line(level); err != nil {
			return err
		}
	}
	if p.parent != nil {
		return l.pushLimited(job)
	}
	if p.room != nil && !hasRoom {
		if err := p.takeRoom(); err != nil {
			return err
		}
	}
	// The flag covers the lines that are not closed yet, and those that were made after it.
	if p.state.load().closing() || !l.queue.QuickOffer(job) && !l.queue.Offer(job) {
		p.room.free()
		return errs.ErrClosed
	}
	stress.Yield()
	if p.state.load().wantsWorker() || p.loop != nil {
		l.announce()
	}
	return nil
}

// pushLimited leaves the race with its own pool's closing to the tail, as a root does, and
// enters the gates of the pools above.
func (l *line) pushLimited(job Job) (err error) {
	l.parent.hold()
	if l.pool.closing() || !l.queue.QuickOffer(job) && !l.queue.Offer(job) {
		err = errs.ErrClosed
	} else {
		stress.Yield()
		l.offer()
	}
	l.parent.leave()
	return err
}

// enter opens a submission that takes more than one step, and leave ends it. In
// between, neither the line's pool nor any above it counts as at rest, so none can
// finish closing. A submitter enters and then looks for the closing flag; a closer
// sets the flag and then looks for rest.
func (l *line) enter() bool {
	l.hold()
	if l.pool.closing() {
		l.leave()
		return false
	}
	stress.Yield()
	return true
}

// enterLate is enter for the outcome of something that was accepted earlier. It
// fails only once the pool has drained, and nobody is left to run anything.
func (l *line) enterLate() bool {
	l.hold()
	if l.pool.closing() && l.pool.drained() {
		l.leave()
		return false
	}
	return true
}

func (l *line) hold() {
	for ; l != nil; l = l.parent {
		l.entering.Inc()
	}
}

func (l *line) leave() {
	for ; l != nil; l = l.parent {
		if l.entering.Dec() == 0 {
			l.pool.settle()
		}
	}
}

// room is a queue limit: a one-shot callback holds a unit while it is queued.
type room struct {
	sema.Semaphore
	closed chan struct{}
}

func newRoom(limit int) *room {
	if limit == 0 {
		return nil
	}
	r := &room{closed: make(chan struct{})}
	r.Init(limit, limit, sema.OldestFirst)
	return r
}

func (r *room) free() {
	if r != nil {
		r.Release(1)
	}
}

func (p *Pool) takeRoom() error {
	switch {
	case p.room.TryAcquire():
		return nil
	case p.closing():
		return errs.ErrClosed
	default:
		p.rejected.Inc()
		return errs.ErrQueueFull
	}
}

// ContextErr is ctx.Err(), or ErrInvalid for a nil context.
func ContextErr(ctx context.Context) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	return ctx.Err()
}
