//go:build unix

package waitable_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

func pipe(t *testing.T) (r *os.File, write func()) {
	t.Helper()
	r, w, err := os.Pipe()
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, errors.Join(r.Close(), w.Close())) })
	return r, func() {
		_, err := w.WriteString("x")
		testkit.Is(t, err, nil)
	}
}

func init() {
	sources["pipe"] = source{open: func(t *testing.T) (waitable.Waitable, func()) {
		r, write := pipe(t)
		return waitable.Readable(r), write
	}}
	sources["blocking pipe"] = source{open: func(t *testing.T) (waitable.Waitable, func()) {
		r, write := pipe(t)
		r.Fd()
		return waitable.Readable(r), write
	}}
}

func TestAListenerIsReadableOnceSomebodyConnects(t *testing.T) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.OK(t, err)
	p := newProbe(t)
	p.set(waitable.Readable(l), work.Infinite)
	client, err := net.Dial("tcp", l.Addr().String())
	testkit.OK(t, err)
	p.want("with a connection to accept", work.Signaled)
	server, err := l.Accept()
	testkit.OK(t, err)
	testkit.OK(t, errors.Join(client.Close(), server.Close(), l.Close()))

	_, err = p.Set(waitable.Readable(l), 0)
	testkit.Is(t, err, pool.ErrInvalid)
}

func tcpPair(t *testing.T) (client net.Conn, server *net.TCPConn) {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.OK(t, err)
	client, err = net.Dial("tcp", l.Addr().String())
	testkit.OK(t, err)
	server, err = l.AcceptTCP()
	testkit.OK(t, errors.Join(err, l.Close(), client.SetDeadline(time.Now().Add(10*time.Second))))
	t.Cleanup(func() { _, _ = client.Close(), server.Close() }) // a test may have closed either
	return client, server
}

func TestClosingAWatchedConnectionClosesIt(t *testing.T) {
	client, server := tcpPair(t)
	newProbe(t).set(waitable.Readable(server), work.Infinite)
	testkit.OK(t, server.Close())
	_, err := client.Read(make([]byte, 1))
	testkit.Is(t, err, io.EOF)
}

func TestAWaitDisturbsNeitherReadersNorDeadlines(t *testing.T) {
	client, server := tcpPair(t)
	p := newProbe(t)
	p.set(waitable.Readable(server), work.Infinite)
	testkit.OK(t, server.SetReadDeadline(time.Now().Add(time.Millisecond)))
	_, err := server.Read(make([]byte, 1))
	testkit.Is(t, err, os.ErrDeadlineExceeded)

	testkit.OK(t, client.Close())
	p.want("at the end of file, with the deadline past", work.Signaled)
	_, err = server.Read(make([]byte, 1))
	testkit.Is(t, err, os.ErrDeadlineExceeded)
}

func TestARegularFileIsAlwaysReadable(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "empty"))
	testkit.OK(t, err)
	p := newProbe(t)
	p.set(waitable.Readable(file), 0)
	p.want("at its end", work.Signaled)
	testkit.OK(t, file.Close())
}

// fifo returns both ends of a named pipe.
func fifo(t *testing.T) (r, w *os.File) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	testkit.OK(t, unix.Mkfifo(path, 0o600))
	r, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	testkit.OK(t, err)
	w, err = os.OpenFile(path, os.O_WRONLY, 0)
	testkit.OK(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() }) // a test may have closed either
	return r, w
}

func TestANamedPipeIsReadableOnceItsLastWriterHasGone(t *testing.T) {
	r, w := fifo(t)
	p := newProbe(t)
	p.set(waitable.Readable(r), time.Millisecond)
	p.want("with a writer", work.TimedOut)
	p.set(waitable.Readable(r), time.Minute)
	testkit.OK(t, w.Close())
	p.want("without one", work.Signaled)
}
