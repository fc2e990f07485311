// Soak keeps the library under a mixed load, and watches for loss and leaks.
//
// The load has every kind of callback, panics, runtime.Goexit, cancellations, resizes, and pools
// that come and go beside some that last. It comes in bursts. After each one soak checks that
// every accepted callback ran or was counted as cancelled, and measures the process at rest.
//
// It exits with status 1 after a loss, a hang, or growth of the heap or of the number of
// goroutines, threads or descriptors; with 2 after a bad flag; and with 130 after Ctrl-C.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"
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
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr, mixedLoad))
}

// run is the whole command. The end of ctx stands for Ctrl-C.
func run(ctx context.Context, args []string, stdout, stderr io.Writer, load []activity) (status int) {
	s := soak{load: load, out: stdout}
	flags := flag.NewFlagSet("soak", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.DurationVar(&s.duration, "duration", 10*time.Second, "how long to keep up the load")
	flags.DurationVar(&s.patience, "patience", time.Minute, "how long a burst may overrun before it counts as hung")
	flags.Uint64Var(&s.seed, "seed", 1, "the seed of the load's choices")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return exitOK
	case err != nil:
		return exitUsage
	case flags.NArg() > 0 || s.duration <= 0 || s.patience <= 0:
		_, _ = fmt.Fprintln(stderr, "soak: it takes only flags, and their durations must be positive")
		return exitUsage
	}
	switch err := s.run(ctx); {
	case err != nil:
		_, _ = fmt.Fprintf(stderr, "soak: %v\n", err)
		return exitFailure
	case ctx.Err() != nil:
		return exitInterrupted
	}
	return exitOK
}
