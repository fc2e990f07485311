package future

import (
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// oneShot makes a task of a job that has no owner.
type oneShot struct {
	Task
	job    sched.Job
	family *family // of an attached child
	node   list.Node[*oneShot]
}

// SubmitFunction queues a job that has no owner, as a member of env's group if it has one.
func SubmitFunction(env *cleanup.Env, job sched.Job) error {
	if env.Group == nil {
		return env.Pool.Submit(env.Level, job)
	}
	return Submit(env, &oneShot{job: job}, "")
}

func (t *oneShot) Run(f *sched.Frame) { t.job.Run(f) }

func (t *oneShot) End(err error) {
	t.job = nil
	if t.family != nil {
		t.family.ended(t, err)
	}
}

// Parent is part of sched.Owner.
func (t *oneShot) Parent() sched.Owner {
	if t.family == nil {
		return nil
	}
	t.family.mu.Lock()
	defer t.family.mu.Unlock()
	return t.family.parent
}

// family is a callback and its attached children. Whichever of them ends last tells the callback's owner.
type family struct {
	mu       xsync.Mutex
	parent   sched.Owner
	err      error
	pending  int
	children list.List[*oneShot] // that may be queued, oldest first
}

// Attach spawns job as a child that the callback's owner waits for. A child's own attached children join the same family.
func Attach(f *sched.Frame, job sched.Job) {
	fam, _ := f.Family().(*family)
	if t, ok := f.Owner().(*oneShot); ok && t.family != nil {
		fam = t.family
	}
	if fam == nil {
		fam = &family{pending: 1}
		f.SetFamily(fam)
		if t, ok := f.Owner().(Job); ok {
			t.task().more().family.Store(fam)
		}
	}
	child := &oneShot{job: job, family: fam}
	child.node.Value = child
	fam.mu.Lock()
	fam.pending++
	fam.mu.Unlock()
	spawn(f, child, sched.Protected)
	fam.mu.Lock()
	if !child.Done() {
		fam.children.PushBack(&child.node)
	}
	fam.mu.Unlock()
	if t, ok := child.Parent().(Job); ok {
		t.task().changed.Notify() // a joiner may run it
	}
}

// children returns the family that has the task's attached children, or nil.
func (t *Task) children() *family {
	if x := t.extra.Load(); x != nil {
		return x.family.Load()
	}
	return nil
}

func (f *family) SetParent(parent sched.Owner) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.parent = parent
}

func (f *family) ParentEnded(err error) { f.ended(nil, err) }

// ended counts the end of a child, or with a nil child of the callback. The callback's failure comes before any child's.
func (f *family) ended(child *oneShot, err error) {
	f.mu.Lock()
	if child != nil {
		f.children.Remove(&child.node)
	}
	if err != nil && (f.err == nil || child == nil) {
		f.err = err
	}
	f.pending--
	last := f.pending == 0
	f.mu.Unlock()
	if last && f.parent != nil {
		f.parent.Finish(f.err)
	}
}

// firstQueued returns the oldest child that has not started, or nil.
func (f *family) firstQueued() *oneShot {
	for {
		f.mu.Lock()
		n := f.children.Front()
		f.mu.Unlock()
		if n == nil {
			return nil
		}
		if _, queued := n.Value.entry.Stage(); queued {
			return n.Value
		}
		f.mu.Lock()
		f.children.Remove(n)
		f.mu.Unlock()
	}
}
