package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/netio"
)

var (
	errGarbled  = errors.New("the echo differs from what was sent")
	errVerified = errors.New("verified") // ends a stream that has nothing more to do
)

// A client sends random bytes, and checks that they come back.
type client struct {
	timeout time.Duration // for each operation
	rounds  int           // for each connection
}

func message() []byte {
	buf := make([]byte, 1000)
	_, _ = rand.Read(buf) // it never fails
	return buf
}

// overTCP uses n connections at once.
func (c client) overTCP(ctx context.Context, address string, n int) error {
	return awaitAll(ctx, n, func(ctx context.Context) (net.Conn, error) {
		return (&net.Dialer{Timeout: c.timeout}).DialContext(ctx, "tcp", address) // ConnectEx
	}, c.verify)
}

func (c client) verify(conn net.Conn, done func(error)) {
	var due []byte
	buf, left := make([]byte, bufferSize), c.rounds
	serve(conn, environ.CallbackEnviron{}, c.timeout, func(s *stream, received []byte) error {
		var intact bool
		switch due, intact = bytes.CutPrefix(due, received); { // a read may be short
		case !intact:
			return errGarbled
		case len(due) > 0:
			return s.read(buf)
		case left == 0:
			return errVerified
		}
		due, left = message(), left-1
		return s.write(due)
	}, done)
}

// overUDP uses n sockets at once.
func (c client) overUDP(ctx context.Context, address net.Addr, n int) error {
	return awaitAll(ctx, n, func(ctx context.Context) (bool, error) { return true, c.exchange(ctx, address) },
		func(_ bool, done func(error)) { done(nil) })
}

func (c client) exchange(ctx context.Context, address net.Addr) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", loopback)
	if err != nil {
		return err
	}
	defer func() { report(socket.Close()) }()
	conn, err := netio.NewPacketConn(socket)
	if err != nil {
		return err
	}
	sent := message()
	if err := conn.SendTo(ctx, netio.Datagram{Data: sent, Addr: address}); err != nil {
		return err
	}
	echo, err := conn.RecvFrom(ctx, make([]byte, bufferSize))
	if err == nil && !bytes.Equal(echo.Data, sent) {
		return errGarbled
	}
	return err
}

// awaitAll starts n calls, passes each result to use, and waits until that is done with them all.
func awaitAll[T any](ctx context.Context, n int, call func(context.Context) (T, error), use func(T, func(error))) error {
	outcomes := make(chan error, n)
	done := func(err error) { outcomes <- err }
	op, err := work.NewOp(func(_ *work.Instance, _ *work.Op[T], result T, err error) {
		if err != nil {
			done(err)
		} else {
			use(result, done)
		}
	}, nil, environ.CallbackEnviron{})
	if err != nil {
		return err
	}
	for range n {
		if err := op.Start(ctx, call); err != nil {
			done(err)
		}
	}
	for range n {
		if outcome := <-outcomes; !errors.Is(outcome, errVerified) {
			err = errors.Join(err, outcome)
		}
	}
	return errors.Join(err, op.Close())
}
