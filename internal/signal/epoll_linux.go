package signal

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func readable(fd int) (bool, error) { return pollReadable(fd) }

// register returns a watch on fd, or nil. An epoll is readable while anything in it is ready, so Go's poller
// can wait for it, whatever mode fd is in.
func register(fd int) *blocking {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	watch, err := watchOwn(epoll)
	if err != nil {
		return nil
	}
	if unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}) != nil {
		watch.dispose()
		return nil
	}
	return watch
}

// watchOwn takes ownership of fd, and returns a watch that waits in Go's poller for it to be readable.
func watchOwn(fd int) (*blocking, error) {
	_ = unix.SetNonblock(fd, true) // or else the poller does not take it, and the deadline fails
	file := os.NewFile(uintptr(fd), "watched")
	raw, err := file.SyscallConn()
	if err == nil {
		err = file.SetReadDeadline(time.Time{})
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	poll := func() bool {
		ready, _ := readable(fd) // with one valid descriptor it cannot fail
		return ready
	}
	return &blocking{
		poll:      poll,
		wait:      func() bool { return raw.Read(func(uintptr) bool { return poll() }) == nil },
		interrupt: func() { _ = file.SetReadDeadline(time.Unix(1, 0)) },
		dispose:   func() { _ = file.Close() },
	}, nil
}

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
