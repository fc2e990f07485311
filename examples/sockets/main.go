// Sockets is an echo server for TCP and UDP, and a client that verifies it, as one would write them on Win32's
// overlapped calls. It has a hundred accepts pending, a timeout on each operation, an orderly shutdown, and no go
// statement.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"
)

const loopback = "127.0.0.1:0"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	const connections, datagrams = 200, 20
	tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback)
	if err != nil {
		return err
	}
	udp, err := new(net.ListenConfig).ListenPacket(ctx, "udp", loopback)
	if err != nil {
		return errors.Join(err, tcp.Close())
	}
	s, c := &server{timeout: 10 * time.Second}, client{timeout: 10 * time.Second, rounds: 50}
	if err = errors.Join(s.serveTCP(tcp), s.serveUDP(udp)); err == nil {
		err = errors.Join(c.overTCP(ctx, tcp.Addr().String(), connections), c.overUDP(ctx, udp.LocalAddr(), datagrams))
	}
	if err = errors.Join(err, s.shutDown(ctx), tcp.Close(), udp.Close()); err == nil {
		fmt.Printf("%d connections of %d round trips, and %d datagrams, came back intact\n", connections, c.rounds, datagrams)
	}
	return err
}
