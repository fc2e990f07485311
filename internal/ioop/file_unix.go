//go:build unix

package ioop

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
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

// blocks reports whether target is in blocking mode, as after File.Fd. It then accepts
// deadlines, but they interrupt nothing.
func blocks(target any) bool {
	conn, ok := target.(syscall.Conn)
	if !ok {
		return false
	}
	flags, ok := statusFlags(conn)
	return ok && flags&unix.O_NONBLOCK == 0
}
