package sched

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// room is a queue limit: a one-shot callback holds a unit while it is queued.
type room struct {
	units  sema.Semaphore
	closed chan struct{}
}

func newRoom(limit int) *room {
	if limit == 0 {
		return nil
	}
	r := &room{closed: make(chan struct{})}
	r.units.Init(limit, limit, sema.OldestFirst)
	return r
}

func (r *room) free() {
	if r != nil {
		r.units.Release(1)
	}
}

// freeRoom follows a callback's leaving its queue.
func freeRoom(c *Claim) {
	if c.Flags&runq.HoldsRoom != 0 {
		PoolOf(c.Queue).room.free()
	}
}

func (p *Pool) takeRoom() error {
	switch {
	case p.room.units.TryAcquire():
		return nil
	case p.Closing():
		return errs.ErrClosed
	default:
		p.CountRejected()
		return errs.ErrQueueFull
	}
}

// awaitRoom takes a unit. One that arrives just as the wait fails is kept.
func (p *Pool) awaitRoom(ctx context.Context) error {
	if p.room.units.Spin() {
		return nil
	}
	w := new(roomWaiter)
	w.place.Value = w
	if p.room.units.Enqueue(&w.place) {
		return nil
	}
	wait := Wait{Call: "Pool.SubmitContext", Pool: p, Target: w, Signal: &w.signal, Interrupt: p.room.closed}
	err := wait.Run(ctx)
	switch {
	case w.Done() || !p.room.units.Withdraw(&w.place):
		return nil
	case err == nil:
		return errs.ErrClosed
	}
	return err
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

func (w *roomWaiter) Done() bool       { return w.granted.Load() }
func (*roomWaiter) Covers(*Frame) bool { return false }
func (*roomWaiter) Needs() Need        { return Need{Queued: true} }
