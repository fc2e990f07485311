//go:build !linux && !windows

package osthread

import (
	"errors"
	"fmt"
	"runtime"
)

// SetAffinity fails: only Linux and Windows are supported.
func SetAffinity(cpus []int) error {
	return fmt.Errorf("WithCPUs(%v) on %s: %w", cpus, runtime.GOOS, errors.ErrUnsupported)
}
