package signal

import (
	"os"

	"golang.org/x/sys/unix"
)

// watchProcess opens a descriptor that is readable once p has exited.
func watchProcess(p *os.Process) (Watch, error) {
	fd, err := unix.PidfdOpen(p.Pid, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	watch, err := watchOwn(fd)
	if err != nil {
		return nil, err
	}
	return watch, nil
}
