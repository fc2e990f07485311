package osthread

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// ID returns the OS's number for the calling thread.
func ID() uint64 {
	var id int // a C long
	_, _, _ = unix.RawSyscall(unix.SYS_THR_SELF, uintptr(unsafe.Pointer(&id)), 0, 0)
	return uint64(id)
}
