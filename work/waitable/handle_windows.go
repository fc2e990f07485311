package waitable

import (
	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/signal"
)

// Handle is signalled when a wait on h is satisfied, which for an auto-reset event or a
// semaphore consumes the signal. As with SetThreadpoolWait, h must not be a mutex.
//
// An armed wait holds a thread, which counts towards pool.ErrThreadLimit.
func Handle(h windows.Handle) Waitable { return signal.Handle(h) }
