package task

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/work"
)

// Spawn queues fn on the worker that is running parent, at parent's priority, and returns its
// future: .NET's local queue. That worker takes its own tasks newest first, and idle workers steal
// the oldest, so a spawned task never waits behind its blocked parent while the pool can grow.
// Other callbacks of that priority get a turn at least every 64 tasks.
//
// It is never refused: not by a queue limit, and not by a pool that is closing. Parent must be
// the Instance of the calling callback.
func Spawn[T any](parent *work.Instance, fn func(*work.Instance) (T, error)) *Future[T] {
	frame := frameOf(parent, "task.Spawn")
	if fn == nil {
		return refused[T]("task.Spawn", errs.ErrNilCallback)
	}
	f := &Future[T]{job[T]{fn: fn}}
	future.Spawn(frame, &f.job)
	return f
}

// Attach is [Spawn] for a child that its parent outlasts: AttachedToParent. The parent's worker
// is free when the parent returns, but its future, and every wait for it, ends only when the child
// has. The child's handled panic or Goexit is the error of a parent that has none of its own.
// Only pool.Terminate cancels an attached child. A nil fn panics.
func Attach(parent *work.Instance, fn func(*work.Instance)) {
	frame := frameOf(parent, "task.Attach")
	if fn == nil {
		panic("task.Attach: nil callback")
	}
	future.Attach(frame, child(fn))
}

// child is an attached child, as the core sees it.
type child func(*work.Instance)

func (fn child) Run(f *sched.Frame) {
	fn(sched.As[work.Instance](f.Instance(sched.Code(fn))))
}

// Join is [Future.Wait] that runs the task itself if nobody has taken it. Inside a callback, i is that callback's Instance; with a
// nil i it may be called from any goroutine.
//
// On a worker of the task's pool, or of any that shares those workers, it runs the task there and then, with its attached
// children, as soon as each limited pool's bound allows; so recursion finishes on a pool of any size. Any other goroutine runs
// it only if a worker could have started it at that moment, and neither is pinned. A Goexit in a task that is run this way ends
// the caller too.
//
// If another worker has the task, Join blocks, and keeps its own worker: running something else
// meanwhile could deadlock. To keep every core busy, leave the pool's maximum well above their
// number, as the default is.
func (f *Future[T]) Join(i *work.Instance) (T, error) {
	var frame *sched.Frame
	if i != nil {
		frame = frameOf(i, "Future.Join")
	}
	return f.outcome("Future.Join", f.job.Join(frame))
}
