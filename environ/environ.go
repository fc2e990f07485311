// Package environ says where and how callbacks run: on which pool, at which priority,
// and in which cleanup group.
package environ

import (
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// CallbackEnviron is Win32's TP_CALLBACK_ENVIRON. Its zero value means the default pool at
// normal priority. Whatever is made from it copies it, so later changes affect only what
// is made later. In a testing/synctest bubble, each thing that is made with no pool gets one of its own.
//
// Win32's two flags have no field: a callback that computes for long calls MayRunLong, and a
// pinned pool's threads are persistent.
type CallbackEnviron struct {
	// Pool runs the callbacks, or nil for the default pool: SetThreadpoolCallbackPool.
	Pool *pool.Pool
	// Priority orders them among that pool's: SetThreadpoolCallbackPriority.
	Priority priority.Level
	// CleanupGroup, if not nil, gets whatever is made from this environment as a member:
	// SetThreadpoolCallbackCleanupGroup.
	CleanupGroup *CleanupGroup
	// OnCancel, if not nil, is the cancel callback of SetThreadpoolCallbackCleanupGroup. A cancelling
	// [CleanupGroup.CloseMembers] calls it, before it returns, once for each object that
	// has not had its own Close, after that object's running callbacks have ended; and once
	// for each one-shot callback that it discards. Nothing else calls it.
	OnCancel func()
}
