package await

import (
	"context"
	"errors"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// RoomWait describes a wait for a unit of room.
type RoomWait struct {
	Call      string
	Queue     *sched.Queue // whose pool's callbacks free the room, and whose priority is the waiter's
	Room      *sema.Semaphore
	Open      *scope.Scope     // its end gives ErrClosed
	Occupants func() Occupants // nil for a pool's room, of which no worker holds two units
	Remedy    Remedy

	// Backlog may be nil. It is what the waiter lends to.
	Backlog Backlog
	// Own may be nil. It claims the callback that the room is for, which then needs none. A waiter that has one lends to it if the
	// backlog has nothing else; and where it may not lend, it runs either as part of itself. Unless Own says that the wait is over,
	// another callback has come first.
	Own func(*sched.Claim) (claimed, over bool)
	// GiveBack may be nil. It frees a unit of another room that the waiter has taken already, and is called once unless Run
	// takes a unit of this one too.
	GiveBack func()
}

// ErrStartAgain says that a waiter has given its other unit back, because a callback that it let run might need that.
var ErrStartAgain = errors.New("the waiter must take its room again")

// Backlog has callbacks whose end makes room.
type Backlog interface {
	// Listing returns it as its queue knows it, or nil for a limited pool.
	Listing() *sched.Backlog
	// Declines reports whether a lender could do nothing for it until a callback has ended.
	Declines() bool
	// ServedBy reports whether one of its callbacks is running on a worker.
	ServedBy(*sched.Worker) bool
	// Claim takes the next.
	Claim(*sched.Claim) bool
}

// limitedPool is a limited pool as the Backlog of one wait.
type limitedPool struct {
	pool    *sched.Pool
	metCall bool // a call is next, and nobody can lend to that
}

func (*limitedPool) Listing() *sched.Backlog         { return nil }
func (l *limitedPool) ServedBy(w *sched.Worker) bool { return w.RunsOn(l.pool) }
func (l *limitedPool) Declines() bool                { return l.metCall || l.pool.Serving() }

func (l *limitedPool) Claim(c *sched.Claim) (ok bool) {
	ok, l.metCall = l.pool.Take(c)
	return ok
}

// Occupants are the callbacks that hold the units of a room.
type Occupants interface {
	// Max returns how many units there are.
	Max() int
	// Share returns how many of them cannot be freed before the callback in f has ended, and their owner, which other
	// callbacks may hold up too.
	Share(f *sched.Frame) (sched.Owner, int)
}

// sharesOf returns the units that a worker holds up, by their owner.
func sharesOf(h Occupants, w *sched.Worker) (shares map[sched.Owner]int) {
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
	ctx       context.Context
	place     sema.Waiter
	closing   scope.Listener
	signal    xsync.Signal
	granted   xsync.Bool
	outOfLine bool // it has withdrawn while a callback runs
	over      bool // its own callback has been run or refused
	gaveBack  bool
}

// Run reports whether it has taken a unit.
func (r *RoomWait) Run(ctx context.Context) (taken bool, err error) {
	if err := errs.OfContext(ctx); err != nil || r.Room.TryTake(1) {
		if err != nil && r.GiveBack != nil {
			r.GiveBack()
		}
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
	if caller := sched.Caller(wait.Pool); r.Backlog != nil && caller.MayRun(wait.Pool) && !r.Backlog.ServedBy(caller) {
		if r.Own != nil || caller.MayLend(wait.Pool) {
			wait.Helper = w
		}
	}
	err = wait.Run(ctx)
	switch {
	case w.granted.Load() && !w.over:
		return true, nil
	case err == nil && !w.over && w.gaveBack:
		return false, ErrStartAgain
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

// withdraw leaves the line, and gives back any unit that the waiter has.
func (w *roomWaiter) withdraw() {
	w.outOfLine = true
	if !w.Room.Withdraw(&w.place) && w.granted.Swap(false) {
		w.Room.Free(1)
	}
	if w.GiveBack != nil && !w.gaveBack {
		w.gaveBack = true
		w.GiveBack()
	}
}

// Help starts the backlog's next callback if nobody else will. The waiter keeps its turn meanwhile. But if that callback blocks in
// a wait, it could be waiting for the very unit that the waiter has been granted; so then the waiter steps out of the line, and
// comes back at its front.
func (w *roomWaiter) Help(worker *sched.Worker) bool {
	if l, ok := w.Backlog.(*limitedPool); ok && l.metCall || w.Done() || !worker.Stalled(w.Queue, w.Backlog.Listing()) {
		return false
	}
	take := func(c *sched.Claim) bool {
		claimed := w.Backlog.Claim(c)
		if !claimed && w.Own != nil {
			claimed, w.over = w.Own(c)
		}
		return claimed
	}
	if worker.MayLend(w.Queue.Pool()) {
		Lend(w.Call, worker, w.Queue, take, w.withdraw)
	} else {
		_, _ = worker.RunHere(w.Queue, func(c *sched.Claim) bool { // its owner is told the outcome
			w.withdraw()
			return take(c)
		})
	}
	if w.outOfLine && !w.gaveBack {
		w.outOfLine = false
		w.Room.Enqueue(&w.place, true)
	}
	return true // even if another has come first: the waiter must ask again to be woken again
}

// Lend is Worker.Lend, and waits for the loan to end.
func Lend(call string, w *sched.Worker, q *sched.Queue, take func(*sched.Claim) bool, blocking func()) {
	if l := w.Lend(q, take, blocking); l != nil {
		wait := Wait{Call: call, Pool: q.Pool(), Target: loan{l}, Signal: l.Ended(), Remedy: RefuseIfQueued}
		_ = wait.Run(context.Background()) // it has started, and so is not refused
	}
}

type loan struct{ *sched.Loan }

func (l loan) Done() bool { return l.Ended().Ended() }
func (loan) Needs() Need  { return Need{Running: true} }

func (w *roomWaiter) Done() bool { return w.granted.Load() || w.Open.Ended() || w.over || w.gaveBack }

// Needs does not say Queued, since a running callback that is above a lowered maximum frees room too.
func (w *roomWaiter) Needs() Need {
	need := Need{Parents: true, Declined: w.Backlog != nil && w.Backlog.Declines()}
	if w.Occupants != nil {
		need.Occupants = w.Occupants()
	}
	return need
}

func (*roomWaiter) Covers(*sched.Frame) bool { return false }

// poolRoom returns the wait for room under the queue limit of q's pool.
func poolRoom(call string, q *sched.Queue) RoomWait {
	p := q.Pool()
	wait := RoomWait{Call: call, Queue: q, Room: p.Room(), Open: p.Open()}
	if p.Parent() != nil {
		wait.Backlog = &limitedPool{pool: p}
	}
	return wait
}

// TakeRoom takes a unit under the queue limit of q's pool, and waits for one if need be.
func TakeRoom(ctx context.Context, call string, q *sched.Queue) error {
	wait := poolRoom(call, q)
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
