package netio_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/threadpool/threadpool/work/netio"
)

// check stands for a program's own error handling.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// An Accept that times out leaves the listener ready for the next.
func ExampleListener() {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	l, err := netio.NewListener(socket)
	check(err)

	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	_, err = l.Accept(ctx)
	fmt.Println(err)

	client, err := net.Dial("tcp", socket.Addr().String())
	check(err)
	server, err := l.Accept(context.Background())
	check(err)
	fmt.Println("accepted the client:", server.RemoteAddr().String() == client.LocalAddr().String())
	check(client.Close())
	check(server.Close())
	check(socket.Close())
	// Output:
	// context deadline exceeded
	// accepted the client: true
}
