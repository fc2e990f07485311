package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/threadpool/threadpool/priority"
)

// maxCallbacks bounds -n, since every callback leaves a record in memory.
const maxCallbacks = 1_000_000

// config is what the flags ask for.
type config struct {
	n, workers          int
	low, live, timeline bool
	sleep               time.Duration
	traceFile           string
}

// usageError is a failure that a different command line would cure.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// parseFlags returns [flag.ErrHelp] once it has answered -h on help.
func parseFlags(args []string, help io.Writer) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("serialdemo", flag.ContinueOnError)
	flags.IntVar(&cfg.n, "n", 10, "number of callbacks at each priority")
	flags.BoolVar(&cfg.low, "low", false, "queue low-priority callbacks too")
	flags.BoolVar(&cfg.live, "live", false, "do not hold the workers while queueing, so a normal callback may go first")
	flags.IntVar(&cfg.workers, "workers", 1, "number of pinned threads")
	flags.DurationVar(&cfg.sleep, "sleep", 0, "how long each callback sleeps, such as 10ms")
	flags.BoolVar(&cfg.timeline, "timeline", false, "chart what ran when, one row a thread")
	flags.StringVar(&cfg.traceFile, "trace", "", "write an execution trace to `FILE`, for go tool trace")
	flags.SetOutput(io.Discard) // run reports every error in one way

	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(help)
		flags.Usage()
		return cfg, err
	case err != nil:
		return cfg, usageError{err}
	case flags.NArg() > 0:
		return cfg, usagef("unexpected argument %q", flags.Arg(0))
	case cfg.n < 1 || cfg.n > maxCallbacks:
		return cfg, usagef("-n %d: must be from 1 to %d", cfg.n, maxCallbacks)
	case cfg.workers < 1:
		return cfg, usagef("-workers %d: must be at least 1", cfg.workers)
	case cfg.sleep < 0:
		return cfg, usagef("-sleep %v: must not be negative", cfg.sleep)
	}
	return cfg, nil
}

// levels lists the priorities in the order of submission. The lowest comes
// first, so a plain queue would get the order wrong from the first line.
func (cfg config) levels() []priority.Level {
	if cfg.low {
		return []priority.Level{priority.Low, priority.Normal, priority.High}
	}
	return []priority.Level{priority.Normal, priority.High}
}
