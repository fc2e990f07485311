package osthread

import "golang.org/x/sys/unix"

// ID returns the OS's number for the calling thread.
func ID() uint64 {
	id, _, _ := unix.RawSyscall(unix.SYS_THREAD_SELFID, 0, 0, 0) //nolint:staticcheck // libSystem's wrapper needs cgo
	return uint64(id)
}
