package netio_test

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work/netio"
)

// These tests use the system's own sockets, on the loopback interface.

func listen(t *testing.T) (*netio.Listener, net.Listener) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.OK(t, err)
	t.Cleanup(func() { _ = socket.Close() }) // a test may have closed it
	l, err := netio.NewListener(socket)
	testkit.OK(t, err)
	return l, socket
}

func listenPacket(t *testing.T) (*netio.PacketConn, net.PacketConn) {
	const notSupported = syscall.Errno(10045) // WSAEOPNOTSUPP
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if errors.Is(err, notSupported) {
		t.Skipf("Wine 8 lacks an ioctl that Go needs to open a UDP socket: %v", err)
	}
	testkit.OK(t, err)
	t.Cleanup(func() { _ = socket.Close() }) // a test may have closed it
	c, err := netio.NewPacketConn(socket)
	testkit.OK(t, err)
	return c, socket
}

// wantNoneLost has callers whose contexts keep ending compete for what send sends. Each thing has a name, and
// must be received once.
func wantNoneLost(t *testing.T, send func(i int) (name string), receive func(context.Context) (name string, err error)) {
	all, stop := context.WithTimeout(t.Context(), 30*time.Second)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	const rounds = 100
	received := make(chan string, rounds)
	for range 4 {
		callers.Go(func() {
			for i := 0; all.Err() == nil; i++ {
				ctx, cancel := context.WithTimeout(all, 10*time.Microsecond<<(i%10))
				if name, err := receive(ctx); err == nil {
					received <- name
				} else if err != ctx.Err() { //nolint:errorlint // it must not be wrapped
					t.Errorf("error = %v, with the context's %v", err, ctx.Err())
				}
				cancel()
			}
		})
	}
	for i := range rounds {
		want := send(i)
		select {
		case got := <-received:
			if got != want {
				t.Fatalf("received %q, want %q", got, want)
			}
		case <-all.Done():
			t.Fatalf("number %d, %q, was lost", i, want)
		}
	}
}

func TestNoConnectionIsLostToAContextThatEnds(t *testing.T) {
	l, socket := listen(t)
	wantNoneLost(t, func(int) string {
		client, err := net.Dial("tcp", socket.Addr().String())
		testkit.OK(t, err)
		t.Cleanup(func() { testkit.Is(t, client.Close(), nil) })
		return client.LocalAddr().String()
	}, func(ctx context.Context) (string, error) {
		conn, err := l.Accept(ctx)
		if err != nil {
			return "", err
		}
		return conn.RemoteAddr().String(), conn.Close()
	})
}

func TestNoDatagramIsLostToAContextThatEnds(t *testing.T) {
	receiver, to := listenPacket(t)
	sender, from := listenPacket(t)
	wantNoneLost(t, func(i int) string {
		data := make([]byte, i) // the first is empty
		for j := range data {
			data[j] = byte(i)
		}
		testkit.OK(t, sender.SendTo(t.Context(), netio.Datagram{Data: data, Addr: to.LocalAddr()}))
		return from.LocalAddr().String() + string(data)
	}, func(ctx context.Context) (string, error) {
		d, err := receiver.RecvFrom(ctx, make([]byte, 128))
		if err != nil {
			return "", err
		}
		return d.Addr.String() + string(d.Data), nil
	})
}

func TestALongDatagramIsCutToTheBuffer(t *testing.T) {
	c, socket := listenPacket(t)
	testkit.OK(t, c.SendTo(t.Context(), netio.Datagram{Data: []byte("too long"), Addr: socket.LocalAddr()}))
	d, err := c.RecvFrom(t.Context(), make([]byte, 3))
	if string(d.Data) != "too" || (err != nil) != (runtime.GOOS == "windows") {
		t.Errorf("received %q, with error %v", d.Data, err)
	}
}

// wantAllEndedByClose closes the socket under a hundred calls.
func wantAllEndedByClose(t *testing.T, socket io.Closer, call func() error) {
	var calls, begun sync.WaitGroup
	for range 100 {
		begun.Add(1)
		calls.Go(func() { begun.Done(); testkit.Is(t, call(), net.ErrClosed) })
	}
	begun.Wait()
	testkit.OK(t, socket.Close())
	calls.Wait()
}

func TestClosingAListenerEndsEveryCall(t *testing.T) {
	l, socket := listen(t)
	wantAllEndedByClose(t, socket, func() error { return second(l.Accept(t.Context())) })
}

func TestClosingADatagramSocketEndsEveryCall(t *testing.T) {
	c, socket := listenPacket(t)
	wantAllEndedByClose(t, socket, func() error { return second(c.RecvFrom(t.Context(), make([]byte, 1))) })
	testkit.Is(t, c.SendTo(t.Context(), netio.Datagram{Addr: socket.LocalAddr()}), net.ErrClosed)
}
