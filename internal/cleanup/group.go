// Package cleanup has cleanup groups. It knows their members only through [Member].
package cleanup

import (
	"context"
	"errors"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Member is an object or a task, as its group sees it.
type Member interface {
	// CloseMember stops it from gaining callbacks. If cancel is set, the group will call CancelMember next.
	CloseMember(cancel bool)
	// CancelMember cancels for good what it has queued. It returns what remains to do once every member has been
	// cancelled, or nil.
	CancelMember() (finish func())
	// MemberWait returns the wait for all its callbacks.
	MemberWait(call string, why Purpose) await.Wait
}

// Purpose is why a group waits for a member.
type Purpose uint8

// The purposes.
const (
	Waiting    Purpose = iota
	Draining           // after CloseMember
	Cancelling         // after CancelMember
)

// Group is a cleanup group.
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

// snapshot returns the members, and with final set refuses new ones.
func (g *Group) snapshot(final bool) []*Membership {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = g.closed || final
	return g.members.Values()
}

// check returns an error if ctx is nil, or if a wait for one of the members would be a wait for the caller itself.
func check(ctx context.Context, call string, members []*Membership, why Purpose) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	for _, m := range members {
		wait := m.member.MemberWait(call, why)
		if err := wait.Check(); err != nil {
			return err
		}
	}
	return nil
}

// CloseMembers closes the present members and waits for their callbacks. If final is set the group
// refuses new members.
func (g *Group) CloseMembers(ctx context.Context, call string, cancel, final bool) error {
	members, why := g.snapshot(false), Draining
	if cancel {
		why = Cancelling
	}
	if err := check(ctx, call, members, why); err != nil {
		return err
	}
	if final {
		members = g.snapshot(true)
	}
	cut := countCut(members)
	closeAll(ctx, members, cancel)
	if cancel {
		discard(members)
	}
	for _, m := range members {
		wait := m.member.MemberWait(call, why)
		if err := wait.Run(ctx); err != nil {
			if !cancel && errors.Is(err, context.DeadlineExceeded) {
				closeAll(ctx, members, false) // so that the drains have ended by the time this returns
			}
			return err
		}
		// One that has had an operation abandoned stays, for a cancelling close to wait for its buffer.
		if m.member.MemberWait(call, Cancelling).Target.Done() && m.leave() && m.due() {
			for range m.canceled.Load() {
				m.onCancel()
			}
		}
	}
	if !cancel && countCut(members) > cut {
		return errs.CutShort(ctx)
	}
	return nil
}

// closeAll closes the members. It gives all of them the deadline first, since one's callback may close another.
func closeAll(ctx context.Context, members []*Membership, cancel bool) {
	deadline, _ := ctx.Deadline()
	for _, m := range members {
		m.deadline.Store(deadline)
		m.closing.Store(true)
	}
	for _, m := range members {
		m.member.CloseMember(cancel)
	}
}

func countCut(members []*Membership) (n int) {
	for _, m := range members {
		n += int(m.cut.Load())
	}
	return n
}

// discard cancels the members' queued callbacks and ends their contexts. It withdraws every callback before it resolves a
// task or ends a context, since either could let another member start.
func discard(members []*Membership) {
	var finishers []func()
	for _, m := range members {
		if finish := m.member.CancelMember(); finish != nil {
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

// Wait waits for the members one by one, and starts again if any has gained a callback meanwhile.
func (g *Group) Wait(ctx context.Context, call string) error {
	for {
		before, members := g.activity.Load(), g.snapshot(false)
		if err := check(ctx, call, members, Waiting); err != nil {
			return err
		}
		for _, m := range members {
			wait := m.member.MemberWait(call, Waiting)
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
