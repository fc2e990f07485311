// Package future has one-shot callbacks that can be cancelled and awaited: tasks, their continuations and
// attached children, calls, and the joins that run them on their waiters.
package future

import (
	"context"
	"errors"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Job is a callback that runs at most once. A type becomes one by embedding [Task].
type Job interface {
	sched.Owner
	// End is called exactly once, before any waiter wakes, with the callback's outcome or the reason
	// why it did not run. It should drop the user's function.
	End(err error)
	task() *Task
}

// Task is the state of a Job. Workers, joiners and cancellers race for its entry, and the one who gets
// it runs or discards the job and then resolves the task.
type Task struct {
	entry   sched.Entry
	changed xsync.Signal // wakes waiters: notified for a new attached child, and ended once the task is done
	extra   xsync.Pointer[extra]
}

// extra has the fields that are allocated only on demand. A task that is spawned, joined and succeeds needs none of them.
type extra struct {
	err    error        // written before the task is done
	ended  xsync.Signal // for DoneChan alone, which must not close early
	member *cleanup.Membership
	life   sched.Lifetime // of that membership or of a context, or of whoever spawned the task
	family xsync.Pointer[family]
	chain
}

func (t *Task) task() *Task { return t }

func (t *Task) more() *extra {
	if t.extra.Load() == nil {
		t.extra.CompareAndSwap(nil, new(extra))
	}
	return t.extra.Load()
}

func (t *Task) pool() *sched.Pool { return t.entry.Queue().Pool() }

// Submit prepares j and queues it. If it returns an error, the task has been resolved with it.
func Submit(env *cleanup.Env, j Job, call string) error {
	if err := Prepare(env, j, call); err != nil {
		return err
	}
	return j.task().Enqueue(call)
}

// Bind prepares a task that is in no cleanup group, which cannot fail.
func Bind(q *sched.Queue, j Job) { j.task().entry.Bind(q, j) }

// Prepare binds j to an environment, and leaves it for Dispatch to queue. If it returns an error, the task
// has been resolved with it, in the name of call.
func Prepare(env *cleanup.Env, j Job, call string) error {
	q, err := env.Queue()
	if err != nil {
		Refuse(j, errs.In(call, err))
		return err
	}
	return prepare(env, q, j, call)
}

func prepare(env *cleanup.Env, q *sched.Queue, j Job, call string) (err error) {
	t := j.task()
	t.entry.Bind(q, j)
	if env.Group != nil {
		x := t.more()
		x.member = env.NewMembership(t)
		x.life, err = x.member.Lifetime(), x.member.Join()
	}
	if err != nil {
		Refuse(j, errs.In(call, err))
	}
	return err
}

// Refuse resolves a task with err, without running it. Nobody else may know of the task yet.
func Refuse(j Job, err error) {
	t := j.task()
	if t.entry.Queue() != nil {
		t.entry.Refuse()
	}
	t.complete(j, err)
}

// Enqueue takes room under the queue limit, and dispatches the task. If there is no room, it resolves the task with that error.
func (t *Task) Enqueue(call string) error {
	if err := t.pool().TakeRoom(); err != nil {
		return t.refuse(call, err)
	}
	return t.Dispatch(call, sched.UsesRoom)
}

// Dispatch queues a prepared task, as Entry.Submit does. If it returns an error, the task has been resolved with it, in
// the name of call. A task that has been dispatched or cancelled already is left alone.
func (t *Task) Dispatch(call string, flags sched.Flags) error {
	if err := t.entry.Submit(flags); err != nil {
		return t.refuse(call, err)
	}
	return nil
}

func (t *Task) refuse(call string, err error) error {
	if !t.entry.Refuse() {
		return nil
	}
	t.Finish(errs.In(call, err))
	return err
}

// TryDispatch queues a task that has been accepted already, and so ignores the queue limit. If the pool is closing it
// reports false, and the task stays prepared.
func (t *Task) TryDispatch() bool { return t.entry.Submit(0) == nil }

// Spawn queues j on the deque of f's worker.
func Spawn(f *sched.Frame, j Job) { spawn(f, j, 0) }

func spawn(f *sched.Frame, j Job, flags sched.Flags) {
	t, p := j.task(), f.Pool()
	if life := f.Lifetime(); life != nil {
		t.more().life = life
	}
	if p.Terminated() {
		Bind(f.Queue(), j)
	} else {
		f.Spawn(&t.entry, j, flags)
	}
	if p.Terminated() { // perhaps only now, when its discard has passed this deque
		t.Cancel()
	}
}

// Cancel keeps the task from starting, and reports whether it was in time.
func (t *Task) Cancel() bool { return t.CancelWith(errs.ErrCanceled) }

// CancelWith is like Cancel, but resolves the task with err.
func (t *Task) CancelWith(err error) bool {
	ok := t.withdraw()
	if ok {
		t.Finish(err)
	}
	return ok
}

// Under ties a prepared task to ctx. If ctx ends before the task starts, the task is cancelled with the error from why. The
// callback's context has ctx's values, and ends with it.
func (t *Task) Under(ctx context.Context, why func() error) {
	x := t.more()
	life := &contextLife{ctx: ctx, outer: x.life}
	x.life = life
	if ctx.Done() != nil {
		stop := context.AfterFunc(ctx, func() {
			t.CancelWith(why())
			life.End()
		})
		t.OnEnd(func() { stop() })
	}
}

type contextLife struct {
	scope.Lazy
	ctx   context.Context
	outer sched.Lifetime // or nil
}

func (l *contextLife) Get(labels context.Context, pool *scope.Scope) *scope.Scope {
	if l.outer != nil {
		pool = l.outer.Get(labels, pool)
	}
	return l.Lazy.Get(l.ctx, pool)
}

// OnEnd calls fn once the task is done, which may be now.
func (t *Task) OnEnd(fn func()) {
	x := t.more()
	x.mu.Lock()
	late := t.Done()
	if !late {
		x.onEnd = append(x.onEnd, fn)
	}
	x.mu.Unlock()
	if late {
		fn()
	}
}

func (t *Task) withdraw() bool { return !t.Done() && t.entry.Withdraw() }

func (t *Task) job() Job { return t.entry.Owner().(Job) }

// Finish makes a task done, and dispatches its continuations. Only whoever got the entry may call it.
func (t *Task) Finish(err error) {
	if next := t.complete(t.job(), err); next != nil {
		dispatchAll(next)
	}
}

// complete makes the task done, and returns its continuations. It marks the task done and then looks for an extra, while
// DoneChan, OnEnd and Follow make the extra and then look whether it is done, so one side always sees the other.
func (t *Task) complete(j Job, err error) (next []*Task) {
	if err != nil {
		t.more().err = err
	}
	j.End(err)
	t.changed.End()
	x := t.extra.Load()
	if x == nil {
		return nil
	}
	next = x.unlink()
	x.member.Ended()
	x.ended.Notify()
	return next
}

// Done reports whether the task has been resolved.
func (t *Task) Done() bool { return t.changed.Ended() }

// Err returns what a done task was resolved with.
func (t *Task) Err() error {
	if x := t.extra.Load(); x != nil {
		return x.err
	}
	return nil
}

// DoneChan returns a channel that is closed once the task is done.
func (t *Task) DoneChan() <-chan struct{} {
	if t.Done() {
		return t.changed.Arm()
	}
	ended := &t.more().ended
	ch := ended.Arm()
	if t.Done() {
		ended.Notify()
	}
	return ch
}

// Wait blocks until the task is done or ctx ends. It runs nothing, unless the remedy allows that and it is the
// way out of a deadlock.
func (t *Task) Wait(ctx context.Context, call string, remedy await.Remedy) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if t.Done() {
		return nil
	}
	wait := t.MemberWait(call, cleanup.Waiting)
	wait.Remedy = remedy
	if err := wait.Run(ctx); !errors.Is(err, await.ErrMustRun) {
		return err
	}
	return t.join(ctx, call)
}

// runQueued runs the task on the calling goroutine, if it is queued and the goroutine may run it, and reports whether it did.
// The goroutine is the worker w, or with a nil w no worker.
func (t *Task) runQueued(w *sched.Worker) (ran bool) {
	if !w.MayRun(t.pool()) {
		return w.TakePart(t.entry.Queue(), nil, t.entry.Take)
	}
	if _, queued := t.entry.Stage(); queued {
		ran, _ = w.RunHere(t.entry.Queue(), t.entry.Take) // the outcome is the task's
	}
	return ran
}

// Next is part of sched.Owner.
func (*Task) Next(*sched.Frame) bool { return false }

// Parent is part of sched.Owner.
func (*Task) Parent() sched.Owner { return nil }

// Lifetime is part of sched.Owner.
func (t *Task) Lifetime() sched.Lifetime {
	if x := t.extra.Load(); x != nil {
		return x.life
	}
	return nil
}

// Covers is part of await.Target.
func (t *Task) Covers(f *sched.Frame) bool { return f.Delays(t.entry.Owner()) }

// Needs is part of await.Target.
func (t *Task) Needs() await.Need {
	isNew, queued := t.entry.Stage()
	need := canceled{t}.Needs()
	need.Queued, need.Running = need.Queued || isNew || queued, !isNew && !queued
	return need
}

// Antecedent is part of await.Continuation.
func (t *Task) Antecedent() (await.Target, *sched.Pool) {
	x := t.more()
	x.mu.Lock()
	defer x.mu.Unlock()
	if before := x.antecedent; before != nil && !before.Done() {
		return before, before.pool()
	}
	return nil, nil
}

// canceled is the target of a wait that cancels the task first, and so never waits for it to start.
type canceled struct{ task *Task }

func (c canceled) Done() bool                 { return c.task.Done() }
func (c canceled) Covers(f *sched.Frame) bool { return c.task.Covers(f) }

func (c canceled) Needs() await.Need {
	family := c.task.children()
	return await.Need{Queued: family != nil && family.firstQueued() != nil, Running: true, Owner: c.task.entry.Owner()}
}

// CloseMember is part of cleanup.Member.
func (*Task) CloseMember(bool) {}

// CancelMember is part of cleanup.Member.
func (t *Task) CancelMember() (finish func()) {
	if !t.withdraw() {
		return nil
	}
	t.more().member.Canceled(1)
	return func() { t.Finish(errs.ErrCanceled) }
}

// MemberWait is part of cleanup.Member.
func (t *Task) MemberWait(call string, why cleanup.Purpose) await.Wait {
	wait := await.Wait{Call: call, Pool: t.pool(), Target: t, Signal: &t.changed}
	if why == cleanup.Cancelling {
		wait.Target = canceled{t}
	}
	return wait
}
