package dispatch

import (
	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/stress"
)

// Task is a job that runs at most once, and can be cancelled and awaited. A type
// becomes one by embedding [Once].
type Task interface {
	Job
	// End is called exactly once, before any waiter wakes, with the callback's outcome
	// or the reason why it did not run. It should drop the task's function.
	End(err error)
	once() *Once
}

// Once is the state of a Task:
//
//	held ---> queued --+
//	  |       spawned -+--> claimed --> done
//	  +----------------+
//
// Workers, joiners and cancellers race for the step to claimed by compare-and-swap.
// The winner alone runs or discards the task, and resolves it. An entry that it leaves
// in a line or a deque is a tombstone.
type Once struct {
	state    atomic.Uint32
	attached bool // CancelPending spares it
	line     *line
	extra    atomic.Pointer[extra]
}

const (
	held uint32 = iota
	queued
	queuedWithRoom // and holding a unit of the queue limit
	spawned
	claimed
	done
)

// extra is what a task that is spawned, joined and succeeds does without.
type extra struct {
	err      error // written before the task is done
	ended    watch
	member   *member // its own, or that of whoever spawned it
	family   atomic.Pointer[Batch]
	attached watch // awaits the family
	sequence
}

func (o *Once) once() *Once { return o }

func (o *Once) more() *extra {
	if o.extra.Load() == nil {
		o.extra.CompareAndSwap(nil, new(extra))
	}
	return o.extra.Load()
}

// SubmitTask queues t. If it returns an error, t has been resolved with it.
func (e *Env) SubmitTask(t Task) error {
	if err := e.Hold(t); err != nil {
		return err
	}
	return Release(t, e.Call)
}

// Hold binds t to the environment and leaves it for Release to queue. If it returns
// an error, t has been resolved with it.
func (e *Env) Hold(t Task) (err error) {
	o := t.once()
	o.line, err = e.open()
	if err == nil && e.Group != nil {
		m := &member{task: t}
		o.more().member = m
		if err = e.Group.add(m, e.OnCancel); err != nil {
			o.more().member = nil
		}
	}
	if err != nil {
		Refuse(t, errs.In(e.Call, err))
	}
	return err
}

// Refuse resolves a task that nobody else knows of.
func Refuse(t Task, err error) {
	t.once().state.Store(claimed)
	resolve(t, err)
}

// Release queues a held task. If it returns an error, t has been resolved with it. A
// task that is no longer held is left alone.
func Release(t Task, call string) error {
	err := enqueue(t, true)
	if err == nil || !t.once().state.CompareAndSwap(held, claimed) {
		return nil
	}
	resolve(t, errs.In(call, err))
	return err
}

// TryRelease is Release for a task that has been accepted already: it ignores the
// queue limit, and if the pool is closing reports false and leaves the task held.
func TryRelease(t Task) bool { return enqueue(t, false) == nil }

func enqueue(t Task, limited bool) error {
	o := t.once()
	l := o.line
	if !l.enter() {
		return errs.ErrClosed
	}
	defer l.leave()
	to := queued
	if limited && l.pool.room != nil {
		if err := l.pool.takeRoom(); err != nil {
			return err
		}
		to = queuedWithRoom
	}
	if o.state.CompareAndSwap(held, to) {
		stress.Yield()
		l.queue.Push(t, taskTag)
		l.announce()
	} else if to == queuedWithRoom {
		l.pool.room.free()
	}
	return nil
}

// claim takes the task from whichever of the allowed states it is in, and returns that.
func (o *Once) claim(evenHeld bool) (from uint32, ok bool) {
	for {
		from = o.state.Load()
		if from >= claimed || from == held && !evenHeld {
			return from, false
		}
		stress.Yield()
		if o.state.CompareAndSwap(from, claimed) {
			if from == queuedWithRoom {
				o.line.pool.room.free()
				from = queued
			}
			return from, true
		}
	}
}

// takeTask claims a task that has been taken from the front of l.
func (f *Frame) takeTask(l *line, t Task) Job {
	o := t.once()
	if _, ok := o.claim(false); !ok {
		l.swept.Inc()
		return nil
	}
	f.assign(l, o)
	return t
}

// Cancel keeps t from starting, and reports whether it was in time.
func Cancel(t Task) bool {
	ok := withdraw(t)
	if ok {
		resolve(t, errs.ErrCanceled)
	}
	return ok
}

// withdraw claims t and counts it as cancelled. The caller must resolve it.
func withdraw(t Task) bool {
	o := t.once()
	from, ok := o.claim(true)
	switch l := o.line; {
	case !ok:
	case from == queued:
		l.pool.canceled.Inc()
		l.bury()
	default:
		l.countCanceled(1)
	}
	return ok
}

// bury records that an entry of the line has become a tombstone.
func (l *line) bury() {
	l.killed.Inc()
	l.emptied()
}

func (o *Once) finish(job Job, out outcome) {
	if sequels := o.complete(job.(Task), out.err); sequels != nil {
		release(sequels)
	}
}

// resolve makes a claimed task done, and releases its sequels.
func resolve(t Task, err error) { t.once().finish(t, outcome{err: err}) }

// complete stores done and then looks for an extra; waiters and Follow make the extra
// and then look for done.
func (o *Once) complete(t Task, err error) (sequels []Task) {
	if err != nil {
		o.more().err = err
	}
	t.End(err)
	o.state.Store(done)
	x := o.extra.Load()
	if x == nil {
		return nil
	}
	sequels = x.unlink()
	if m := x.member; m != nil && m.task == t {
		m.ended()
	}
	x.ended.notify()
	return sequels
}

// Done reports whether the task has been resolved.
func (o *Once) Done() bool { return o.state.Load() == done }

// Err returns what a done task was resolved with.
func (o *Once) Err() error {
	if x := o.extra.Load(); x != nil {
		return x.err
	}
	return nil
}

func (o *Once) family() *Batch {
	if x := o.extra.Load(); x != nil {
		return x.family.Load()
	}
	return nil
}
