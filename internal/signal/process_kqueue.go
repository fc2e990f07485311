//go:build darwin || freebsd

package signal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func watchProcess(p *os.Process) (Watch, error) {
	watch, err := watchKevent(p.Pid, unix.EVFILT_PROC, unix.NOTE_EXIT)
	switch {
	case errors.Is(err, unix.ESRCH) && p.Pid > 0: // it has exited, and awaits reaping
		return past(), nil
	case err != nil:
		return nil, err
	}
	return watch, nil
}
