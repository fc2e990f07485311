package dispatch

import (
	"context"
	"sync"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/list"
)

// Group is a cleanup group. A public type is defined from it, so it has no exported
// or embedded field.
//
// A member stays in the list until it has ended, even while a close is at work on it.
// So a close that gives up loses nobody, and a second close waits like the first.
// Whoever takes a member out of the list calls its OnCancel, if that is due.
type Group struct {
	mu      sync.Mutex
	members list.List[*member]
	closed  bool

	// activity grows whenever an idle member, or a new one, gets a callback to run.
	activity hot.Uint64
}

// member is an object or a task in a group.
type member struct {
	node     list.Node[*member]
	group    *Group
	object   *Object
	task     Task
	onCancel func()
	life     lifeline
	canceled atomic.Bool // a cancelling close covered the object, or discarded the task
	released atomic.Bool // the object was closed by its own Close
}

func (g *Group) add(m *member, onCancel func()) error {
	m.node.Value, m.group, m.onCancel = m, g, onCancel
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errs.ErrClosed
	}
	g.members.PushBack(&m.node)
	g.activity.Inc()
	return nil
}

func (g *Group) remove(m *member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members.Remove(&m.node)
}

func (g *Group) snapshot() []*member {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members.Values()
}

// CloseMembers closes the present members and waits for their callbacks. If final is
// set the group refuses new members.
func (g *Group) CloseMembers(ctx context.Context, cancel, final bool) error {
	members, wait := g.snapshot(), groupWait{ctx: ctx, cancel: cancel}
	if err := wait.check(members...); err != nil {
		return err
	}
	if final {
		g.mu.Lock()
		g.closed, members = true, g.members.Values()
		g.mu.Unlock()
	}
	for _, m := range members {
		m.close(cancel)
	}
	if cancel {
		discard(members)
	}
	for _, m := range members {
		if err := wait.await(m); err != nil {
			return err
		}
		if g.remove(m) && m.due() {
			m.onCancel()
		}
	}
	return nil
}

// discard claims everything before it resolves a task or ends a context, since either could
// let another member start.
func discard(members []*member) {
	var withdrawn []Task
	for _, m := range members {
		if m.object != nil {
			m.object.startCancelling() // for good
		} else if withdraw(m.task) {
			m.canceled.Store(true)
			withdrawn = append(withdrawn, m.task)
		}
	}
	for _, t := range withdrawn {
		resolve(t, errs.ErrCanceled)
	}
	for _, m := range members {
		m.life.end()
	}
}

// Wait awaits each member in turn, and again if that left more to do.
func (g *Group) Wait(ctx context.Context) error {
	for wait := (groupWait{ctx: ctx}); ; {
		before := g.activity.Load()
		members := g.snapshot()
		if err := wait.check(members...); err != nil {
			return err
		}
		for _, m := range members {
			if err := wait.await(m); err != nil {
				return err
			}
		}
		if g.activity.Load() == before {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// groupWait is one caller's wait for members, which may be on many pools.
type groupWait struct {
	ctx    context.Context
	cancel bool
	crew   *crew
	caller *worker // of crew
}

func (w *groupWait) check(members ...*member) error {
	if w.ctx == nil {
		return errs.ErrNilContext
	}
	for _, m := range members {
		if m.finished() {
			continue
		}
		if p := m.pool(); p.crew != w.crew {
			w.crew, w.caller = p.crew, p.caller()
		}
		if w.caller != nil && m.deadlocks(w.caller, w.cancel) {
			return errs.ErrDeadlock
		}
	}
	return nil
}

// await checks again, because m may have been given a callback since.
func (w *groupWait) await(m *member) error {
	if err := w.check(m); err != nil {
		return err
	}
	if m.object != nil {
		return m.object.quiet.await(w.ctx, m.object.Finished)
	}
	return m.task.once().await(w.ctx)
}

func (m *member) pool() *Pool {
	if m.object != nil {
		return m.object.Pool()
	}
	return m.task.once().line.pool
}

func (m *member) finished() bool {
	if m.object != nil {
		return m.object.Finished()
	}
	return m.task.once().Done()
}

func (m *member) deadlocks(w *worker, cancel bool) bool {
	if m.object != nil {
		return m.object.deadlocks(w, cancel, true)
	}
	return m.task.once().deadlocks(m.task, w, cancel)
}

func (m *member) close(cancel bool) {
	if m.object != nil {
		if cancel {
			m.canceled.Store(true)
		}
		m.object.close()
	}
}

// due reports whether the member's OnCancel is to be called.
func (m *member) due() bool { return m.onCancel != nil && m.canceled.Load() && !m.released.Load() }

// stir, release and ended take a nil member, for what is in no group.
func (m *member) stir() {
	if m != nil {
		m.group.activity.Inc()
	}
}

func (m *member) release() {
	if m != nil {
		m.released.Store(true)
	}
}

// ended lets a member that will run nothing more leave, unless a close has yet to
// call its OnCancel.
func (m *member) ended() {
	if m != nil && !m.due() {
		m.group.remove(m)
	}
}
