package signal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// On macOS kqueue, and poll, which is built on it, refuse some terminals, and miss the closing of a named
// pipe's last writer. Only select is right about those.

func readable(fd int) (bool, error) {
	if fd >= unix.FD_SETSIZE {
		return pollReadable(fd)
	}
	for {
		var set unix.FdSet
		set.Set(fd)
		if n, err := unix.Select(fd+1, &set, nil, nil, new(unix.Timeval)); !errors.Is(err, unix.EINTR) {
			return n > 0, os.NewSyscallError("select", err)
		}
	}
}

// register returns a watch on fd if it is a socket or an anonymous pipe, which is on no device, or else nil.
func register(fd int) *blocking {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return nil
	}
	if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFSOCK || kind == unix.S_IFIFO && stat.Dev == 0 {
		watch, _ := watchKevent(fd, unix.EVFILT_READ, 0)
		return watch
	}
	return nil
}
