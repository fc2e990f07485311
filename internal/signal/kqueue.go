//go:build darwin || freebsd

package signal

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/osthread"
)

// watchKevent returns a watch that blocks a thread on a kqueue of its own, until the given event, or a user
// event that interrupts it. Go's poller cannot take a kqueue, since it asks for writability too.
func watchKevent(ident, filter int, note uint32) (*blocking, error) {
	if err := osthread.Reserve(1); err != nil {
		return nil, err
	}
	kq, err := unix.Kqueue()
	if err != nil {
		osthread.Release(1)
		return nil, os.NewSyscallError("kqueue", err)
	}
	dispose := func() {
		_ = unix.Close(kq)
		osthread.Release(1)
	}
	change := func(ident, filter, flags int, note uint32) error {
		event := []unix.Kevent_t{{Fflags: note}}
		unix.SetKevent(&event[0], ident, filter, flags)
		_, err := unix.Kevent(kq, event, nil, nil)
		return err
	}
	happened := func(timeout *unix.Timespec) bool {
		events := make([]unix.Kevent_t, 2) // so that the user event cannot hide the other
		for {
			if n, err := unix.Kevent(kq, nil, events, timeout); !errors.Is(err, unix.EINTR) {
				return n == 2 || n == 1 && int(events[0].Filter) == filter
			}
		}
	}
	if err = change(0, unix.EVFILT_USER, unix.EV_ADD, 0); err == nil {
		err = change(ident, filter, unix.EV_ADD, note)
	}
	if err != nil {
		dispose()
		return nil, os.NewSyscallError("kevent", err)
	}
	return &blocking{
		poll:      func() bool { return happened(&unix.Timespec{}) },
		wait:      func() bool { return happened(nil) },
		interrupt: func() { _ = change(0, unix.EVFILT_USER, 0, unix.NOTE_TRIGGER) },
		dispose:   dispose,
	}, nil
}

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

// On macOS kqueue, and poll, which is built on it, refuse some terminals, and miss the closing of a named
// pipe's last writer. Only select is right about those.
const macOS = runtime.GOOS != "freebsd"

func readable(fd int) (bool, error) {
	if !macOS || fd >= unix.FD_SETSIZE {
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

// register returns a watch on fd, or nil. On macOS fd must be a socket or an anonymous pipe, which is on no device.
func register(fd int) (watch *blocking) {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return nil
	}
	if kind := stat.Mode & unix.S_IFMT; !macOS || kind == unix.S_IFSOCK || kind == unix.S_IFIFO && stat.Dev == 0 {
		watch, _ = watchKevent(fd, unix.EVFILT_READ, 0)
	}
	return watch
}
