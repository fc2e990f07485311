package dispatch

import (
	"context"
	"sync"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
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
	joined  uint64
	closed  bool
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
	g.joined++
	return nil
}

func (g *Group) remove(m *member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members.Remove(&m.node)
}

// snapshot returns the members, and a number that grows whenever one of them, or a
// new one, is given a callback to run.
func (g *Group) snapshot() (members []*member, version uint64) {
	g.mu.Lock()
	members, version = g.members.Values(), g.joined
	g.mu.Unlock()
	for _, m := range members {
		if m.object != nil {
			version += uint64(m.object.owed.Load()) + m.object.posted.Load()>>1
		}
	}
	return members, version
}

// CloseMembers closes the present members and waits for their callbacks. If final is
// set the group refuses new members.
func (g *Group) CloseMembers(ctx context.Context, cancel, final bool) error {
	members, _ := g.snapshot()
	if err := mayAwait(ctx, members, cancel); err != nil {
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
		for _, m := range members {
			m.discard()
		}
		for _, m := range members {
			m.life.end() // last, or a worker that it frees could start what is queued
		}
	}
	for _, m := range members {
		if err := m.await(ctx); err != nil {
			return err
		}
		if g.remove(m) && m.due() {
			m.onCancel()
		}
	}
	return nil
}

// Wait blocks until no member has a callback queued or running.
func (g *Group) Wait(ctx context.Context) error {
	for {
		members, before := g.snapshot()
		if err := mayAwait(ctx, members, false); err != nil {
			return err
		}
		for _, m := range members {
			if err := m.await(ctx); err != nil {
				return err
			}
		}
		if now, after := g.snapshot(); after == before && len(now) == len(members) || len(now) == 0 {
			return nil
		}
	}
}

func mayAwait(ctx context.Context, members []*member, cancel bool) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	var id uint64
	var last *crew
	var w *worker
	for _, m := range members {
		if m.finished() {
			continue
		}
		if p := m.pool(); p.crew != last {
			last, w = p.crew, p.callerWith(&id)
		}
		if w != nil && m.deadlocks(w, cancel) {
			return errs.ErrDeadlock
		}
	}
	return nil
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

func (m *member) await(ctx context.Context) error {
	if m.object != nil {
		return m.object.quiet.await(ctx, m.object.Finished)
	}
	return m.task.once().await(ctx)
}

func (m *member) close(cancel bool) {
	if m.object != nil {
		if cancel {
			m.canceled.Store(true)
		}
		m.object.close()
	}
}

func (m *member) discard() {
	if m.object != nil {
		m.object.startCancelling() // for good
	} else if withdraw(m.task) {
		m.canceled.Store(true)
		resolve(m.task, errs.ErrCanceled)
	}
}

// due reports whether the member's OnCancel is to be called.
func (m *member) due() bool { return m.onCancel != nil && m.canceled.Load() && !m.released.Load() }

// release and ended take a nil member, for what is in no group.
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
