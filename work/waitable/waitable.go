// Package waitable has the things that a work.Wait can wait on, where Win32 has handles.
//
// A wait on an event, a semaphore or a context costs no goroutine, and waits on Windows handles share a few. One on
// anything else costs a goroutine while it is armed. A nil argument makes the Set that uses it fail with
// pool.ErrInvalid. Readable exists only on Unix, and Handle only on Windows.
package waitable

import (
	"context"
	"os"

	"github.com/threadpool/threadpool/internal/signal"
)

// Waitable is something that becomes signalled, as a Win32 handle does. Only this package can make one.
type Waitable interface{ watchable }

type watchable interface{ signal.Waitable }

// Context is signalled once ctx has ended, and from then on, as a manual-reset event is once set.
func Context(ctx context.Context) Waitable { return signal.Context(ctx) }

// Chan is signalled by a receive from ch, which consumes the value, and for good once ch is
// closed. A wait that is stopped in time receives nothing. Win32 has no counterpart.
func Chan(ch <-chan struct{}) Waitable { return signal.Chan(ch) }

// Process is signalled once p has exited, as a process handle is. Reaping it with p.Wait is
// still the caller's job.
//
// It needs Linux 5.3, Windows, macOS or FreeBSD; elsewhere Set gives errors.ErrUnsupported.
// On Windows it is a wait on the process's handle. On macOS and FreeBSD an armed wait holds a thread, which counts
// towards pool.ErrThreadLimit.
func Process(p *os.Process) Waitable { return signal.Process(p) }
