package overlapped

import (
	"context"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/ioop"
)

// Do calls start, which begins one operation on h, and returns that operation's count of bytes and its error, as
// GetOverlappedResult does. h must have been opened with FILE_FLAG_OVERLAPPED. start may set the offset of the
// OVERLAPPED, and must leave the rest of it alone.
//
// If start gives nil or ERROR_IO_PENDING, Do waits for the operation with no thread of its own, as a wait on a
// waitable.Handle does. Any other error is returned as it is, ERROR_MORE_DATA with its count. So start must not turn
// an error such as ERROR_PIPE_CONNECTED into nil: there would be no operation, and Do would never return.
//
// If ctx ends, Do cancels that operation alone, with CancelIoEx, and waits for the system to let go of it. One that was
// aborted gives ctx's error, and one that completed all the same gives its result. If ctx has ended already, start is
// not called.
//
// What start refers to stays alive and in place until Do returns. If h belongs to a completion port, that gets no
// packet. Windows aborts an operation if the thread that began it ends, as a thread does when a goroutine exits
// without undoing its runtime.LockOSThread. Pinned pools take no thread on which Do has an operation pending.
func Do(ctx context.Context, h windows.Handle, start func(*windows.Overlapped) error) (n uint32, err error) {
	if start == nil {
		return 0, errs.In("overlapped.Do", errs.ErrNilCallback)
	}
	if err := errs.OfContext(ctx); err != nil {
		return 0, errs.In("overlapped.Do", err)
	}
	return ioop.Overlapped(ctx, h, start)
}
