package await

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/priority"
)

// RoomWait describes a wait for a unit of room.
type RoomWait struct {
	Call  string
	Queue *sched.Queue // whose pool's callbacks free the room, and whose rank is the waiter's
	Room  *sched.Room
	Open  *scope.Scope // its end gives ErrClosed

	// Share may be nil. It is that of a Divided target, whose parts are the room's Size units.
	Share func(f *sched.Frame) (sched.Owner, int)
	Size  int

	// Helper may be nil. The wait ends without a unit once Over reports true, and Interrupt makes it ask.
	Helper    Helper
	Over      func() bool
	Interrupt <-chan struct{}
	Remedy    Remedy
}

// Run reports whether it has taken a unit. One that arrives just as the wait fails is kept.
func (r *RoomWait) Run(ctx context.Context) (taken bool, err error) {
	w, reused := r.Room.Spares.Get().(*roomWaiter)
	if !reused {
		w = new(roomWaiter)
		w.closing.Value = w.Signal().Notify
	}
	w.open, w.over, w.share, w.size = r.Open, r.Over, r.Share, r.Size
	r.Room.Enqueue(&w.RoomWaiter, r.Queue)
	defer func() { // a helper's Goexit comes this way too
		if r.Open.Remove(&w.closing); !taken && !r.Room.Withdraw(&w.RoomWaiter) && w.Granted() {
			r.Room.Free(1)
		}
		w.over, w.share = nil, nil
		r.Room.Spares.Put(w)
	}()
	r.Open.Add(&w.closing)
	wait := Wait{
		Call: r.Call, Pool: r.Queue.Pool(), Target: w, Signal: w.Signal(),
		Interrupt: r.Interrupt, Remedy: r.Remedy,
	}
	if r.Helper != nil {
		wait.Helper = &roomHelper{*r, w}
	}
	switch err := wait.Run(ctx); {
	case w.Granted():
		return true, nil
	case err == nil && r.Open.Ended():
		return false, errs.ErrClosed
	default:
		return false, err
	}
}

// roomHelper leaves the line while it helps, or what it runs could wait for a unit that it had been granted.
type roomHelper struct {
	RoomWait
	waiter *roomWaiter
}

func (h *roomHelper) Help(w *sched.Worker) bool {
	if !w.CouldRun(h.Queue) || !h.Room.Withdraw(&h.waiter.RoomWaiter) {
		return false
	}
	helped := h.Helper.Help(w)
	h.Room.Enqueue(&h.waiter.RoomWaiter, h.Queue)
	return helped
}

type roomWaiter struct {
	sched.RoomWaiter
	open    *scope.Scope
	closing scope.Listener
	over    func() bool
	share   func(*sched.Frame) (sched.Owner, int)
	size    int
}

func (w *roomWaiter) Done() bool { return w.Granted() || w.open.Ended() || w.over != nil && w.over() }

// Needs does not say Queued, since a running callback that is above a lowered maximum frees room too.
func (w *roomWaiter) Needs() Need                             { return Need{Parents: true, Running: w.share != nil} }
func (w *roomWaiter) Share(f *sched.Frame) (sched.Owner, int) { return w.share(f) }
func (w *roomWaiter) Whole() int                              { return w.size }

func (w *roomWaiter) Covers(f *sched.Frame) bool {
	if w.share == nil {
		return false
	}
	_, n := w.share(f)
	return n > 0
}

// PoolRoom returns the wait for room under the queue limit of q's pool.
func PoolRoom(call string, q *sched.Queue) RoomWait {
	p := q.Pool()
	return RoomWait{Call: call, Queue: q, Room: p.Room(), Open: p.Open()}
}

// TakeRoom takes a unit under the queue limit of q's pool, and waits for one if need be.
func TakeRoom(ctx context.Context, call string, q *sched.Queue) error {
	if err := errs.OfContext(ctx); err != nil || q.Pool().Room().TryTake(1) {
		return err
	}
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
