package dispatch

import (
	"sync"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
)

// sequelCall is the only public call that makes sequels.
const sequelCall = "task.Then"

// sequence links a held task to the one whose end releases it.
type sequence struct {
	mu      sync.Mutex
	follows Task
	node    list.Node[Task] // in the sequels of follows, under its lock
	sequels list.List[Task]
	cut     *watch // shared along a chain: one of its held tasks has been cancelled
}

// Follow releases the held task t once prev is done.
func Follow(prev, t Task) {
	before, x := prev.once().more(), t.once().more()
	before.mu.Lock()
	x.mu.Lock()
	late := prev.once().Done()
	if !late && !t.once().Done() {
		if before.cut == nil {
			before.cut = new(watch)
		}
		x.follows, x.cut, x.node.Value = prev, before.cut, t
		before.sequels.PushBack(&x.node)
	}
	x.mu.Unlock()
	before.mu.Unlock()
	if late {
		_ = Release(t, sequelCall) // a refusal is the task's outcome
	}
}

// release queues sequels. Those that are refused are resolved in turn, by a loop, since a chain
// of them can be of any length.
func release(next []Task) {
	for len(next) > 0 {
		t, o := next[0], next[0].once()
		next = next[1:]
		if err := enqueue(t, true); err != nil && o.state.CompareAndSwap(held, claimed) {
			next = append(next, o.complete(t, errs.In(sequelCall, err))...)
		}
	}
}

// unlink takes a done task out of its chain, and returns its sequels.
func (s *sequence) unlink() (sequels []Task) {
	s.mu.Lock()
	for n := s.sequels.Front(); n != nil; n = s.sequels.Front() {
		s.sequels.Remove(n)
		sequels = append(sequels, n.Value)
	}
	prev, cut := s.follows, s.cut
	s.follows = nil
	s.mu.Unlock()
	if prev != nil {
		before := prev.once().more()
		before.mu.Lock()
		early := before.sequels.Remove(&s.node)
		before.mu.Unlock()
		if early {
			cut.notify()
		}
	}
	return sequels
}

// cutChan returns a channel that is closed when the task's chain is next cut, or nil if it is
// in none.
func (s *sequence) cutChan() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cut == nil {
		return nil
	}
	return s.cut.arm()
}

// chain returns t, the task that it is held for, the one that that is held for, and so on.
func chain(t Task) (tasks []Task) {
	for t != nil {
		tasks = append(tasks, t)
		o := t.once()
		if o.state.Load() != held {
			break
		}
		x := o.more()
		x.mu.Lock()
		t = x.follows
		x.mu.Unlock()
	}
	return tasks
}
