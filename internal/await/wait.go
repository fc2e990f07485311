// Package await has the one way to block until callbacks have done something. Since every such wait passes
// through here, it alone helps, finds deadlocks, and tells a snapshot what a worker is waiting for.
package await

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Target is what a wait waits for.
type Target interface {
	// Done reports whether the wait is over.
	Done() bool
	// Covers reports whether the wait cannot be over before the callback in f has ended.
	Covers(f *sched.Frame) bool
	// Needs says which of its callbacks have yet to end.
	Needs() Need
}

// Need describes the unfinished callbacks that a target has on the wait's pool.
type Need struct {
	Queued  bool // some have yet to start
	Running bool // some may be running, so Covers may be true
	// Parents is set if some have started, which either are running or await their attached children.
	Parents bool

	Owner     sched.Owner // if not nil, the target covers only callbacks that delay this owner
	Occupants Occupants   // if not nil, the wait needs any one of the units that these occupy
	Declined  bool        // the wait's Helper will not run what is queued
}

// A Continuation is a Target whose callback may not be submitted until another target is done.
type Continuation interface {
	// Antecedent returns that other target and its pool, or nil.
	Antecedent() (Target, *sched.Pool)
}

// A Helper lets a waiter do some of the work that it is waiting for.
type Helper interface {
	// Help does some of what the target needs, and reports whether it found any. The caller is the
	// worker w, or with a nil w no worker.
	Help(w *sched.Worker) bool
}

// Remedy is what can be done about a wait that is part of a deadlock.
type Remedy uint8

// The remedies.
const (
	Refuse         Remedy = iota // the wait gives ErrDeadlock
	JoinOrRefuse                 // it gives ErrMustRun if running the callback would end the deadlock
	RefuseIfQueued               // it cannot be refused once its callback has started
	Run                          // it gives ErrMustRun, since the waiter can always run the callback itself
	RefuseLast                   // it is refused only if no other wait in the cycle can be
)

// Wait describes one blocking call.
//
// No wake-up is lost because whoever makes the target Done, or gives a Helper more to do, notifies
// Signal afterwards; and the waiter arms Signal and then looks again before it blocks. Signal may be
// notified at other times too.
type Wait struct {
	Call      string      // the public call that waits
	Pool      *sched.Pool // where the target's callbacks run
	Target    Target
	Signal    *xsync.Signal
	Helper    Helper          // may be nil
	Interrupt <-chan struct{} // may be nil; ends the wait with no error
	Remedy    Remedy
	Spins     bool // another core is about to end the wait, so it may be worth a spin
}

// Run blocks until the target is done. It gives up with ctx's error, or as its Remedy says.
func (wait *Wait) Run(ctx context.Context) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if wait.Target.Done() {
		return nil
	}
	w := sched.Caller(wait.Pool)
	defer w.EndWait()
	if wait.Spins && (wait.Helper == nil || !wait.Helper.Help(w) || !wait.Target.Done()) {
		spinner := wait.Pool.Waiters()
		done, gaveUp := spinner.Spin(wait.Target.Done)
		if done {
			spinner.Paid(true)
		} else {
			defer spinner.Woke(gaveUp)
		}
	}
	if wait.Spins && wait.Target.Done() {
		return nil
	}
	if w == nil && wait.Helper == nil && wait.Interrupt == nil && ctx.Done() == nil {
		for done := false; !done; done = wait.Target.Done() {
			wait.Signal.Sleep(wait.Target)
		}
		return nil
	}
	for woken := (<-chan struct{})(nil); ; {
		switch {
		case wait.Helper != nil && wait.Helper.Help(w):
			woken = nil
		case woken == nil:
			woken = wait.Signal.Arm()
		default:
			events := wakeUps{woken, ctx.Done(), wait.Interrupt, nil}
			if w == nil {
				events.await()
			} else if err := wait.block(ctx, w, events); err != nil {
				return err
			}
			woken = nil
			if isClosed(wait.Interrupt) {
				return nil
			}
		}
		if wait.Target.Done() {
			if woken != nil {
				wait.Signal.Notify() // a channel left armed could be closed from another synctest bubble, which is fatal
			}
			return nil
		}
		if woken == nil && ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// wakeUps are the channels whose closing wakes a waiter. Any but the first may be nil.
type wakeUps struct{ signal, ctx, interrupt, permit <-chan struct{} }

func (e *wakeUps) await() {
	if e.ctx == nil && e.interrupt == nil && e.permit == nil {
		<-e.signal
		return
	}
	select {
	case <-e.signal:
	case <-e.ctx:
	case <-e.interrupt:
	case <-e.permit:
	}
}

func (e *wakeUps) happened() bool {
	return isClosed(e.signal) || isClosed(e.ctx) || isClosed(e.interrupt) || isClosed(e.permit)
}

func isClosed(ch <-chan struct{}) bool {
	if ch == nil {
		return false
	}
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// block lists a worker as blocked, and sleeps until it is woken. It returns an error if the wait is part of a deadlock.
func (wait *Wait) block(ctx context.Context, w *sched.Worker, events wakeUps) error {
	if err := wait.checkSelf(w); err != nil {
		return err
	}
	b := &blockedWait{Wait: *wait, worker: w, events: events}
	_, b.hasDeadline = ctx.Deadline()
	b.shown = &b.Wait
	b.events.permit = w.Block(&b.shown)
	defer w.Unblock()
	b.enter()
	b.events.await()
	return b.leave()
}

// Check returns ErrDeadlock if the caller would be waiting for itself. It does not block, so a call can find that out
// before it changes anything.
func (wait *Wait) Check() error {
	if wait.Target.Done() {
		return nil
	}
	return wait.checkSelf(sched.Caller(wait.Pool))
}

// checkSelf returns ErrDeadlock if the worker, which may be nil, would wait for itself.
func (wait *Wait) checkSelf(w *sched.Worker) error {
	if w == nil {
		return nil
	}
	if covers(wait.Target, w) || wait.occupiesAllRoom(w) {
		return cycleError(describe(w, wait) + ", which waits for that same callback")
	}
	only := needsOnly(wait.Pool, w)
	if only == nil || wait.Helper != nil && w.MayRun(wait.Pool) {
		return nil
	}
	// Once nobody else is running, a callback that has started and not ended can only be waiting for its attached children.
	alone := !wait.Pool.Exceeded()
	if need := wait.Target.Needs(); need.Queued || need.Parents && alone {
		return cycleError(describe(w, wait) + ", which needs the caller's own worker: the only one of " + only.String())
	}
	return nil
}

// covers reports whether the target covers any of the worker's frames.
func covers(t Target, w *sched.Worker) bool {
	for f := range w.Frames {
		if t.Covers(f) {
			return true
		}
	}
	return false
}

// occupiesAllRoom reports whether the wait is for room, none of which can be freed before the worker has moved on.
func (wait *Wait) occupiesAllRoom(w *sched.Worker) bool {
	room, ok := wait.Target.(*roomWaiter)
	if !ok || room.Occupants == nil {
		return false
	}
	occupants, total := room.Occupants(), 0
	for _, units := range sharesOf(occupants, w) {
		total += units
	}
	return total >= occupants.Max()
}

// needsOnly returns p, or a pool above it, on which nothing can start until the worker moves on; or nil.
func needsOnly(p *sched.Pool, w *sched.Worker) *sched.Pool {
	if w.Of(p) == nil {
		return nil
	}
	for ; p != nil; p = p.Parent() {
		if p.Max() == 1 && (w.RunsOn(p) || p.Serial()) { // a serial pool has no other, even outside a callback
			return p
		}
	}
	return nil
}
