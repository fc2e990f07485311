package future

import (
	"github.com/threadpool/threadpool/internal/sched"
)

// family is the set of a callback's attached children. The callback itself counts as pending until it
// returns, and whoever ends last tells its owner.
type family struct {
	Set
	parent sched.Owner // under mu
	err    error       // under mu
}

// Attach spawns job as a child that the callback's owner waits for. A child's own attached children join
// the same family.
func Attach(f *sched.Frame, job sched.Job) {
	fam := partOf(f.Owner()).family()
	if fam == nil {
		fam, _ = f.Family().(*family)
	}
	if fam == nil {
		fam = new(family)
		fam.owner, fam.env.Given = fam, f.Pool()
		fam.pending.Store(1)
		f.SetFamily(fam)
		if t, ok := f.Owner().(Job); ok {
			t.task().more().family.Store(fam)
		}
	}
	child := fam.newPart(job)
	spawn(f, child, sched.Spared)
	fam.list(child)
	if t, ok := fam.parentOwner().(Job); ok {
		t.task().changed.Notify()
	}
}

// family returns the family that p is a child in, or nil. So does a nil p.
func (p *part) family() *family {
	if p == nil || p.set == nil {
		return nil
	}
	f, _ := p.set.owner.(*family)
	return f
}

// children returns the task's family, or nil.
func (t *Task) children() *family {
	if x := t.extra.Load(); x != nil {
		return x.family.Load()
	}
	return nil
}

func (f *family) parentOwner() sched.Owner {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.parent
}

func (f *family) SetParent(parent sched.Owner) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.parent = parent
}

// PartFailed makes a child's failure that of a parent that has none.
func (f *family) PartFailed(_ sched.Job, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = err
	}
}

func (f *family) ParentEnded(err error) {
	f.mu.Lock()
	if err != nil {
		f.err = err
	}
	f.mu.Unlock()
	f.partEnded()
}

func (f *family) finish() {
	if f.parent != nil {
		f.parent.Finish(f.err)
	}
}
