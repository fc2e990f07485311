//go:build darwin || freebsd

package signal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/osthread"
)

// watchProcess blocks a thread on a kqueue, which a user event interrupts.
func watchProcess(p *os.Process) (Watch, error) {
	if err := osthread.Reserve(1); err != nil {
		return nil, err
	}
	kq, err := unix.Kqueue()
	if err != nil {
		osthread.Release(1)
		return nil, os.NewSyscallError("kqueue", err)
	}
	release := func() {
		_ = unix.Close(kq)
		osthread.Release(1)
	}
	change := func(ident, filter, flags int, note uint32) error {
		event := []unix.Kevent_t{{Fflags: note}}
		unix.SetKevent(&event[0], ident, filter, flags)
		_, err := unix.Kevent(kq, event, nil, nil)
		return err
	}
	exited := func(timeout *unix.Timespec) bool {
		event := make([]unix.Kevent_t, 1)
		for {
			if n, err := unix.Kevent(kq, nil, event, timeout); !errors.Is(err, unix.EINTR) {
				return n == 1 && event[0].Filter == unix.EVFILT_PROC
			}
		}
	}
	if err = change(0, unix.EVFILT_USER, unix.EV_ADD, 0); err == nil {
		err = change(p.Pid, unix.EVFILT_PROC, unix.EV_ADD, unix.NOTE_EXIT)
	}
	if err != nil {
		release()
		if errors.Is(err, unix.ESRCH) && p.Pid > 0 { // it has exited, and awaits reaping
			return past(), nil
		}
		return nil, os.NewSyscallError("kevent", err)
	}
	return &blocking{
		poll:      func() bool { return exited(&unix.Timespec{}) },
		wait:      func() bool { return exited(nil) },
		interrupt: func() { _ = change(0, unix.EVFILT_USER, 0, unix.NOTE_TRIGGER) },
		release:   release,
	}, nil
}
