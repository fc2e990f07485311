package xsync

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32  = windows.NewLazySystemDLL("kernel32.dll")
	counter   = kernel32.NewProc("QueryPerformanceCounter").Addr()
	frequency = query(kernel32.NewProc("QueryPerformanceFrequency").Addr())
	origin    = query(counter)
)

// query calls one of those two functions, which cannot fail.
func query(function uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&value)))
	return value
}

// Now reads the performance counter, or the clock of the caller's synctest bubble. Go's own clock moves in steps of up
// to 15.6 ms here, which is longer than a time slice.
func Now() time.Duration {
	if IsFake(time.Now()) {
		return time.Since(epoch)
	}
	ticks := query(counter) - origin
	return time.Duration(ticks/frequency)*time.Second + time.Duration(ticks%frequency*int64(time.Second)/frequency)
}
