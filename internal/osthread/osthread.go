// Package osthread gives goroutines OS threads of their own, and keeps the process
// well short of the 10,000 threads at which the runtime aborts it.
package osthread

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Limit is the most threads that the module keeps to itself in one process.
const Limit = 4096

var (
	reserved atomic.Int32
	mainID   = ID() // packages are initialised on the main thread
)

// Reserve takes n threads from the budget, or none.
func Reserve(n int) error {
	for {
		have := reserved.Load()
		if n > Limit-int(have) {
			return fmt.Errorf("%w: %d pinned threads wanted, with %d of %d in use", errs.ErrThreadLimit, n, have, Limit)
		}
		if reserved.CompareAndSwap(have, have+int32(n)) {
			return nil
		}
	}
}

// Release gives n threads back to the budget.
func Release(n int) { reserved.Add(-int32(n)) }

// IsMain reports whether the caller is on the process's main thread.
func IsMain() bool { return ID() == mainID }

// Go runs fn on a new goroutine that is locked to a thread. The goroutine ends locked, so
// the runtime destroys the thread rather than reusing it in whatever state fn left it.
//
// The runtime offers whichever thread is idle, and two kinds must not be destroyed: the main
// thread, and one that others depend on. The end of a thread fires its children's Pdeathsig on
// Linux, and aborts the overlapped operations that it began on Windows.
// A goroutine that is given one keeps it occupied, and starts another to try again. The first
// that gets a suitable thread lets them all go.
func Go(fn func()) { start(fn, nil) }

// start runs lockAndRun on a new goroutine. It is not inlined, so that all its goroutines have one stack in a profile.
//
//go:noinline
func start(fn func(), found chan struct{}) { xsync.Go(func() { lockAndRun(fn, found) }) }

func lockAndRun(fn func(), found chan struct{}) {
	runtime.LockOSThread()
	if IsMain() || hasDependants() {
		if found == nil {
			found = make(chan struct{})
		}
		start(fn, found)
		<-found
		runtime.UnlockOSThread()
		return
	}
	if found != nil {
		close(found)
	}
	Lock()
	fn()
}
