//go:build cgo && tcl

// Eventloop shares one thread between Tcl's event loop and a serial pool. Tcl
// answers a socket and fires timers while Go goroutines run scripts.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
)

// server listens on a loopback port, and returns it. A client sends a delay in
// milliseconds, and is then told the value of the variable "count". Only Tcl's
// event loop makes any of that happen.
const server = `
	set count 0
	proc accept {client host port} { fileevent $client readable [list request $client] }
	proc request {client} { fileevent $client readable {}; after [expr {int([gets $client])}] [list reply $client] }
	proc reply {client} { puts $client $::count; close $client }
	lindex [fconfigure [socket -server accept -myaddr 127.0.0.1 0] -sockname] 2
`

// ask is that client.
func ask(port string, delayMillis int) (count int, err error) {
	conn, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if _, err := fmt.Fprintln(conn, delayMillis); err != nil {
		return 0, err
	}
	_, err = fmt.Fscan(conn, &count)
	return count, err
}

func run(ctx context.Context) (err error) {
	l, err := newLoop()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	port, err := l.eval(ctx, server)
	if err != nil {
		return err
	}
	for range 3 {
		set, err := l.eval(ctx, "incr count")
		if err != nil {
			return err
		}
		told, err := ask(port, 10)
		if err != nil {
			return err
		}
		fmt.Printf("a callback counted to %s, and Tcl's server says %d\n", set, told)
	}
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
