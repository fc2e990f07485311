package osthread

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/errs"
)

// ID returns the OS's number for the calling thread.
func ID() uint64 { return uint64(unix.Gettid()) }

// SetAffinity confines the calling thread to the given CPUs.
func SetAffinity(cpus []int) error {
	var want, got unix.CPUSet
	for _, cpu := range cpus {
		want.Set(cpu)
	}
	// The kernel drops the CPUs that it lacks, and objects only if none is left.
	err := unix.SchedSetaffinity(0, &want)
	if err == nil {
		err = unix.SchedGetaffinity(0, &got)
	}
	if err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("WithCPUs(%v): %w", cpus, err)
	}
	for _, cpu := range cpus {
		if !got.IsSet(cpu) {
			return errs.Invalid("WithCPUs: CPU %d is not available", cpu)
		}
	}
	return nil
}
