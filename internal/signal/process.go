package signal

import (
	"errors"
	"os"
	"syscall"

	"github.com/threadpool/threadpool/internal/errs"
)

// Process returns a source that is signalled once p has exited. It does not reap p.
func Process(p *os.Process) Source {
	if p == nil {
		return nil
	}
	return func() (Watch, error) {
		watch, err := watchProcess(p)
		// Once p has been reaped its number may be another's, so ask after opening it.
		if reaped(p) {
			if err == nil {
				watch.Stop()
			}
			return past(), nil
		}
		if err != nil && p.Pid <= 0 {
			return nil, errs.Invalid("waitable.Process: process %d has been released", p.Pid)
		}
		return watch, err
	}
}

// reaped reports whether p has been waited for. Windows then says EINVAL, and after
// Release too, which also clears the number.
func reaped(p *os.Process) bool {
	err := p.Signal(syscall.Signal(0))
	return errors.Is(err, os.ErrProcessDone) || errors.Is(err, syscall.EINVAL) && p.Pid > 0
}
