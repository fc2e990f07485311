//go:build !windows

// An example cannot skip itself under Wine, as the tests that need UDP do.

package netio_test

import (
	"context"
	"fmt"
	"net"

	"github.com/threadpool/threadpool/work/netio"
)

func ExamplePacketConn() {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(err)
	c, err := netio.NewPacketConn(socket)
	check(err)

	ctx := context.Background()
	check(c.SendTo(ctx, netio.Datagram{Data: []byte("a note to self"), Addr: socket.LocalAddr()}))
	d, err := c.RecvFrom(ctx, make([]byte, 1500))
	check(err)
	fmt.Printf("%s\n", d.Data)
	check(socket.Close())
	// Output: a note to self
}
