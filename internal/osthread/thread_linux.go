package osthread

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/errs"
)

// maxCPUs is the size of mask that the runtime uses. The kernel refuses one that is shorter than its own.
const maxCPUs = 64 * 1024

// mainCPUs is the main thread's affinity from before SetAffinity first narrowed it. No other thread
// outlives its pool, or uses this.
var mainCPUs unix.CPUSetDynamic

// ID returns the OS's number for the calling thread.
func ID() uint64 { return uint64(unix.Gettid()) }

// SetAffinity confines the calling thread to the given CPUs, or changes nothing.
func SetAffinity(cpus []int) error {
	// The kernel would let a thread out of the mask that it inherited, and would silently drop the CPUs
	// that it cannot have, so the check is made here.
	allowed, err := inheritedCPUs()
	if err != nil {
		return fmt.Errorf("WithCPUs(%v): %w", cpus, err)
	}
	want := unix.NewCPUSet(maxCPUs)
	for _, cpu := range cpus {
		if !allowed.IsSet(cpu) {
			return errs.Invalid("WithCPUs: CPU %d is not available", cpu)
		}
		want.Set(cpu)
	}
	if err := unix.SchedSetaffinityDynamic(0, want); err != nil {
		return fmt.Errorf("WithCPUs(%v): %w", cpus, err)
	}
	if IsMain() {
		mainCPUs = allowed
	}
	return nil
}

// inheritedCPUs returns the calling thread's affinity, as the process gave it.
func inheritedCPUs() (unix.CPUSetDynamic, error) {
	if IsMain() && mainCPUs != nil {
		return mainCPUs, nil
	}
	set := unix.NewCPUSet(maxCPUs)
	return set, unix.SchedGetaffinityDynamic(0, set)
}
