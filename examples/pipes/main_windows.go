// Pipes is a small Windows service: it watches a directory, and tells each client of a named pipe what changes there.
// All its I/O is overlapped, and it has no go statement and no lock.
//
// Run it with a directory, and read from \\.\pipe\threadpool-pipes.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: pipes DIR")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(dir string) error {
	const pipe = `\\.\pipe\threadpool-pipes`
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s, err := start(dir, pipe)
	if err != nil {
		return err
	}
	log.Printf("serving the changes to %s on %s", dir, pipe)
	select {
	case <-interrupted.Done():
	case err = <-s.failed:
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return errors.Join(err, s.shutdown(ctx))
}
