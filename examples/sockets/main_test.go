package main

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counting is a listener that knows how many of its connections are open.
type counting struct {
	*net.TCPListener
	open atomic.Int32
}

type counted struct {
	net.Conn
	open *atomic.Int32
}

func (l *counting) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	return counted{conn, &l.open}, nil
}

func (c counted) Close() error {
	c.open.Add(-1)
	return c.Conn.Close()
}

func listen(t *testing.T) *counting {
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.Is(t, socket.Close(), nil) })
	return &counting{TCPListener: socket}
}

func start(t *testing.T, timeout time.Duration) (*server, *counting) {
	s, l := &server{timeout: timeout}, listen(t)
	testkit.OK(t, s.serveTCP(l))
	t.Cleanup(func() { testkit.Is(t, s.shutDown(context.WithoutCancel(t.Context())), nil) })
	return s, l
}

func dial(t *testing.T, l net.Listener) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", l.Addr().String())
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.Is(t, conn.Close(), nil) })
	return conn
}

func TestTheProgramVerifiesItsEchoes(t *testing.T) {
	err := run(t.Context())
	if errors.Is(err, syscall.Errno(10045)) { // WSAEOPNOTSUPP
		t.Skipf("Wine 8 lacks an ioctl that Go needs to open a UDP socket: %v", err)
	}
	testkit.OK(t, err)
}

func TestMoreConnectionsThanPendingAcceptsAreEchoed(t *testing.T) {
	_, l := start(t, time.Minute)
	if pending := pool.Default().Snapshot().Operations; pending != pendingAccepts {
		t.Errorf("%d operations are pending", pending)
	}
	testkit.OK(t, client{time.Minute, 5}.overTCP(t.Context(), l.Addr().String(), pendingAccepts+20))
}

func TestASilentPeerTimesOutOnEitherSide(t *testing.T) {
	_, l := start(t, time.Millisecond)
	_, err := dial(t, l).Read(make([]byte, 1))
	testkit.Is(t, err, io.EOF)
	hasty := client{timeout: 500 * time.Millisecond, rounds: 1}
	if err := hasty.overTCP(t.Context(), listen(t).Addr().String(), 1); !errors.Is(err, context.DeadlineExceeded) { // in dialling
		testkit.Is(t, err, pool.ErrCanceled)
	}
}

func TestAShutdownLeavesNoSocketOpenHoweverPatient(t *testing.T) {
	for _, patience := range []time.Duration{0, time.Minute} {
		s, l := start(t, time.Minute)
		for i := range 60 {
			if conn := dial(t, l); i%2 == 0 {
				_, err := conn.Write(message())
				testkit.OK(t, err)
			}
		}
		testkit.Eventually(t, "a connection is accepted", func() bool { return l.open.Load() > 0 })
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		err := s.shutDown(ctx)
		if cancel(); patience > 0 {
			testkit.OK(t, err)
		}
		if open := l.open.Load(); open != 0 {
			t.Errorf("%d sockets are open after a shutdown with %v of patience", open, patience)
		}
	}
}
