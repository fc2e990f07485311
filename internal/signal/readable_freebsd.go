package signal

import "golang.org/x/sys/unix"

func readable(fd int) (bool, error) { return pollReadable(fd) }

// register returns a watch on fd, or nil.
func register(fd int) *blocking {
	watch, _ := watchKevent(fd, unix.EVFILT_READ, 0)
	return watch
}
