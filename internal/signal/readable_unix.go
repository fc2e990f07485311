//go:build unix

package signal

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/errs"
)

// Readable returns a source that is signalled while a read from conn would not block.
//
// A watch may not use conn's own place in Go's poller, which would block conn's readers and need its
// deadlines. Nor may it copy the descriptor: the copy would keep the connection open, and closing it would
// drop the process's record locks on the file. Nor may it block with the descriptor in hand, since
// conn's Close waits for that. So it registers the descriptor with an epoll or a kqueue of its own, which
// does not keep it open. Where that cannot be done, it samples.
func Readable(conn syscall.Conn) Source {
	if conn == nil {
		return nil
	}
	return func() (Watch, error) {
		raw, err := conn.SyscallConn()
		if err != nil {
			return nil, errs.Invalid("waitable.Readable: %v", err)
		}
		var watch *blocking
		var lookErr error
		ready := false
		if err := raw.Control(func(fd uintptr) {
			if ready, lookErr = readable(int(fd)); !ready && lookErr == nil {
				watch = register(int(fd))
			}
		}); err != nil {
			return nil, errs.Invalid("waitable.Readable: %v", err)
		}
		switch {
		case lookErr != nil:
			return nil, errs.In("waitable.Readable", lookErr)
		case ready:
			return past(), nil
		case watch == nil:
			return sample(func() bool { return wouldNotBlock(raw) }), nil
		}
		watch.poll = func() bool { return wouldNotBlock(raw) } // which also keeps conn from being collected
		return watch, nil
	}
}

// wouldNotBlock reports whether a read would return at once, as it does on a closed connection too.
func wouldNotBlock(raw syscall.RawConn) (ready bool) {
	closed := raw.Control(func(fd uintptr) { ready, _ = readable(int(fd)) }) // after an error, the next look may tell
	return ready || closed != nil
}

// The pause between two samples doubles from the first of these to the second. Both are guesses: a prompt
// answer should be seen promptly, and a key press before anyone notices.
const (
	shortestPause = time.Millisecond
	longestPause  = 32 * time.Millisecond
)

// sample returns a watch that calls ready now and then, until it reports true.
func sample(ready func() bool) Watch {
	stop := make(chan struct{})
	wait := func() bool {
		for pause := shortestPause; ; pause = min(2*pause, longestPause) {
			select {
			case <-stop:
				return false
			case <-time.After(pause):
			}
			if ready() {
				return true
			}
		}
	}
	return &blocking{poll: ready, wait: wait, interrupt: func() { close(stop) }}
}

// pollReadable reports whether a read from fd would not block, as far as poll knows.
func pollReadable(fd int) (bool, error) {
	set := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		switch _, err := unix.Poll(set, 0); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return false, os.NewSyscallError("poll", err)
		case set[0].Revents&unix.POLLNVAL != 0:
			return false, fmt.Errorf("poll on descriptor %d: %w", fd, errors.ErrUnsupported)
		default:
			return set[0].Revents != 0, nil
		}
	}
}
