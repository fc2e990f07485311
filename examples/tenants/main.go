// Tenants runs a service whose tenants share four workers, and which has no scheduling code of its own. Each tenant is a
// limited pool with a weight, interactive jobs have a higher priority than batch jobs, and stopping drains until a deadline.
// All three tenants here queue more than can be done. The one whose jobs are ten times as long gets no more of the workers'
// time for that, and the one with twice the share gets twice as much.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync/atomic"
	"time"
)

const (
	batchJobs = 800 // for each tenant
	requests  = 10
	pause     = 50 * time.Millisecond // before each request
	grace     = 500 * time.Millisecond
)

// A customer is a tenant, and the load that it brings.
type customer struct {
	name     string
	plan     plan
	length   time.Duration // of a batch job
	finished atomic.Int64
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	customers := []*customer{
		{name: "quick", plan: plan{share: 1, atOnce: workers}, length: 5 * time.Millisecond},
		{name: "slow", plan: plan{share: 1, atOnce: workers}, length: 50 * time.Millisecond},
		{name: "premium", plan: plan{share: 2, atOnce: workers}, length: 5 * time.Millisecond},
	}
	plans := map[string]plan{}
	for _, c := range customers {
		plans[c.name] = c.plan
	}
	s, err := newService(plans)
	if err != nil {
		return err
	}
	for _, c := range customers {
		err = errors.Join(err, c.flood(s))
	}
	var slowest time.Duration
	for range requests {
		time.Sleep(pause)
		began := time.Now()
		err = errors.Join(err, s.interactive(ctx, "quick", lasting(time.Millisecond)))
		slowest = max(slowest, time.Since(began))
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	err = errors.Join(err, s.stop(ctx))
	for _, c := range customers {
		n := c.finished.Load()
		_, printErr := fmt.Fprintf(out, "%s: share %d, finished %d batch jobs in %v of the workers' time, dropped %d\n",
			c.name, c.plan.share, n, time.Duration(n)*c.length, s.dropped(c.name))
		err = errors.Join(err, printErr)
	}
	_, printErr := fmt.Fprintf(out, "the slowest of %d interactive jobs took %v\n", requests, slowest.Round(time.Millisecond))
	return errors.Join(err, printErr)
}

// flood queues the customer's batch jobs.
func (c *customer) flood(s *service) error {
	count := func(err error) {
		if err == nil {
			c.finished.Add(1)
		}
	}
	for range batchJobs {
		if err := s.batch(c.name, lasting(c.length), count); err != nil {
			return err
		}
	}
	return nil
}

// lasting returns a job that stands in for a query of the given length.
func lasting(d time.Duration) job {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
