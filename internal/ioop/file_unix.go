//go:build unix

package ioop

import (
	"context"
	"os"
	"syscall"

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

const canAwaitInput = true

// awaitInput returns once a read would not block, or ctx has ended. It holds no thread. Like a read, it keeps
// the descriptor open meanwhile, or nothing could end the wait.
func awaitInput(ctx context.Context, file *os.File) {
	if raw, err := file.SyscallConn(); err == nil { // what is wrong with the file, the read will tell
		_ = raw.Control(func(uintptr) { _ = signal.Await(ctx, signal.Readable(file)) })
	}
}
