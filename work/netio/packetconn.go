package netio

import (
	"context"
	"net"

	"github.com/threadpool/threadpool/internal/errs"
)

// Datagram is one message: the buffer and the address of WSARecvFrom and WSASendTo.
type Datagram struct {
	Data []byte
	Addr net.Addr // where it came from, or is to go
}

// PacketConn receives and sends datagrams under a context, as an overlapped datagram socket does in
// Win32. Receives do not hold up sends, nor sends receives. It is safe for concurrent use. Get one from
// [NewPacketConn].
type PacketConn struct {
	socket          net.PacketConn
	receives, sends gate
}

// NewPacketConn takes over c's deadlines, and clears them. If they cannot be set it gives pool.ErrInvalid.
func NewPacketConn(c net.PacketConn) (*PacketConn, error) {
	conn := &PacketConn{socket: c}
	err := checkNotNil(c)
	if err == nil {
		err = conn.receives.init(c, c.SetReadDeadline)
	}
	if err == nil {
		err = conn.sends.init(c, c.SetWriteDeadline)
	}
	if err != nil {
		return nil, errs.In("netio.NewPacketConn", err)
	}
	return conn, nil
}

// RecvFrom waits for the next datagram, whose Data is the start of buf: WSARecvFrom. If ctx ends first it
// returns ctx's error, and leaves the datagram for another call. buf is not used once it has returned.
//
// What does not fit in buf is lost: silently on Unix, while Windows returns an error with the part that
// fits. An empty buf gives pool.ErrInvalid.
func (c *PacketConn) RecvFrom(ctx context.Context, buf []byte) (d Datagram, err error) {
	const name = "PacketConn.RecvFrom"
	if len(buf) == 0 {
		return Datagram{}, errs.In(name, errs.Invalid("empty buffer"))
	}
	err = c.receives.do(ctx, name, func() error {
		n, addr, err := c.socket.ReadFrom(buf)
		if err == nil || n > 0 {
			d = Datagram{Data: buf[:n], Addr: addr}
		}
		return err
	})
	return d, err
}

// SendTo waits until the system has taken d, which says nothing of its delivery: WSASendTo. If ctx ends
// first it returns ctx's error, and has sent nothing. d.Data may be empty, and is not used once it has
// returned. A nil d.Addr gives pool.ErrInvalid.
func (c *PacketConn) SendTo(ctx context.Context, d Datagram) error {
	const name = "PacketConn.SendTo"
	if d.Addr == nil {
		return errs.In(name, errs.Invalid("nil address"))
	}
	return c.sends.do(ctx, name, func() error {
		_, err := c.socket.WriteTo(d.Data, d.Addr)
		return err
	})
}
