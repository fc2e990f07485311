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
	_ = unix.SetNonblock(fd, true) // or else the watch costs a thread
	return watchDescriptor(fd)
}
