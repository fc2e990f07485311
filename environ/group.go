package environ

import (
	"context"

	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
)

// CleanupGroup closes many things at once: Win32's TP_CLEANUP_GROUP. Its members are the
// objects, one-shot callbacks and tasks made from environments that name it, on any pools.
// An object leaves once it is closed and idle, and the others once they have ended.
//
// The zero value is an empty group, as from CreateThreadpoolCleanupGroup. It is safe for
// concurrent use, and must not be copied.
type CleanupGroup cleanup.Group

func (g *CleanupGroup) core() *cleanup.Group { return (*cleanup.Group)(g) }

// CloseMembers closes the present members, which disarms their timers and waits and aborts
// their I/O, and waits for their callbacks, disassociated ones included:
// CloseThreadpoolCleanupGroupMembers. The group stays open for new members.
//
// With cancelPending it discards their queued callbacks, ends the Instance contexts of the
// running ones, and calls OnCancel for the members in the order of their creation.
//
// If ctx ends first it returns ctx's error. The members are closed all the same, and the
// next call finishes the job. From a member's callback it gives pool.ErrDeadlock.
func (g *CleanupGroup) CloseMembers(ctx context.Context, cancelPending bool) error {
	const name = "CleanupGroup.CloseMembers"
	return errs.In(name, g.core().CloseMembers(ctx, name, cancelPending, false))
}

// Wait blocks until no member has a callback queued or running, or until ctx ends. It
// closes nothing, and does not wait for armed timers and waits. From a member's callback it
// gives pool.ErrDeadlock. Win32 has no counterpart.
func (g *CleanupGroup) Wait(ctx context.Context) error {
	const name = "CleanupGroup.Wait"
	return errs.In(name, g.core().Wait(ctx, name))
}

// Close is [CleanupGroup.CloseMembers] without cancelling, and makes the group refuse new
// members with pool.ErrClosed: CloseThreadpoolCleanupGroup, except that the group need not
// be empty. It may be called again.
func (g *CleanupGroup) Close() error {
	const name = "CleanupGroup.Close"
	return errs.In(name, g.core().CloseMembers(context.Background(), name, false, true))
}
