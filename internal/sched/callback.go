package sched

import (
	"context"
	"runtime/pprof"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/priority"
)

// Job is a callback in the form that a queue stores.
type Job interface {
	// Run calls Show, and then the user's function.
	Run(*Frame)
}

// Func is the job of a plain function.
type Func func()

// Run calls the function.
func (fn Func) Run(*Frame) { fn() }

// SubmitFunc submits a plain function.
func SubmitFunc(p *Pool, level priority.Level, fn Func) error {
	if fn == nil {
		return errs.ErrNilCallback
	}
	return p.Submit(level, fn)
}

// Owner is a Job that hears of its own end: an object, a task, a call.
type Owner interface {
	Job
	// Next claims the owner's next callback once the last has returned, and reports whether there is one to run. It must check
	// MayStart after it has seen that callback. Finish is called only for the last of such a streak.
	Next(*Frame) bool
	// Finish says that the callback and its attached children have ended, or that its entry was discarded. The error is a
	// panic, ErrGoexit, ErrCanceled, or what was given to Fail.
	Finish(err error)
	// Parent returns an owner that cannot finish before this one has, or nil.
	Parent() Owner
	// Lifetime returns what ends its callbacks' context besides their pool, or nil.
	Lifetime() Lifetime
}

// Lifetime makes the scope of a callback's context from its pool's labels and scope. A *scope.Lazy is one.
type Lifetime interface {
	Get(labels context.Context, pool *scope.Scope) *scope.Scope
}

// Solitary supplies Next, Parent and Lifetime for an owner that has a single callback, and is in no group or family.
type Solitary struct{}

// Next reports false, since there is no other callback.
func (Solitary) Next(*Frame) bool { return false }

// Parent returns nil.
func (Solitary) Parent() Owner { return nil }

// Lifetime returns nil.
func (Solitary) Lifetime() Lifetime { return nil }

// Family stands between a callback and its owner, and passes the end on once the callback's attached children have
// ended too.
type Family interface {
	// SetParent names the owner, which may be nil.
	SetParent(Owner)
	// ParentEnded records the end of the callback itself. The frame calls it instead of Owner.Finish.
	ParentEnded(err error)
}

// Worker returns the worker that is running the callback.
func (f *Frame) Worker() *Worker { return f.worker }

// Pool returns the pool that the callback was submitted to.
func (f *Frame) Pool() *Pool { return f.pool }

// Queue returns the queue that the callback belongs to.
func (f *Frame) Queue() *Queue { return f.claim.queue }

// Memo returns a word in which the owner may keep a hint during a streak. It is zero at first.
func (f *Frame) Memo() *uint64 { return &f.memo }

// Fail makes err the outcome of the callback, unless it has failed already.
func (f *Frame) Fail(err error) {
	if f.err == nil {
		f.err, f.eventful = err, true
	}
}

// BypassHandler sends the callback's panic to its owner alone.
func (f *Frame) BypassHandler() { f.bypass, f.eventful = true, true }

// CountAsCanceled counts the callback as cancelled and hides it from the observer, when its job skips the user's function.
func (f *Frame) CountAsCanceled() { f.canceled, f.observed, f.eventful = true, false, true }

// MayRunLong stops counting the worker as computing, and reports whether another callback could start beside this one. As in
// Win32, only the first call checks.
func (f *Frame) MayRunLong() bool {
	free := f.long || !f.pool.Full()
	if !f.long {
		f.long, f.eventful = true, true
		f.worker.longCallbacks++
	}
	f.worker.deactivate(false)
	return free
}

// OnReturn defers fn to the end of the callback.
func (f *Frame) OnReturn(fn func()) { f.actions, f.eventful = append(f.actions, fn), true }

// Lifetime returns the Lifetime of the callback's owner, or nil.
func (f *Frame) Lifetime() Lifetime {
	if f.claim.owner == nil {
		return nil
	}
	return f.claim.owner.Lifetime()
}

// Context returns a context that ends with the pool's, and with the owner's Lifetime if it has one.
func (f *Frame) Context() context.Context {
	if l := f.Lifetime(); l != nil {
		return l.Get(f.pool.labels, f.pool.Life())
	}
	return f.pool.Context()
}

// Owner returns the callback's owner, or nil.
func (f *Frame) Owner() Owner {
	if f.newOwner != nil {
		return f.newOwner
	}
	return f.claim.owner
}

// SetOwner gives the callback another owner, and ends its streak.
func (f *Frame) SetOwner(owner Owner) {
	f.newOwner, f.eventful = owner, true
	if f.family != nil {
		f.family.SetParent(owner)
	}
}

// Family returns the callback's family, or nil.
func (f *Frame) Family() Family { return f.family }

// SetFamily gives the callback a family.
func (f *Frame) SetFamily(family Family) {
	f.family, f.eventful = family, true
	family.SetParent(f.Owner())
}

// Owners yields the owners that cannot finish before the callback has ended, nearest first.
func (f *Frame) Owners(yield func(Owner) bool) {
	for o := f.Owner(); o != nil && yield(o); {
		o = o.Parent()
	}
}

// Delays reports whether owner is among the callback's Owners.
func (f *Frame) Delays(owner Owner) bool {
	for o := range f.Owners {
		if o == owner {
			return true
		}
	}
	return false
}

// RunsOn reports whether the frame has a callback of p, or of a pool that borrows from p.
func (f *Frame) RunsOn(p *Pool) bool { return !f.isHook() && f.pool.Within(p) }

// LabelsWith returns the profiler labels for functions that run under ctx, or nil if they are just the pool's.
func (p *Pool) LabelsWith(ctx context.Context) context.Context {
	var labels []string
	pprof.ForLabels(ctx, func(key, value string) bool {
		labels = append(labels, key, value)
		return true
	})
	if labels == nil {
		return nil
	}
	return pprof.WithLabels(p.labels, pprof.Labels(labels...))
}

// SetLabels puts labels from LabelsWith on the goroutine, unless the callback runs inside another or on a guest.
func (f *Frame) SetLabels(labels context.Context) {
	if labels != nil && f.ownsGoroutine() {
		pprof.SetGoroutineLabels(labels)
	}
}

func (f *Frame) ownsGoroutine() bool { return f.outer == nil && !f.worker.isGuest }
