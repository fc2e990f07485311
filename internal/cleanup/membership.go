package cleanup

import (
	"time"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Membership records that one member is in a group. A nil one stands for what is in no group.
type Membership struct {
	node         list.Node[*Membership]
	group        *Group
	member       Member
	onCancel     func()
	life         scope.Lazy
	canceled     xsync.Uint64 // how many calls of onCancel a cancelling close has made due
	closedItself xsync.Bool   // it was closed by its own Close
	closing      xsync.Bool   // a close has covered it
	deadline     atomic.Time  // of the last such close; zero if that had none
	cut          xsync.Int32  // how often it has left accepted work undone as it closed
}

// NewMembership returns a membership that has yet to Join e's group, or nil if e has no group.
func (e *Env) NewMembership(member Member) *Membership {
	if e.Group == nil {
		return nil
	}
	m := &Membership{group: e.Group, member: member, onCancel: e.OnCancel}
	m.node.Value = m
	return m
}

// Join adds the member, unless it is in the group already. From then on a close may call the member's methods.
func (m *Membership) Join() error {
	if m == nil {
		return nil
	}
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errs.ErrClosed
	}
	if !g.members.Has(&m.node) {
		g.members.PushBack(&m.node)
	}
	g.activity.Add(1)
	return nil
}

// Lifetime returns the lifetime of the member's callbacks' contexts, which a cancelling close ends.
func (m *Membership) Lifetime() sched.Lifetime {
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

// Canceled says that a cancelling close has covered the member, so that n calls of OnCancel are due. It must come
// before Ended.
func (m *Membership) Canceled(n uint64) { m.canceled.Store(max(n, m.canceled.Load())) }

// ClosedItself says that the member's own Close has been called, so that OnCancel will not be.
func (m *Membership) ClosedItself() {
	if m != nil {
		m.closedItself.Store(true)
	}
}

// Closing returns the deadline of the group's close, or zero, and whether one has covered the member.
func (m *Membership) Closing() (deadline time.Time, closing bool) {
	if m == nil || !m.closing.Load() {
		return deadline, false
	}
	return m.deadline.Load(), true
}

// Earlier returns the earlier of two deadlines, where zero stands for none.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// CountCut makes the closes that are waiting for the member fail.
func (m *Membership) CountCut() {
	if m != nil {
		m.cut.Add(1)
	}
}

// Ended takes a member that will run nothing more out of its group, unless a close has yet to call its OnCancel.
func (m *Membership) Ended() {
	if m != nil && !m.due() {
		m.leave()
	}
}

func (m *Membership) due() bool {
	return m.onCancel != nil && m.canceled.Load() > 0 && !m.closedItself.Load()
}

func (m *Membership) leave() bool {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	return m.group.members.Remove(&m.node)
}
