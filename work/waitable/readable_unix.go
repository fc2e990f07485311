//go:build unix

package waitable

import (
	"syscall"

	"github.com/threadpool/threadpool/internal/signal"
)

// Readable is signalled while a read from conn would not block: there is data, a connection
// to accept, an end of file or an error. It reads nothing. In Win32 this takes WSAEventSelect.
//
// It exists only on Unix, since on Windows Go's sockets report completion and not readiness.
// A portable program starts a read with a work.IO.
//
// A wait touches neither conn's readers, deadlines nor record locks, and does not keep conn
// open. Closing conn may or may not signal it, so stop the wait too.
//
// On macOS and FreeBSD an armed wait holds a thread, which counts towards pool.ErrThreadLimit.
// Where the system cannot notify it, a wait looks at conn about 30 times a second: beyond that
// limit or the one on descriptors, for terminals and named pipes on macOS, and on systems other
// than those two and Linux. On macOS a terminal or a named pipe needs a descriptor below 1,024.
func Readable(conn syscall.Conn) Waitable { return signal.Readable(conn) }
