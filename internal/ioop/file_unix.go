//go:build unix

package ioop

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/signal"
)

func statusFlags(conn syscall.Conn) (flags int, ok bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // not called on a closed handle
			flags, err = unix.FcntlInt(fd, unix.F_GETFL, 0)
			ok = err == nil
		})
	}
	return flags, ok
}

func access(file *os.File) accessMode {
	flags, ok := statusFlags(file)
	if !ok {
		return unknownAccess
	}
	mode := flags & unix.O_ACCMODE
	return accessMode{reads: mode != unix.O_WRONLY, writes: mode != unix.O_RDONLY, appends: flags&unix.O_APPEND != 0}
}

// blocks reports whether file is in blocking mode, as after File.Fd. It may then accept
// deadlines, but they interrupt nothing.
func blocks(file *os.File) bool {
	flags, ok := statusFlags(file)
	return ok && flags&unix.O_NONBLOCK == 0
}

// awaitInput returns nil once a read would not block, or ctx has ended. It blocks no thread. Like a read, it keeps
// the descriptor open meanwhile, or nothing could end the wait. If the file has a timeout of its own, it fails when a
// read would have, and in the same way.
func awaitInput(ctx context.Context, file *os.File) (err error) {
	raw, rawErr := file.SyscallConn()
	if rawErr != nil {
		return nil // what is wrong with the file, the read will tell
	}
	_ = raw.Control(func(fd uintptr) {
		wait := ctx
		limit, expired := readTimeout(int(fd), file.Name())
		if expired != nil {
			var stop context.CancelFunc
			wait, stop = context.WithTimeout(ctx, limit)
			defer stop()
		}
		if errors.Is(signal.Await(wait, signal.Readable(file)), context.DeadlineExceeded) {
			err = expired
		}
	})
	return err
}

// readTimeout returns how long a read of fd waits for input, and its error after that, which is nil if it waits for ever.
func readTimeout(fd int, name string) (limit time.Duration, expired error) {
	if t, err := unix.IoctlGetTermios(fd, getTermios); err == nil && t.Lflag&unix.ICANON == 0 && t.Cc[unix.VMIN] == 0 {
		return time.Duration(t.Cc[unix.VTIME]) * time.Second / 10, io.EOF
	}
	if t, err := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO); err == nil && t.Nano() > 0 {
		return time.Duration(t.Nano()), &os.PathError{Op: "read", Path: name, Err: unix.EAGAIN}
	}
	return 0, nil
}
