//go:build unix

package signal

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
)

// Readable is signalled while a read from conn would not block. Each watch has its own
// copy of the descriptor, so it neither holds up conn's readers nor touches its deadlines.
func Readable(conn syscall.Conn) Source {
	if conn == nil {
		return nil
	}
	return func() (Watch, error) {
		var fd int
		var dupErr error
		raw, err := conn.SyscallConn()
		if err == nil {
			err = raw.Control(func(own uintptr) { fd, dupErr = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
		}
		if err != nil {
			return nil, errs.Invalid("waitable.Readable: %v", err)
		}
		if dupErr != nil {
			return nil, os.NewSyscallError("dup", dupErr)
		}
		return watchDescriptor(fd)
	}
}

// watchDescriptor takes ownership of fd.
func watchDescriptor(fd int) (Watch, error) {
	file := os.NewFile(uintptr(fd), "watched")
	b := &blocking{poll: func() bool { return poll(0, fd) }, release: func() { _ = file.Close() }}
	if raw, err := file.SyscallConn(); err == nil && file.SetReadDeadline(time.Time{}) == nil {
		b.wait = func() bool { return raw.Read(func(uintptr) bool { return b.poll() }) == nil }
		b.interrupt = func() { _ = file.SetReadDeadline(time.Unix(1, 0)) }
		return b, nil
	}

	// Go's poller does not take a blocking descriptor, so it costs a thread.
	if err := osthread.Reserve(1); err != nil {
		b.release()
		return nil, err
	}
	r, w, err := os.Pipe()
	b.release = func() {
		_, _, _ = file.Close(), r.Close(), w.Close()
		osthread.Release(1)
	}
	if err != nil {
		b.release()
		return nil, err
	}
	b.wait = func() bool { return poll(-1, fd, int(r.Fd())) }
	b.interrupt = func() { _ = w.Close() }
	return b, nil
}

// poll waits for any of fds to be readable, and reports whether the first is.
func poll(timeoutMillis int, fds ...int) bool {
	set := make([]unix.PollFd, len(fds))
	for i, fd := range fds {
		set[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	for {
		if _, err := unix.Poll(set, timeoutMillis); !errors.Is(err, unix.EINTR) {
			return set[0].Revents != 0
		}
	}
}
