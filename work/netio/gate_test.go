package netio_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work/netio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A pipeSocket is a listener and a datagram socket that fits in a bubble. It has net.Pipe's deadlines, and
// each of its calls moves one byte to or from the peer.
type pipeSocket struct {
	net.Conn
	peer      net.Conn
	interrupt func() // if not nil, precedes the setting of a deadline
	moved     func() // if not nil, follows a call's success
}

func (s *pipeSocket) Addr() net.Addr { return s.LocalAddr() }

func (s *pipeSocket) Accept() (net.Conn, error) {
	if _, _, err := s.ReadFrom(make([]byte, 1)); err != nil {
		return nil, err
	}
	return s.peer, nil
}

func (s *pipeSocket) ReadFrom(buf []byte) (int, net.Addr, error) {
	n, err := s.after(s.Read(buf))
	return n, s.Addr(), err
}

func (s *pipeSocket) WriteTo(data []byte, _ net.Addr) (int, error) { return s.after(s.Write(data)) }

func (s *pipeSocket) after(n int, err error) (int, error) {
	if err == nil && s.moved != nil {
		s.moved()
	}
	return n, err
}

func (s *pipeSocket) SetDeadline(t time.Time) error      { return s.SetReadDeadline(t) }
func (s *pipeSocket) SetReadDeadline(t time.Time) error  { return s.Conn.SetReadDeadline(s.before(t)) }
func (s *pipeSocket) SetWriteDeadline(t time.Time) error { return s.Conn.SetWriteDeadline(s.before(t)) }

func (s *pipeSocket) before(t time.Time) time.Time {
	if !t.IsZero() && s.interrupt != nil {
		s.interrupt()
	}
	return t
}

// newPipeSocket returns a socket whose deadlines have passed, which wrapping it must undo.
func newPipeSocket(t *testing.T) *pipeSocket {
	s := new(pipeSocket)
	s.Conn, s.peer = net.Pipe()
	testkit.OK(t, s.Conn.SetDeadline(time.Unix(1, 0)))
	return s
}

// A rig is one of the three calls, on a pipeSocket.
type rig struct {
	*pipeSocket
	call     func(context.Context) error
	peerMove func([]byte) (int, error)
}

func rigs(t *testing.T) map[string]rig {
	listening, datagram := newPipeSocket(t), newPipeSocket(t)
	l, err := netio.NewListener(listening)
	testkit.OK(t, err)
	c, err := netio.NewPacketConn(datagram)
	testkit.OK(t, err)
	return map[string]rig{
		"Accept": {listening, func(ctx context.Context) error {
			_, err := l.Accept(ctx)
			return err
		}, listening.peer.Write},
		"RecvFrom": {datagram, func(ctx context.Context) error {
			_, err := c.RecvFrom(ctx, make([]byte, 1))
			return err
		}, datagram.peer.Write},
		"SendTo": {datagram, func(ctx context.Context) error {
			return c.SendTo(ctx, netio.Datagram{Data: []byte{0}, Addr: datagram.Addr()})
		}, datagram.peer.Read},
	}
}

func eachCall(t *testing.T, test func(*testing.T, rig)) {
	for name := range rigs(t) {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, rigs(t)[name]) }) })
	}
}

// start makes the call on another goroutine, and lets the bubble settle.
func (r rig) start(ctx context.Context) <-chan error {
	result := make(chan error, 1)
	go func() { result <- r.call(ctx) }()
	synctest.Wait()
	return result
}

// satisfy lets one call succeed.
func (r rig) satisfy(t *testing.T) {
	_, err := r.peerMove([]byte{0})
	testkit.Is(t, err, nil)
}

func TestOneCallsContextEndsNoOther(t *testing.T) {
	eachCall(t, func(t *testing.T, r rig) {
		first, endFirst := context.WithCancel(t.Context())
		middle, endMiddle := context.WithTimeout(t.Context(), time.Second)
		defer endMiddle()
		inSocket, second, waiting, last := r.start(first), r.start(t.Context()), r.start(middle), r.start(context.Background())
		testkit.Is(t, <-waiting, context.DeadlineExceeded)
		if synctest.Wait(); len(inSocket) > 0 {
			t.Error("a waiting call's context ended the call that was in the socket")
		}
		endFirst()
		testkit.Is(t, <-inSocket, context.Canceled)
		r.satisfy(t)
		r.satisfy(t)
		testkit.OK(t, errors.Join(<-second, <-last))
	})
}

func TestACallWhoseContextHasEndedConsumesNothing(t *testing.T) {
	eachCall(t, func(t *testing.T, r rig) {
		go r.satisfy(t)
		synctest.Wait()
		ended, end := context.WithCancel(t.Context())
		end()
		testkit.Is(t, r.call(ended), context.Canceled)
		testkit.OK(t, r.call(t.Context()))
	})
}

func TestACallThatSucceedsAsItsContextEndsReturnsItsResult(t *testing.T) {
	eachCall(t, func(t *testing.T, r rig) {
		ctx, end := context.WithCancel(t.Context())
		r.moved = end
		result := r.start(ctx)
		r.satisfy(t)
		testkit.OK(t, <-result)
	})
}

func TestALateInterruptionDoesNotHitTheNextCall(t *testing.T) {
	eachCall(t, func(t *testing.T, r rig) {
		ctx, end := context.WithCancel(t.Context())
		r.interrupt = func() { time.Sleep(time.Second) }
		first, next := r.start(ctx), r.start(t.Context())
		end()
		r.satisfy(t)
		time.Sleep(time.Minute)
		r.satisfy(t)
		testkit.OK(t, errors.Join(<-first, <-next))
	})
}

func TestReceivingAndSendingAreIndependent(t *testing.T) {
	for ended, other := range map[string]string{"RecvFrom": "SendTo", "SendTo": "RecvFrom"} {
		synctest.Test(t, func(t *testing.T) {
			r := rigs(t)
			ctx, end := context.WithCancel(t.Context())
			survivor, result := r[other].start(t.Context()), r[ended].start(ctx)
			r[ended].satisfy(t)
			testkit.OK(t, <-result)
			result = r[ended].start(ctx)
			end()
			testkit.Is(t, <-result, context.Canceled)
			r[other].satisfy(t)
			testkit.OK(t, <-survivor)
		})
	}
}

func TestASocketThatPanicsLeavesTheTurnFree(t *testing.T) {
	eachCall(t, func(t *testing.T, r rig) {
		r.moved = func() { r.moved = nil; panic("boom") }
		go func() { r.satisfy(t); r.satisfy(t) }()
		defer func() {
			if recover() == nil {
				t.Error("the panic was swallowed")
			}
			testkit.Is(t, r.call(t.Context()), nil)
		}()
		_ = r.call(t.Context())
	})
}

// instantSocket has a datagram ready at all times, and allocates nothing.
type instantSocket struct{ *pipeSocket }

func (instantSocket) ReadFrom([]byte) (int, net.Addr, error) { return 1, nil, nil }

func TestALoneCallAllocatesOnlyToWatchItsContext(t *testing.T) {
	c, err := netio.NewPacketConn(instantSocket{newPipeSocket(t)})
	testkit.OK(t, err)
	buf, nop := make([]byte, 1), func() {}
	watching := testing.AllocsPerRun(100, func() { context.AfterFunc(t.Context(), nop)() })
	for ctx, want := range map[context.Context]float64{context.Background(): 0, t.Context(): watching} {
		if got := testing.AllocsPerRun(100, func() { _, err = c.RecvFrom(ctx, buf) }); got > want || err != nil {
			t.Errorf("with %v: %v allocations and error %v, want at most %v", ctx, got, err, want)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestBadInputIsInvalidAndNamesTheCall(t *testing.T) {
	s, closed := newPipeSocket(t), newPipeSocket(t)
	l, listenerErr := netio.NewListener(s)
	c, connErr := netio.NewPacketConn(s)
	testkit.OK(t, errors.Join(listenerErr, connErr, closed.Close()))
	var noContext context.Context
	ctx, buf := t.Context(), make([]byte, 1)
	d := netio.Datagram{Addr: s.Addr()}
	for call, failures := range map[string][]error{
		"netio.NewListener": {
			second(netio.NewListener(nil)), second(netio.NewListener((*net.TCPListener)(nil))),
			second(netio.NewListener(struct{ net.Listener }{s})), second(netio.NewListener(closed)),
		},
		"netio.NewPacketConn": {
			second(netio.NewPacketConn(nil)), second(netio.NewPacketConn((*net.UDPConn)(nil))), second(netio.NewPacketConn(closed)),
		},
		"Listener.Accept":     {second(l.Accept(noContext)), second(new(netio.Listener).Accept(ctx))},
		"PacketConn.RecvFrom": {second(c.RecvFrom(noContext, buf)), second(c.RecvFrom(ctx, nil)), second(new(netio.PacketConn).RecvFrom(ctx, buf))},
		"PacketConn.SendTo":   {c.SendTo(noContext, d), c.SendTo(ctx, netio.Datagram{}), new(netio.PacketConn).SendTo(ctx, d)},
	} {
		for i, err := range failures {
			if !errors.Is(err, pool.ErrInvalid) || !strings.HasPrefix(err.Error(), call+": ") {
				t.Errorf("%s, case %d: error = %v", call, i, err)
			}
		}
	}
}
