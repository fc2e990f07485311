package task

import (
	"errors"
	"math"
	"time"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
)

// runner is a callback that takes inputs of a Map.
type runner[T, U any] struct {
	*mapping[T, U]
	needed  bool // no other is sure to take the input for which it was queued
	started bool
	slot    *slot[T, U] // whose fn it is in
}

// Run takes one input if it is run inline, so that the caller can yield the result.
func (r *runner[T, U]) Run(f *sched.Frame) {
	r.started = true
	r.spare.Store(false)
	r.ctx.enter(f)
	sched.Show(f, r.fn)
	most := uint64(math.MaxUint64)
	if f.Inline() {
		most = r.helping.Load()
	}
	for inputs := 1; ; inputs++ {
		if r.slot = r.claim(most); r.slot != nil {
			if !r.spare.Load() {
				r.queueSpare(f)
			}
			r.set.Recheck()
			r.apply()
		} else if most == math.MaxUint64 {
			return
		}
		if (f.Inline() || f.Checkpoint(inputs >= runsInATurn, 1)) && r.queueSpare(f) {
			return
		}
		most = math.MaxUint64
	}
}

// Needless is part of future.Optional.
func (r *runner[T, U]) Needless() bool { return r.failed.Load() || r.unclaimed.Empty() }

func (r *runner[T, U]) apply() {
	s, err := r.slot, r.parent.Err()
	if r.queue.Pool().Terminated() {
		err = errs.ErrCanceled
	} else if err == nil {
		s.output, err = r.fn(r.ctx.Context, s.input)
	}
	r.slot = nil
	r.resolve(s, err)
}

// claim takes the oldest unclaimed input, unless its ticket is above most.
func (m *mapping[T, U]) claim(most uint64) *slot[T, U] {
	for !m.failed.Load() {
		front, ok := m.unclaimed.Peek()
		if !ok || front.Ticket > most {
			break
		}
		if s, ok := m.unclaimed.Take(front); ok {
			return s
		}
	}
	return nil
}

func (m *mapping[T, U]) resolve(s *slot[T, U], err error) {
	var zero T
	if s.input, s.err = zero, err; err != nil {
		m.failed.Store(true)
		m.set.Recheck()
	}
	if s.done.Store(s.ticket + 1); m.awaited.Load() == s {
		m.set.Changed().Notify()
	}
}

// queueSpare reports whether a spare runner is queued, or none is needed.
func (m *mapping[T, U]) queueSpare(f *sched.Frame) bool {
	return m.failed.Load() || m.unclaimed.Empty() || !m.spare.CompareAndSwap(false, true) || m.set.AddSpare(f, &runner[T, U]{mapping: m})
}

// PartFailed makes a runner's failure that of its input, or of the one that it would have taken.
func (m *mapping[T, U]) PartFailed(job sched.Job, err error) {
	r, ok := job.(*runner[T, U])
	if !ok || r.started && r.slot == nil {
		return
	}
	if !r.started {
		if m.spare.Store(false); r.needed || errors.Is(err, errs.ErrCanceled) {
			r.slot = m.claim(math.MaxUint64)
		}
	}
	if r.slot != nil {
		m.resolve(r.slot, err)
	}
}

// oldest is a mapping as the target of its caller's wait.
type oldest[T, U any] mapping[T, U]

func (o *oldest[T, U]) Done() bool { return o.awaited.Load().isDone() }

func (o *oldest[T, U]) isUnclaimed() bool { return o.unclaimed.Head() <= o.awaited.Load().ticket }

func (o *oldest[T, U]) Needs() await.Need { return await.Need{Queued: o.isUnclaimed(), Running: true} }

func (o *oldest[T, U]) Covers(f *sched.Frame) bool {
	r, ok := future.JobOf(f).(*runner[T, U])
	return ok && r.slot == o.awaited.Load()
}

func (o *oldest[T, U]) poll() {
	o.polling.Store(false)
	o.set.Changed().Notify()
}

// Help takes a later input only if no other worker could, since the result that is awaited would wait for that.
func (o *oldest[T, U]) Help(w *sched.Worker) bool {
	if w == nil {
		return false
	}
	o.set.Watch() // a runner that fills the pool queues a spare
	most := o.awaited.Load().ticket
	if o.queue.Pool().Full() {
		most = math.MaxUint64
	} else if !o.unclaimed.Empty() && w.MayRun(o.queue.Pool()) && o.polling.CompareAndSwap(false, true) {
		time.AfterFunc(time.Millisecond, o.poll) // a worker is on its way, unless other callbacks fill the pool first
	}
	o.helping.Store(most)
	return o.unclaimed.Head() <= most && o.set.Help(w)
}
