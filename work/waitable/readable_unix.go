//go:build unix

package waitable

import (
	"syscall"

	"github.com/threadpool/threadpool/internal/signal"
)

// Readable is signalled while a read from conn would not block: there is data, a connection
// to accept, an end of file or an error. It reads nothing. In Win32 this takes WSAEventSelect.
//
// An armed wait keeps the descriptor open, so stop it before closing conn. On a descriptor
// in blocking mode it holds a thread, which counts towards pool.ErrThreadLimit.
func Readable(conn syscall.Conn) Waitable { return signal.Readable(conn) }
