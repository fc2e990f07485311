// Package cleanup has cleanup groups. It knows their members only through [Member].
package cleanup

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Member is an object or a task, as its group sees it.
type Member interface {
	// Close stops it from gaining callbacks. With cancel set, Discard follows.
	Close(cancel bool)
	// Discard cancels for good what it has queued. It returns what remains to do once every member has
	// been discarded, or nil.
	Discard() (finish func())
	// Wait returns the wait for all its callbacks, after a Discard if that is set.
	Wait(call string, discard bool) await.Wait
}

// Group is a cleanup group. A public type is defined from it, so it has no exported or embedded field.
//
// A member stays in the list until it has ended, even while a close is at work on it. So a close that
// gives up loses nobody, and a second close waits like the first. Whoever takes a member out of the list
// calls its OnCancel, if that is due.
type Group struct {
	mu      xsync.Mutex
	members list.List[*Membership]
	closed  bool

	// activity grows whenever an idle member, or a new one, gets a callback to run.
	activity xsync.Uint64
}

// Membership is one member's place in a group. A nil one stands for what is in no group.
type Membership struct {
	node     list.Node[*Membership]
	group    *Group
	member   Member
	onCancel func()
	life     scope.Lazy
	canceled xsync.Bool // a cancelling close covered it
	released xsync.Bool // it was closed by its own Close
}

// NewMembership returns one that has yet to Join e's group.
func (e *Env) NewMembership(member Member) *Membership {
	m := &Membership{group: e.Group, member: member, onCancel: e.OnCancel}
	m.node.Value = m
	return m
}

// Join adds the member, which a close can call at once.
func (m *Membership) Join() error {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errs.ErrClosed
	}
	g.members.PushBack(&m.node)
	g.activity.Add(1)
	return nil
}

// Lifetime returns what a cancelling close ends.
func (m *Membership) Lifetime() *scope.Lazy {
	if m == nil {
		return nil
	}
	return &m.life
}

// Activated says that the member has a new callback, which a Wait under way must cover.
func (m *Membership) Activated() {
	if m != nil {
		m.group.activity.Add(1)
	}
}

// Canceled says that a cancelling close has covered the member, so that OnCancel is due. It must come
// before Ended.
func (m *Membership) Canceled() { m.canceled.Store(true) }

// Released says that the member's own Close has been called, so that OnCancel is not.
func (m *Membership) Released() {
	if m != nil {
		m.released.Store(true)
	}
}

// Ended lets a member that will run nothing more leave, unless a close has yet to call its OnCancel.
func (m *Membership) Ended() {
	if m != nil && !m.due() {
		m.leave()
	}
}

func (m *Membership) due() bool { return m.onCancel != nil && m.canceled.Load() && !m.released.Load() }

func (m *Membership) leave() bool {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	return m.group.members.Remove(&m.node)
}

// snapshot returns the members, and with final set refuses new ones.
func (g *Group) snapshot(final bool) []*Membership {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = g.closed || final
	return g.members.Values()
}

// check returns the error of a wait for the members that could not end.
func check(ctx context.Context, call string, members []*Membership, discard bool) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	for _, m := range members {
		wait := m.member.Wait(call, discard)
		if err := wait.Check(); err != nil {
			return err
		}
	}
	return nil
}

// CloseMembers closes the present members and waits for their callbacks. If final is set the group
// refuses new members.
func (g *Group) CloseMembers(ctx context.Context, call string, cancel, final bool) error {
	members := g.snapshot(false)
	if err := check(ctx, call, members, cancel); err != nil {
		return err
	}
	if final {
		members = g.snapshot(true)
	}
	for _, m := range members {
		m.member.Close(cancel)
	}
	if cancel {
		discard(members)
	}
	for _, m := range members {
		wait := m.member.Wait(call, cancel)
		if err := wait.Run(ctx); err != nil {
			return err
		}
		if m.leave() && m.due() {
			m.onCancel()
		}
	}
	return nil
}

// discard claims everything before it resolves a task or ends a context, since either could let another
// member start.
func discard(members []*Membership) {
	var finishers []func()
	for _, m := range members {
		if finish := m.member.Discard(); finish != nil {
			finishers = append(finishers, finish)
		}
	}
	for _, finish := range finishers {
		finish()
	}
	for _, m := range members {
		m.life.End()
	}
}

// Wait awaits each member in turn, and again if that left more to do.
func (g *Group) Wait(ctx context.Context, call string) error {
	for {
		before, members := g.activity.Load(), g.snapshot(false)
		if err := check(ctx, call, members, false); err != nil {
			return err
		}
		for _, m := range members {
			wait := m.member.Wait(call, false)
			if err := wait.Run(ctx); err != nil {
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
