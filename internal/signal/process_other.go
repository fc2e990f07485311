//go:build !linux && !windows && !darwin && !freebsd

package signal

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

func watchProcess(*os.Process) (Watch, error) {
	return nil, fmt.Errorf("waitable.Process on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}
