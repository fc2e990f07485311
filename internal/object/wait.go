package object

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Done reports whether no callback is owed, queued, or running and still associated. It takes no lock, so it reads in the
// order in which a callback moves on, and reads the counts twice to see that nothing moved. It reads owed again last, because
// a callback that is being cancelled goes back to being owed.
func (o *Object) Done() bool { return o.owed.Load() == 0 && o.isQuiet() && o.owed.Load() == 0 }

// isQuiet reports whether no callback is queued, or running and still associated.
func (o *Object) isQuiet() bool {
	counts := o.counts.Load()
	return counts&runningMask == 0 && !o.Queued() && o.counts.Load() == counts
}

// Running reports whether a callback that is still associated has started and not ended.
func (o *Object) Running() bool { return o.counts.Load()&runningMask != 0 }

// Changed returns the signal that is notified when the object may have become idle.
func (o *Object) Changed() *xsync.Signal { return &o.idle }

// Finished reports whether the object is idle, disassociated callbacks included.
func (o *Object) Finished() bool { return o.Done() && o.apart.Load() == 0 }

// settle wakes the waiters if the object may be idle, and disposes of it if it is also closed. Call it after any change that
// could make it idle.
func (o *Object) settle() {
	closed := o.stage.Load() == disarmed
	if !closed && !o.idle.Armed() {
		return
	}
	owed := o.owed.Load() != 0
	if owed && o.member == nil || !o.isQuiet() { // a group's waits do not cover all that is owed
		return
	}
	if closed && !owed && o.owed.Load() == 0 && o.apart.Load() == 0 && o.stage.CompareAndSwap(disarmed, disposed) {
		o.body.Dispose()
		o.member.Ended()
	}
	o.idle.Notify()
}

// target is one of the waits for an object.
type target struct {
	*Object
	discard bool // what is queued is discarded
	all     bool // it is a group's wait or close, so disassociated callbacks count
	closing bool // it is a group's close
}

// Covers is part of await.Target. The object itself is the commonest target, and needs no allocation.
func (o *Object) Covers(f *sched.Frame) bool { return (&target{Object: o}).Covers(f) }

// Needs is part of await.Target.
func (o *Object) Needs() await.Need { return (&target{Object: o}).Needs() }

func (t *target) Done() bool {
	return !t.owes() && t.isQuiet() && !t.owes() && (!t.all || t.apart.Load() == 0)
}

// owes reports whether the wait covers an unfinished operation.
func (t *target) owes() bool {
	if t.owed.Load() == 0 {
		return false
	}
	op, ok := t.body.(operator)
	return !ok || !t.all || t.discard || op.Owes(t.closing)
}

func (t *target) Covers(f *sched.Frame) bool {
	if h := t.TurnOwnerIn(f); h != nil && !t.discard && h.Share() > 1 {
		return true
	}
	return f.Delays(t.Object) || t.all && f.Delays(disassociated{t.Object})
}

func (t *target) Needs() await.Need {
	_, operates := t.body.(operator)
	queued := !t.discard && (operates && t.owes() || t.Queued())
	started := t.Running() || t.all && t.apart.Load() != 0
	need := await.Need{Queued: queued, Running: started, Parents: started, Owner: t.Object}
	if t.apart.Load() != 0 {
		need.Running, need.Owner = true, nil
	}
	return need
}

// Wait blocks until the object is idle. If cancel is set it discards what is queued, and whatever is
// posted until it returns.
func (o *Object) Wait(ctx context.Context, call string, cancel bool) error {
	return errs.In(call, o.wait(ctx, call, cancel))
}

func (o *Object) wait(ctx context.Context, call string, cancel bool) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if o.Done() {
		return nil
	}
	wait := await.Wait{Call: call, Pool: o.Pool(), Target: o, Signal: &o.idle}
	if cancel {
		wait.Target = &target{Object: o, discard: true}
		if err := wait.Check(); err != nil {
			return err
		}
		o.StartCancelling()
		defer o.place.Update(func() { o.cancelling.Add(-1) })
	}
	return wait.Run(ctx)
}

// StartCancelling discards what is queued, and from then on whatever is submitted.
func (o *Object) StartCancelling() {
	o.Cancel(func() (uint64, func()) {
		o.cancelling.Add(1)
		return o.drop()
	})
	if op, ok := o.body.(operator); ok {
		op.AbortAll()
	}
}

// Close refuses further posts and disarms the object. What is queued still runs.
func (o *Object) Close() {
	o.member.ClosedItself()
	o.close()
}

func (o *Object) close() {
	o.place.Update(func() { o.stage.CompareAndSwap(open, closing) })
	o.body.Disarm()
	o.stage.CompareAndSwap(closing, disarmed)
	o.settle()
}

// CloseMember is part of cleanup.Member.
func (o *Object) CloseMember(cancel bool) {
	if cancel {
		o.member.Canceled(1)
		o.place.Update(func() { o.cancelling.Add(1) }) // or what disarming aborts could start before CancelMember
	}
	o.close()
}

// CancelMember is part of cleanup.Member.
func (o *Object) CancelMember() (finish func()) {
	o.StartCancelling() // for good
	return nil
}

// MemberWait is part of cleanup.Member.
func (o *Object) MemberWait(call string, why cleanup.Purpose) await.Wait {
	t := &target{Object: o, discard: why == cleanup.Cancelling, closing: why == cleanup.Draining, all: true}
	return await.Wait{Call: call, Pool: o.Pool(), Target: t, Signal: &o.idle}
}
