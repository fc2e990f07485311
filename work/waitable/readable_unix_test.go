//go:build unix

package waitable_test

import (
	"errors"
	"net"
	"os"
	"testing"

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

// A copy of the reading end that was left open would let the write succeed.
func TestAStoppedWaitLeavesNoDescriptorOpen(t *testing.T) {
	r, w, err := os.Pipe()
	testkit.OK(t, err)
	p := newProbe(t)
	p.set(waitable.Readable(r), work.Infinite)
	p.Stop()
	testkit.OK(t, r.Close())
	if _, err := w.WriteString("x"); err == nil {
		t.Error("the pipe still has a reader")
	}
	testkit.OK(t, w.Close())
}
