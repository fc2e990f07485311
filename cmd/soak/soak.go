package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	bursts  = 20 // however long the run is
	drivers = 4  // goroutines that submit
)

// soak is one run.
type soak struct {
	duration, patience time.Duration
	seed               uint64
	load               []activity
	out                io.Writer

	lasting          []*site
	callbacks, pools atomic.Uint64 // of the sites that have been closed
}

func (s *soak) printf(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format, args...) }

func (s *soak) run(ctx context.Context) error {
	for _, k := range kinds {
		site, err := k.open()
		if err != nil {
			return errors.Join(err, s.closeLasting())
		}
		s.lasting = append(s.lasting, site)
	}
	s.printf("%9s %12s %9s", "elapsed", "callbacks", "pools")
	for _, g := range gauges {
		s.printf(" %11s", g.name)
	}
	s.printf("\n")

	var samples []sample
	for start := time.Now(); len(samples) < bursts; {
		length := s.duration / bursts
		err := finishWithin(length+s.patience, func() error { return s.burst(ctx, length, len(samples)) })
		if errors.Is(err, errHung) {
			return err // closing would hang too
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, finishWithin(s.patience, s.closeLasting))
		}
		samples = append(samples, measure())
		s.printRow(time.Since(start), samples[len(samples)-1])
	}
	if err := errors.Join(finishWithin(s.patience, s.closeLasting), growth(samples)); err != nil {
		return err
	}
	s.printf("ok: %d callbacks on %d pools, with no loss and no growth\n", s.callbacks.Load(), s.pools.Load())
	return nil
}

func (s *soak) printRow(elapsed time.Duration, now sample) {
	callbacks := s.callbacks.Load()
	for _, site := range s.lasting {
		callbacks += site.ran.Load()
	}
	s.printf("%9v %12d %9d", elapsed.Round(100*time.Millisecond), callbacks, s.pools.Load())
	for _, value := range now {
		if value == unknown {
			s.printf(" %11s", "-")
		} else {
			s.printf(" %11d", value)
		}
	}
	s.printf("\n")
}

// burst loads the pools for a while, and audits the lasting ones once they are at rest.
func (s *soak) burst(ctx context.Context, length time.Duration, number int) error {
	ctx, stop := context.WithTimeout(ctx, length)
	defer stop()
	var wg sync.WaitGroup
	failures := make([]error, drivers)
	for d := range drivers {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(s.seed, uint64(number*drivers+d))) //nolint:gosec // it only varies the load
			for more := true; more; more = failures[d] == nil && ctx.Err() == nil {
				failures[d] = s.visit(rng)
			}
			stop()
		})
	}
	wg.Wait()
	for _, site := range s.lasting {
		failures = append(failures, site.rest())
	}
	return errors.Join(failures...)
}

// visit works for a moment on a lasting pool, and on a new one that it closes while that is busy.
func (s *soak) visit(rng *rand.Rand) error {
	passing, err := pick(rng, kinds).open()
	if err != nil {
		return err
	}
	for _, site := range []*site{pick(rng, s.lasting), passing} {
		for range 1 + rng.IntN(16) {
			site.fail(pick(rng, s.load)(site, rng))
		}
	}
	return s.close(passing)
}

func (s *soak) close(site *site) error {
	err := site.close()
	s.callbacks.Add(site.ran.Load())
	s.pools.Add(1)
	return err
}

func (s *soak) closeLasting() (err error) {
	for _, site := range s.lasting {
		err = errors.Join(err, s.close(site))
	}
	return err
}

var errHung = errors.New("hung")

// finishWithin returns fn's error, or every goroutine's stack if fn takes too long.
func finishWithin(limit time.Duration, fn func() error) error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	select {
	case err := <-result:
		return err
	case <-time.After(limit):
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder never fails
		return fmt.Errorf("%w for %v\n%s", errHung, limit, stacks.String())
	}
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }
