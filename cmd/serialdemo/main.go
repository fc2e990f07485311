// Serialdemo shows priority ordering on one pinned thread.
//
// It holds the worker of a serial pool, queues normal and high callbacks
// alternately, and lets go. Each callback prints its priority and the id of its
// OS thread. Run it with -h for flags that vary the experiment.
//
// It exits with status 2 after a bad flag, 130 after Ctrl-C, and 1 after any
// other failure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
)

const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130 // as a shell reports SIGINT
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run is the whole command. The end of ctx stands for Ctrl-C.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	cfg, err := parseFlags(args, stdout)
	if err == nil {
		err = demonstrate(ctx, cfg, stdout)
	}
	switch {
	case err == nil, errors.Is(err, flag.ErrHelp):
		return exitOK
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.As(err, new(usageError)):
		_, _ = fmt.Fprintf(stderr, "serialdemo: %v\nRun serialdemo -h to list the flags.\n", err)
		return exitUsage
	default:
		_, _ = fmt.Fprintf(stderr, "serialdemo: %v\n", err)
		return exitFailure
	}
}
