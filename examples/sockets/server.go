package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/netio"
)

const (
	pendingAccepts  = 100
	pendingReceives = 8
	bufferSize      = 2048
	retryPause      = 10 * time.Millisecond // after a failure, such as a lack of descriptors
)

// A server echoes what it receives.
type server struct {
	group   environ.CleanupGroup
	timeout time.Duration // for each operation
}

func (s *server) env() environ.CallbackEnviron {
	return environ.CallbackEnviron{CleanupGroup: &s.group}
}

// keepPending keeps n calls in flight until the server shuts down, and passes each result to use or to discard.
func keepPending[T any](s *server, n int, call func(context.Context) (T, error), use, discard func(T)) error {
	afterPause := func(ctx context.Context) (T, error) {
		time.Sleep(retryPause)
		return call(ctx)
	}
	op, err := work.NewOp(func(_ *work.Instance, op *work.Op[T], result T, err error) {
		next := call
		if err != nil {
			next = afterPause
		}
		report(op.Start(context.Background(), next))
		if report(err); err == nil {
			use(result)
		}
	}, discard, s.env())
	for ; n > 0 && err == nil; n-- {
		err = op.Start(context.Background(), call)
	}
	return err
}

func (s *server) serveTCP(socket net.Listener) error {
	listener, err := netio.NewListener(socket)
	if err != nil {
		return err
	}
	return keepPending(s, pendingAccepts, listener.Accept, s.echo, func(conn net.Conn) { report(conn.Close()) }) // AcceptEx
}

func (s *server) echo(conn net.Conn) {
	buf := make([]byte, bufferSize)
	serve(conn, s.env(), s.timeout, func(s *stream, received []byte) error {
		if len(received) > 0 {
			return s.write(received)
		}
		return s.read(buf)
	}, report)
}

func (s *server) serveUDP(socket net.PacketConn) error {
	conn, err := netio.NewPacketConn(socket)
	if err != nil {
		return err
	}
	send, err := work.NewOp(func(_ *work.Instance, _ *work.Op[struct{}], _ struct{}, err error) { report(err) }, nil, s.env())
	if err != nil {
		return err
	}
	receive := func(ctx context.Context) (netio.Datagram, error) { return conn.RecvFrom(ctx, make([]byte, bufferSize)) } // WSARecvFrom
	return keepPending(s, pendingReceives, receive, func(d netio.Datagram) {
		report(send.Start(context.Background(), func(ctx context.Context) (struct{}, error) {
			ctx, cancel := context.WithTimeout(ctx, s.timeout)
			defer cancel()
			return struct{}{}, conn.SendTo(ctx, d) // WSASendTo
		}))
	}, nil)
}

// shutDown closes every connection. TCP replies that are being written have until ctx ends.
func (s *server) shutDown(ctx context.Context) error {
	err := s.group.Shutdown(ctx)
	return errors.Join(err, s.group.CloseMembers(context.WithoutCancel(ctx), true))
}

// report logs an error, unless it is one of the ways in which things end.
func report(err error) {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, pool.ErrClosed) && !errors.Is(err, pool.ErrCanceled) {
		log.Print(err)
	}
}
