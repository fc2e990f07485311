package ioop

import (
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/windows"
)

var cancelSynchronousIo = windows.NewLazySystemDLL("kernel32.dll").NewProc("CancelSynchronousIo")

// transfer blocks its thread in op. On a stream, such as an anonymous pipe, the end of ctx interrupts that.
func (f *file) transfer(ctx context.Context, op Op) (int, error) {
	if !f.stream {
		return transfer(f.File, op)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	id := windows.GetCurrentThreadId()
	returned, interrupted := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		interruptThread(id, returned)
	})
	n, err := transfer(f.File, op)
	close(returned)
	if stop() {
		return n, err
	}
	<-interrupted // only now may the thread do another goroutine's I/O
	if errors.Is(err, windows.ERROR_OPERATION_ABORTED) {
		err = ctx.Err()
	}
	return n, err
}

// interruptThread cancels a thread's synchronous call until that has returned. Once is not enough, since the thread
// may not have entered the call yet.
func interruptThread(id uint32, returned <-chan struct{}) {
	thread, err := windows.OpenThread(windows.THREAD_TERMINATE, false, id)
	if err != nil {
		return // the call runs to its end
	}
	defer windows.CloseHandle(thread) //nolint:errcheck // it is open
	for pause := time.Millisecond; ; pause *= 2 {
		_, _, _ = cancelSynchronousIo.Call(uintptr(thread))
		select {
		case <-returned:
			return
		case <-time.After(pause):
		}
	}
}
