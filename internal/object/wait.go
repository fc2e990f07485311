package object

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
)

// isIdle reports whether no callback is owed, queued, or running and still associated. It reads in the
// order in which a callback moves on, except that equal takes and posts, with the posts read last, show
// that nothing moved. Cancelling moves it back to being owed.
func (o *Object) isIdle() bool { return o.owed.Load() == 0 && o.isQuiet() && o.owed.Load() == 0 }

// isQuiet is isIdle, but for what is owed.
func (o *Object) isQuiet() bool {
	counts := o.counts.Load()
	if b := o.backed(); b != nil {
		return counts&runningMask == 0 && b.backlog.Len() == 0 && o.counts.Load() == counts
	}
	return counts&runningMask == 0 && pending(o.posted.Load()>>1, counts) == 0
}

// Finished reports whether the object is idle, disassociated callbacks included.
func (o *Object) Finished() bool { return o.isIdle() && o.apart.Load() == 0 }

// settle follows whatever may have made the object idle.
func (o *Object) settle() {
	closed := o.stage.Load() == disarmed
	if !closed && !o.idle.Armed() {
		return
	}
	owed := o.owed.Load() != 0
	if owed && o.member == nil || !o.isQuiet() { // a group's waits do not cover all that is owed
		return
	}
	if closed && !owed && o.owed.Load() == 0 && o.apart.Load() == 0 && o.stage.CompareAndSwap(disarmed, released) {
		o.body().Release()
		o.member.Ended()
	}
	o.idle.Notify()
}

// target is one of the waits for an object.
type target struct {
	*Object
	discard bool // what is queued is discarded
	all     bool // it is a group's, so disassociated callbacks count
	closing bool // it is a group's close
}

// idle is the commonest target, in a form that needs no allocation.
type idle Object

func (o *idle) Done() bool                 { return (*Object)(o).isIdle() }
func (o *idle) Covers(f *sched.Frame) bool { return (&target{Object: (*Object)(o)}).Covers(f) }
func (o *idle) Needs() await.Need          { return (&target{Object: (*Object)(o)}).Needs() }

func (t *target) wait(call string) await.Wait {
	return await.Wait{Call: call, Pool: t.Pool(), Target: t, Signal: &t.idle}
}

func (t *target) Done() bool {
	return !t.owes() && t.isQuiet() && !t.owes() && (!t.all || t.apart.Load() == 0)
}

// owes reports whether the wait covers an unfinished operation.
func (t *target) owes() bool {
	if t.owed.Load() == 0 {
		return false
	}
	op, ok := t.body().(operator)
	return !ok || !t.all || t.discard || op.Owes(t.closing)
}

func (t *target) Covers(f *sched.Frame) bool {
	if b := t.backed(); b != nil && !t.discard && b.holdsUpOthers(f) {
		return true
	}
	return f.HoldsUp((*source)(t.Object)) || t.all && f.HoldsUp((*disassociated)(t.Object))
}

func (t *target) Needs() await.Need {
	_, operates := t.body().(operator)
	queued := !t.discard && (operates && t.owes() || t.Queued())
	started := t.counts.Load()&runningMask != 0 || t.all && t.apart.Load() != 0
	return await.Need{Queued: queued, Running: started, Parents: started}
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
	if o.isIdle() {
		return nil
	}
	wait := await.Wait{Call: call, Pool: o.Pool(), Target: (*idle)(o), Signal: &o.idle}
	if cancel {
		wait.Target = &target{Object: o, discard: true}
		if err := wait.Check(); err != nil {
			return err
		}
		o.startCancelling()
		defer o.place.Update(func() { o.cancelling.Add(-1) })
	}
	return wait.Run(ctx)
}

func (o *Object) startCancelling() {
	o.place.Update(func() {
		o.cancelling.Add(1)
		o.discard()
	})
	o.discarded()
	if op, ok := o.body().(operator); ok {
		op.AbortAll()
	}
}

// Close refuses further posts and disarms the object. What is queued still runs.
func (o *Object) Close() {
	o.member.Released()
	o.close()
}

func (o *Object) close() {
	o.place.Update(func() { o.stage.CompareAndSwap(open, closing) })
	o.body().Disarm()
	o.stage.CompareAndSwap(closing, disarmed)
	o.settle()
}

// member is Object as its cleanup group sees it.
type member Object

func (m *member) Close(cancel bool) {
	if cancel {
		m.member.Canceled()
		m.place.Update(func() { m.cancelling.Add(1) }) // or what disarming aborts could start before Discard
	}
	(*Object)(m).close()
}

func (m *member) Discard() (finish func()) {
	(*Object)(m).startCancelling() // for good
	return nil
}

func (m *member) Wait(call string, why cleanup.Purpose) await.Wait {
	return (&target{Object: (*Object)(m), discard: why == cleanup.Cancelling, closing: why == cleanup.Draining, all: true}).wait(call)
}
