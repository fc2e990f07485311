package testkit

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/windows"
)

var pipes atomic.Int32

// CloseHandle closes h at the end of the test, or when the function that it returns is called, if that is sooner.
func CloseHandle(t testing.TB, h windows.Handle) (closeNow func()) {
	closeNow = sync.OnceFunc(func() { Is(t, windows.CloseHandle(h), nil) })
	t.Cleanup(closeNow)
	return closeNow
}

// MessagePipe returns the overlapped server end of a new pipe of messages, and a function that opens the client end,
// which is not overlapped.
func MessagePipe(t testing.TB) (server windows.Handle, dial func() (client windows.Handle, hangUp func())) {
	t.Helper()
	name := windows.StringToUTF16Ptr(fmt.Sprintf(`\\.\pipe\testkit-%d-%d`, windows.GetCurrentProcessId(), pipes.Add(1)))
	server, err := windows.CreateNamedPipe(name, windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_OVERLAPPED,
		windows.PIPE_TYPE_MESSAGE|windows.PIPE_READMODE_MESSAGE, 1, 4096, 4096, 0, nil)
	OK(t, err)
	CloseHandle(t, server)
	return server, func() (windows.Handle, func()) {
		client, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING, 0, 0)
		OK(t, err)
		return client, CloseHandle(t, client)
	}
}

// Send writes one message to a handle that is not overlapped.
func Send(t testing.TB, h windows.Handle, message string) {
	t.Helper()
	OK(t, windows.WriteFile(h, []byte(message), new(uint32), nil))
}
