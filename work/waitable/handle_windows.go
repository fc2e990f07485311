package waitable

import (
	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/signal"
)

// Handle is signalled when a wait on h is satisfied, which for an auto-reset event or a semaphore consumes the
// signal: the handle of SetThreadpoolWait. An armed wait has a copy of h, so h may be closed meanwhile. A mutex makes
// Set fail with pool.ErrInvalid, since it belongs to the thread that takes it: wait for one on a pinned worker.
//
// Armed waits share threads, 63 to each, which are not out of the pinned pools' budget. With 129,024 waits and
// overlapped operations pending in a process, one more gives pool.ErrThreadLimit.
func Handle(h windows.Handle) Waitable { return signal.Handle(h) }
