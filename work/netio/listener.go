package netio

import (
	"context"
	"net"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
)

// Listener accepts connections under a context, as a listening socket does with AcceptEx. It is safe
// for concurrent use. Get one from [NewListener].
type Listener struct {
	socket  net.Listener
	accepts gate
}

// NewListener takes over l's deadline, and clears it. A listener without a working SetDeadline method
// gives pool.ErrInvalid. That of crypto/tls has none, so pass the listener under it, and wrap TLS around
// each accepted connection.
func NewListener(l net.Listener) (*Listener, error) {
	const name = "netio.NewListener"
	if err := checkNotNil(l); err != nil {
		return nil, errs.In(name, err)
	}
	deadlined, ok := l.(interface{ SetDeadline(time.Time) error })
	if !ok {
		return nil, errs.In(name, errs.Invalid("%T has no SetDeadline method", l))
	}
	listener := &Listener{socket: l}
	if err := listener.accepts.init(l, deadlined.SetDeadline); err != nil {
		return nil, errs.In(name, err)
	}
	return listener, nil
}

// Accept waits for the next connection: AcceptEx. If ctx ends first it returns ctx's error, and leaves
// the connection for another call. ctx has no effect on a connection that it has returned.
func (l *Listener) Accept(ctx context.Context) (conn net.Conn, err error) {
	err = l.accepts.do(ctx, "Listener.Accept", func() (err error) {
		conn, err = l.socket.Accept()
		return err
	})
	return conn, err
}
