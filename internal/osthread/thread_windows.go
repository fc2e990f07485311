package osthread

import (
	"math/bits"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/errs"
)

var setThreadAffinityMask = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetThreadAffinityMask")

// ID returns the OS's number for the calling thread.
func ID() uint64 { return uint64(windows.GetCurrentThreadId()) }

// SetAffinity confines the calling thread to the given CPUs of its processor group.
func SetAffinity(cpus []int) error {
	var mask uintptr
	for _, cpu := range cpus {
		if cpu >= bits.UintSize {
			return errs.Invalid("WithCPUs: CPU %d is not available", cpu)
		}
		mask |= 1 << cpu
	}
	if old, _, err := setThreadAffinityMask.Call(uintptr(windows.CurrentThread()), mask); old == 0 {
		return errs.Invalid("WithCPUs: not all of %v are available: %v", cpus, err)
	}
	return nil
}
