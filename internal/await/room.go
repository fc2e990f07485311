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
	Queue     *sched.Queue // gives the waiter's priority, and the pool whose callbacks free the room
	Room      *sema.Semaphore
	Open      *scope.Scope     // the wait gives ErrClosed once this has ended
	Occupants func() Occupants // nil for a pool's room, of which no worker occupies two units
	Remedy    Remedy

	// Backlog, if not nil, has the callbacks to which a waiting worker may lend its permits.
	Backlog Backlog
	// Own, if not nil, claims the callback that the waiter wants room for, which then needs none. The waiter lends to that
	// callback if the backlog has no other; where it may not lend, it runs either of them in an inner frame. Own leaves over
	// false if another callback has come first, and then the wait goes on.
	Own func(*sched.Claim) (claimed, over bool)
	// GiveBack, if not nil, frees a unit of another room that the waiter has taken already. It is called once, unless Run
	// takes a unit of this room too.
	GiveBack func()
}

// ErrStartAgain says that a waiter has given its other unit back, because a callback that it let run might need that.
var ErrStartAgain = errors.New("the waiter must take its room again")

// Backlog has callbacks whose end makes room.
type Backlog interface {
	// Listing returns the scheduler's record of the backlog, or nil for a limited pool.
	Listing() *sched.Backlog
	// Declines reports whether a lender could do nothing for it until a callback has ended.
	Declines() bool
	// ServedBy reports whether one of its callbacks is running on a worker.
	ServedBy(*sched.Worker) bool
	// Claim takes its next callback, and reports whether it has.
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

// Occupants are the callbacks that occupy the units of a room.
type Occupants interface {
	// Max returns how many units there are.
	Max() int
	// Share returns how many units cannot be freed before the callback in f has ended, and the owner of those units. Other
	// callbacks may delay the same owner.
	Share(f *sched.Frame) (sched.Owner, int)
}

// sharesOf returns, by owner, how many units cannot be freed before the worker's callbacks have ended.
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
	position  sema.Waiter
	closing   scope.Listener
	signal    xsync.Signal
	granted   xsync.Bool
	withdrawn bool // it has given up its position while a callback runs
	over      bool // its own callback has been run or refused
	gaveBack  bool
}

// Run waits for a unit, and reports whether it has taken one. False with no error means that Own has ended the wait.
func (r *RoomWait) Run(ctx context.Context) (taken bool, err error) {
	if err := errs.OfContext(ctx); err != nil || r.Room.TryTake(1) {
		if err != nil && r.GiveBack != nil {
			r.GiveBack()
		}
		return err == nil, err
	}
	w := &roomWaiter{RoomWait: *r, ctx: ctx}
	w.position.Grantee, w.position.Rank, w.closing.Value = w, r.Queue.Rank(), w.signal.Notify
	r.Room.Enqueue(&w.position, false)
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

// Grant takes the unit and wakes the waiter. It declines if the context has ended, which wakes the waiter too.
func (w *roomWaiter) Grant() bool {
	if w.ctx.Err() != nil {
		return false
	}
	w.granted.Store(true)
	w.signal.Notify()
	return true
}

// withdraw gives up the waiter's position, and gives back any unit that it has.
func (w *roomWaiter) withdraw() {
	w.withdrawn = true
	if !w.Room.Withdraw(&w.position) && w.granted.Swap(false) {
		w.Room.Free(1)
	}
	if w.GiveBack != nil && !w.gaveBack {
		w.gaveBack = true
		w.GiveBack()
	}
}

// Help starts the backlog's next callback if nobody else will. The waiter keeps its position meanwhile. But if that callback
// blocks in a wait, it could be waiting for the very unit that the waiter has been granted; so then the waiter withdraws, and
// afterwards comes back ahead of the others.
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
	if w.withdrawn && !w.gaveBack {
		w.withdrawn = false
		w.Room.Enqueue(&w.position, true)
	}
	return true // even if another has come first: the waiter must ask again to be woken again
}

// Lend runs the callback that take claims with w's permits, as Worker.Lend does, and waits for it to end.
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

// Needs asks for the end of a running callback. It leaves Queued unset, since one above a lowered maximum frees room too.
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
func Submit(ctx context.Context, call string, p *sched.Pool, level priority.Level, job sched.Job) error {
	q, err := p.Queue(level)
	if err == nil {
		err = TakeRoom(ctx, call, q)
	}
	if err != nil {
		return err
	}
	return q.Push(job)
}
