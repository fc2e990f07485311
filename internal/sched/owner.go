package sched

import "github.com/threadpool/threadpool/internal/scope"

// Owner is what a callback belongs to: an object, a task, a call.
type Owner interface {
	// Finish says that the callback, and its attached children, have ended. The error is a
	// *PanicError, ErrGoexit, or what was given to Fail.
	Finish(err error)
	// Discarded says that CancelPending has discarded what the owner had queued.
	Discarded()
	// Parent returns an owner that cannot finish before this one has, or nil.
	Parent() Owner
	// Lifetime returns what ends its callbacks' context besides their pool, or nil.
	Lifetime() *scope.Lazy
}

// Owned is the job of an Entry, or of a Source that is not its own Owner.
type Owned interface {
	Job
	Owner() Owner
}

func ownerOf(c *Claim) Owner {
	if owner, ok := c.Source.(Owner); ok {
		return owner
	}
	return c.Job.(Owned).Owner()
}

// Discarded is part of tree.Runner.
func (*root) Discarded(c *Claim) { ownerOf(c).Discarded() }

// Unrelated is embedded by an owner whose callback is in no queue, group or family.
type Unrelated struct{}

// Discarded is part of Owner.
func (Unrelated) Discarded() {}

// Parent is part of Owner.
func (Unrelated) Parent() Owner { return nil }

// Lifetime is part of Owner.
func (Unrelated) Lifetime() *scope.Lazy { return nil }

// Family stands between a callback and its owner, and passes the end on once the callback's attached
// children have ended too.
type Family interface {
	// SetParent names the owner, which may be nil.
	SetParent(Owner)
	// ParentEnded takes the place of Owner.Finish.
	ParentEnded(err error)
}

// Owner returns the callback's owner, or nil.
func (f *Frame) Owner() Owner {
	if f.newOwner != nil {
		return f.newOwner
	}
	return f.owner
}

// SetOwner gives the callback another owner.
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

// HoldsUp reports whether owner is among the callback's Owners.
func (f *Frame) HoldsUp(owner Owner) bool {
	for o := range f.Owners {
		if o == owner {
			return true
		}
	}
	return false
}

// RunsOn reports whether the frame has a callback of p, or of a pool that borrows from p.
func (f *Frame) RunsOn(p *Pool) bool { return !f.hook && f.pool.Within(p) }

// HoldsUp reports whether any of the worker's callbacks does. The worker may be nil.
func (w *Worker) HoldsUp(owner Owner) bool {
	for f := range w.Frames {
		if f.HoldsUp(owner) {
			return true
		}
	}
	return false
}

func (w *Worker) innermost() *Frame {
	if w == nil {
		return nil
	}
	return w.top
}
