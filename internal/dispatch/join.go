package dispatch

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
)

// Join blocks until t is done. It runs inline whatever t still needs and nobody has
// taken, if f's permits cover it: the tasks that t follows, t, and its attached
// children. It runs nothing else, since an unrelated task might wait for something
// that f does only after the join.
func (f *Frame) Join(t Task) error {
	o := t.once()
	if f.inline(t, o); o.Done() {
		return nil
	}
	// Two things can give f more to do while it is blocked: a cut further down the chain, and an
	// attached child, which after the maximum is lowered only f may be left to run.
	cut := o.more().cutChan()
	for steps := chain(t); !o.Done(); {
		step := steps[len(steps)-1]
		s := step.once()
		if s.Done() && step != t {
			steps = steps[:len(steps)-1]
			continue
		}
		attached := s.more().attached.arm()
		if err := f.help(step); err != nil {
			return err
		}
		select {
		case <-s.DoneChan():
		case <-attached:
		case <-cut:
			cut = o.more().cutChan()
			steps = chain(t)
		}
	}
	return nil
}

// help does what f can for a task whose predecessor, if it has one, is done.
func (f *Frame) help(t Task) error {
	o, w := t.once(), f.worker
	if o.state.Load() == held {
		TryRelease(t) // in case the predecessor's worker has not got that far
	}
	if f.inline(t, o); o.Done() || o.line.pool.crew != w.crew {
		return nil
	}
	if family := o.family(); family != nil && f.pool().within(o.line.pool) && !w.isIn(t) {
		family.drain(context.Background(), f)
	} else if o.state.Load() != held && o.deadlocks(t, w, false) {
		return errs.ErrDeadlock
	}
	return nil
}

// inline runs t, whose state is o, inside f's callback if it can.
func (f *Frame) inline(t Task, o *Once) {
	w, l := f.worker, o.line
	if l == nil || l != f.line && !f.pool().within(l.pool) {
		return
	}
	from, ok := o.claim(false)
	if !ok {
		return
	}
	inner := w.push()
	if from == queued {
		l.bury()
		inner.assign(l, o)
	} else {
		inner.assignSpawned(o)
		if d := w.deques[l.rank]; d != nil {
			d.tidy()
		}
	}
	inner.invoke(t, false)
}
