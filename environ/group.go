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
type CleanupGroup struct{ group cleanup.Group }

// CloseMembers closes the present members, which disarms their timers and waits and aborts
// their reads, and waits for their callbacks, disassociated ones included:
// CloseThreadpoolCleanupGroupMembers. The group stays open for new members.
//
// Accepted writes go on until ctx's deadline, or for 10 seconds if it has none. Then the rest are aborted, what cannot
// be aborted is abandoned with no callback, and the error is ctx's or matches pool.ErrCanceled.
//
// With cancelPending it aborts writes at once, and waits until no buffer is in use. It discards
// their queued callbacks, ends the Instance contexts of the
// running ones, and calls OnCancel for the members in the order of their creation.
//
// If ctx ends first it returns ctx's error. The members are closed all the same, and the
// next call finishes the job. From a member's callback it gives pool.ErrDeadlock.
func (g *CleanupGroup) CloseMembers(ctx context.Context, cancelPending bool) error {
	const name = "CleanupGroup.CloseMembers"
	return errs.In(name, g.group.CloseMembers(ctx, name, cancelPending, false))
}

// Wait blocks until no member has a callback queued or running, or until ctx ends. It closes nothing. It waits for
// writes, but not for armed timers and waits, reads, or an Op's function. From a member's callback it gives
// pool.ErrDeadlock. Win32 has no counterpart.
func (g *CleanupGroup) Wait(ctx context.Context) error {
	const name = "CleanupGroup.Wait"
	return errs.In(name, g.group.Wait(ctx, name))
}

// Close is [CleanupGroup.CloseMembers] without cancelling, and makes the group refuse new
// members with pool.ErrClosed: CloseThreadpoolCleanupGroup, except that the group need not
// be empty. It may be called again.
func (g *CleanupGroup) Close() error {
	const name = "CleanupGroup.Close"
	return errs.In(name, g.group.CloseMembers(context.Background(), name, false, true))
}

// Shutdown is [CleanupGroup.Close], but stops waiting when ctx ends, and drains writes until its deadline. New members
// are refused from the start, so CloseMembers can then cancel the rest. Win32 has no counterpart.
func (g *CleanupGroup) Shutdown(ctx context.Context) error {
	const name = "CleanupGroup.Shutdown"
	return errs.In(name, g.group.CloseMembers(ctx, name, false, true))
}
