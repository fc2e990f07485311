package await

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// RoomWait describes a wait for a unit of room.
type RoomWait struct {
	Call    string
	Queue   *sched.Queue // whose pool's callbacks free the room, and whose priority is the waiter's
	Room    *sema.Semaphore
	Open    *scope.Scope   // its end gives ErrClosed
	Holders func() Holders // nil for a pool's room, of which no worker holds two units
	Remedy  Remedy

	// Helper may be nil. It reports whether it has done something, and whether the unit is no longer needed.
	Helper func(*sched.Worker) (helped, over bool)
}

// Holders are the callbacks that hold the units of a room.
type Holders interface {
	// Max returns how many units there are.
	Max() int
	// Share returns how many of them cannot be freed before the callback in f has ended, and their owner, which other
	// callbacks may hold up too.
	Share(f *sched.Frame) (sched.Owner, int)
}

// sharesOf returns the units that a worker holds up, by their owner.
func sharesOf(h Holders, w *sched.Worker) (shares map[sched.Owner]int) {
	for f := range w.Frames {
		if owner, n := h.Share(f); n > 0 {
			if shares == nil {
				shares = map[sched.Owner]int{}
			}
			shares[owner] = n
		}
	}
	return shares
}

// roomWaiter is a RoomWait that is under way.
type roomWaiter struct {
	RoomWait
	ctx     context.Context
	place   sema.Waiter
	closing scope.Listener
	signal  xsync.Signal
	granted xsync.Bool
	over    bool
}

// Run reports whether it has taken a unit.
func (r *RoomWait) Run(ctx context.Context) (taken bool, err error) {
	if err := errs.OfContext(ctx); err != nil || r.Room.TryTake(1) {
		return err == nil, err
	}
	w := &roomWaiter{RoomWait: *r, ctx: ctx}
	w.place.Grantee, w.place.Rank, w.closing.Value = w, r.Queue.Rank(), w.signal.Notify
	r.Room.Enqueue(&w.place, false)
	defer func() { // a helper's Goexit comes this way too
		r.Open.Remove(&w.closing)
		if !taken {
			w.withdraw()
		}
	}()
	r.Open.Add(&w.closing)
	wait := Wait{Call: r.Call, Pool: r.Queue.Pool(), Target: w, Signal: &w.signal, Remedy: r.Remedy}
	if r.Helper != nil {
		wait.Helper = w
	}
	err = wait.Run(ctx)
	switch {
	case w.granted.Load() && !w.over:
		return true, nil
	case err == nil && !w.over:
		return false, errs.ErrClosed
	}
	return false, err
}

// Grant turns the unit down if the context has ended first. That wakes the waiter too.
func (w *roomWaiter) Grant() bool {
	if w.ctx.Err() != nil {
		return false
	}
	w.granted.Store(true)
	w.signal.Notify()
	return true
}

// withdraw leaves the line, and gives back a unit that has been granted.
func (w *roomWaiter) withdraw() {
	if !w.Room.Withdraw(&w.place) && w.granted.Swap(false) {
		w.Room.Free(1)
	}
}

// Help leaves the line meanwhile, or what it runs could wait for a unit that the waiter had been granted.
func (w *roomWaiter) Help(worker *sched.Worker) (helped bool) {
	if !worker.CouldRun(w.Queue) || !w.Room.Withdraw(&w.place) {
		return false
	}
	helped, w.over = w.Helper(worker)
	w.Room.Enqueue(&w.place, true)
	return helped
}

func (w *roomWaiter) Done() bool { return w.granted.Load() || w.Open.Ended() || w.over }

// Needs does not say Queued, since a running callback that is above a lowered maximum frees room too.
func (w *roomWaiter) Needs() Need {
	need := Need{Parents: true}
	if w.Holders != nil {
		need.Holders = w.Holders()
	}
	return need
}

func (*roomWaiter) Covers(*sched.Frame) bool { return false }

// PoolRoom returns the wait for room under the queue limit of q's pool.
func PoolRoom(call string, q *sched.Queue) RoomWait {
	return RoomWait{Call: call, Queue: q, Room: q.Pool().Room(), Open: q.Pool().Open()}
}

// TakeRoom takes a unit under the queue limit of q's pool, and waits for one if need be.
func TakeRoom(ctx context.Context, call string, q *sched.Queue) error {
	wait := PoolRoom(call, q)
	_, err := wait.Run(ctx)
	return err
}

// Submit queues a job that has no owner, and waits for room if need be.
func Submit(ctx context.Context, p *sched.Pool, level priority.Level, job sched.Job) error {
	q, err := p.Queue(level)
	if err == nil {
		err = TakeRoom(ctx, "Pool.SubmitContext", q)
	}
	if err != nil {
		return err
	}
	return q.Push(job)
}
