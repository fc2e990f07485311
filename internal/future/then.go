package future

import (
	"errors"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// thenCall is the only public call that makes continuations.
const thenCall = "task.Then"

// chain links a prepared task to its antecedent, whose end dispatches it.
type chain struct {
	mu            xsync.Mutex // is taken after the antecedent's
	antecedent    *Task
	node          list.Node[*Task] // among the antecedent's continuations, under its lock
	continuations list.List[*Task]
	cut           *xsync.Signal // shared along a chain, and notified when a task ends before its antecedent
	foreign       *Task         // the nearest earlier task in the chain that is on another root pool, or nil
	onEnd         []func()
}

// Follow dispatches the prepared task t once antecedent is done.
func (t *Task) Follow(antecedent *Task) {
	before, x := antecedent.more(), t.more()
	before.mu.Lock()
	x.mu.Lock()
	late := antecedent.Done()
	if !late && !t.Done() {
		if before.cut == nil {
			before.cut = new(xsync.Signal)
		}
		x.antecedent, x.cut, x.node.Value = antecedent, before.cut, t
		before.continuations.PushBack(&x.node)
		x.foreign = before.foreign
		if antecedent.pool().Root() != t.pool().Root() {
			x.foreign = antecedent
		}
	}
	foreign := x.foreign
	x.mu.Unlock()
	before.mu.Unlock()
	if late {
		dispatchAll([]*Task{t})
	} else {
		t.listen(t.pool().Open(), func() { t.outlastClosing(foreign) })
	}
}

// outlastClosing makes a continuation's pool, which has begun to close, wait for it. If the continuation depends on a task of
// another root pool, the pool waits only from when that is done. Terminating the pool cancels the continuation.
func (t *Task) outlastClosing(foreign *Task) {
	p := t.pool()
	holdOpen := func() {
		if !p.Drained() {
			t.OnEnd(await.HoldOpen(p, t))
		}
	}
	if foreign == nil {
		holdOpen()
	} else {
		foreign.OnEnd(holdOpen)
	}
	t.listen(p.UntilTerminated(), func() { t.Cancel() })
}

// listen calls fn if s, which may be nil, ends before the task does.
func (t *Task) listen(s *scope.Scope, fn func()) {
	if s != nil {
		l := &scope.Listener{Value: fn}
		if s.Add(l) {
			t.OnEnd(func() { s.Remove(l) })
		}
	}
}

// dispatchAll queues continuations. It resolves any that is refused, and goes on to that one's continuations: by a loop and
// not by recursion, since a chain can be of any length.
func dispatchAll(next []*Task) {
	for len(next) > 0 {
		t := next[0]
		next = next[1:]
		t.pool().Room().Force()
		switch err := t.entry.Submit(sched.UsesRoom | sched.Promised); {
		case errors.Is(err, errs.ErrCanceled) && t.withdraw():
			next = append(next, t.complete(t.job(), err)...)
		case err != nil && t.entry.Refuse():
			next = append(next, t.complete(t.job(), errs.In(thenCall, err))...)
		}
	}
}

// unlink takes a done task out of its chain, calls its OnEnd functions, and returns its continuations.
func (c *chain) unlink() (next []*Task) {
	c.mu.Lock()
	for n := c.continuations.Front(); n != nil; n = c.continuations.Front() {
		c.continuations.Remove(n)
		next = append(next, n.Value)
	}
	antecedent, cut, onEnd := c.antecedent, c.cut, c.onEnd
	c.antecedent, c.foreign, c.onEnd = nil, nil, nil
	c.mu.Unlock()
	for _, fn := range onEnd {
		fn()
	}
	if antecedent != nil {
		before := antecedent.more()
		before.mu.Lock()
		early := before.continuations.Remove(&c.node)
		before.mu.Unlock()
		if early {
			cut.Notify()
		}
	}
	return next
}

// antecedents returns t, its antecedent, that task's antecedent, and so on. The channel is closed when that list may be out
// of date, and is nil if t has no antecedent.
func (t *Task) antecedents() (tasks []*Task, cut <-chan struct{}) {
	for t != nil {
		tasks = append(tasks, t)
		x := t.more()
		x.mu.Lock()
		t = x.antecedent
		if t != nil && cut == nil {
			cut = x.cut.Arm()
		}
		x.mu.Unlock()
	}
	return tasks, cut
}
