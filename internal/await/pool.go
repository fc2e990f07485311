package await

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// Idle blocks until p has nothing queued or running.
func Idle(ctx context.Context, p *sched.Pool) error {
	if err := p.Valid(); err != nil {
		return err
	}
	wait := Wait{Call: "Pool.Wait", Pool: p, Target: idle{p}, Signal: &p.Queues().Changed}
	return wait.Run(ctx)
}

type idle struct{ *sched.Pool }

func (p idle) Done() bool  { return p.Queues().Idle() }
func (p idle) Needs() Need { return Need{Queued: !p.Queues().Empty(), Running: true} }

// Covers includes a hook that runs between two callbacks, under the worker's permit.
func (p idle) Covers(f *sched.Frame) bool {
	return f.RunsOn(p.Pool) || f.Pool() == p.Pool && f.Worker().HasPermit()
}

// Shutdown closes p, and waits for that until ctx ends.
func Shutdown(ctx context.Context, p *sched.Pool) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if err := p.Private("closed"); err != nil || p.Closed() {
		return err
	}
	wait := Wait{Call: "Pool.Close", Pool: p, Target: closed{idle{p}}, Signal: &p.Queues().Changed}
	if w := p.Caller(); w != nil && (w.Pool() == p || w.RunsOn(p)) {
		p.Close()
		return nil
	}
	if err := wait.Check(); err != nil {
		return err
	}
	p.Close()
	err := wait.Run(ctx)
	if err != nil && ctx.Err() != nil {
		p.EndContext()
	}
	return err
}

type closed struct{ idle }

func (p closed) Done() bool                 { return p.Closed() }
func (p closed) Covers(f *sched.Frame) bool { return f.Pool().Within(p.Pool) }

// Submit queues a job that has no owner, and waits for room in the queue if need be.
func Submit(ctx context.Context, p *sched.Pool, level priority.Level, job sched.Job) error {
	_, err := p.Queue(level)
	if err == nil {
		err = errs.OfContext(ctx)
	}
	if room := p.Room(); err == nil && room != nil && !room.Units.Spin() {
		err = awaitRoom(ctx, p, room)
	}
	if err != nil {
		return err
	}
	return p.SubmitWithRoom(level, job)
}

// awaitRoom takes a unit. One that arrives just as the wait fails is kept.
func awaitRoom(ctx context.Context, p *sched.Pool, room *sched.Room) error {
	w := new(roomWaiter)
	w.place.Value = w
	if room.Units.Enqueue(&w.place) {
		return nil
	}
	wait := Wait{Call: "Pool.SubmitContext", Pool: p, Target: w, Signal: &w.signal, Interrupt: room.Closed}
	switch err := wait.Run(ctx); {
	case w.Done() || !room.Units.Withdraw(&w.place):
		return nil
	case err == nil:
		return errs.ErrClosed
	default:
		return err
	}
}

type roomWaiter struct {
	place   sema.Waiter
	granted xsync.Bool
	signal  xsync.Signal
}

func (w *roomWaiter) Grant() bool {
	w.granted.Store(true)
	w.signal.Notify()
	return true
}

func (w *roomWaiter) Done() bool             { return w.granted.Load() }
func (*roomWaiter) Covers(*sched.Frame) bool { return false }
func (*roomWaiter) Needs() Need              { return Need{Queued: true} }
