package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

const (
	workers    = 4
	queueLimit = 1000 // for each tenant's batch jobs, so that one's flood is refused and no other work is
)

var errNoTenant = errors.New("no such tenant")

// A plan is what a tenant has paid for.
type plan struct {
	share  int // its weight, while tenants compete
	atOnce int // the most workers that it may have, even when others are idle
}

// A job should return soon after its context ends.
type job func(context.Context) error

// A tenant has a pool for all its jobs, and within that one for its batch jobs, which has the queue limit.
type tenant struct{ all, batch *pool.Pool }

func newTenant(workers *pool.Pool, name string, plan plan) (t tenant, err error) {
	t.all, err = workers.Limited(plan.atOnce, pool.WithName(name), pool.WithShare(plan.share))
	if err == nil {
		t.batch, err = t.all.Limited(plan.atOnce, pool.WithQueueLimit(queueLimit))
	}
	return t, err
}

// A service runs its tenants' jobs on one set of workers. It only says whose each job is and how urgent: the pools decide
// what runs next.
type service struct {
	workers *pool.Pool
	tenants map[string]tenant
}

func newService(plans map[string]plan) (*service, error) {
	p, err := pool.New(pool.WithName("service"), pool.WithMaxWorkers(workers))
	if err != nil {
		return nil, err
	}
	s := &service{workers: p, tenants: map[string]tenant{}}
	for name, plan := range plans {
		s.tenants[name], err = newTenant(p, name, plan)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("tenant %s: %w", name, err), p.Close())
		}
	}
	return s, nil
}

// interactive runs a job that somebody is waiting for, ahead of every tenant's batch jobs, and returns its error. If ctx ends
// first, the job never starts.
func (s *service) interactive(ctx context.Context, name string, j job) error {
	t, ok := s.tenants[name]
	if !ok {
		return errNoTenant
	}
	return t.all.CallPriority(ctx, priority.High, func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.all.Context(), cancel)()
		return j(ctx)
	})
}

// batch queues a job that can wait, and calls done with its error if it runs. A tenant that has too many queued gets
// pool.ErrQueueFull.
func (s *service) batch(name string, j job, done func(error)) error {
	t, ok := s.tenants[name]
	if !ok {
		return errNoTenant
	}
	return t.batch.Submit(func() { done(j(t.batch.Context())) })
}

// stop refuses new jobs, and runs those that were accepted until ctx ends. Then it drops the rest, tells the running ones to
// return, and waits for them.
func (s *service) stop(ctx context.Context) error {
	// A Shutdown that gave up would go on starting what is queued, so it is Terminate that keeps the deadline.
	terminated := make(chan error, 1)
	patient := context.WithoutCancel(ctx)
	inTime := context.AfterFunc(ctx, func() { terminated <- s.workers.Terminate(patient) })
	err := s.workers.Close()
	if !inTime() {
		err = errors.Join(err, <-terminated)
	}
	return err
}

// dropped returns how many of a tenant's batch jobs were accepted and never started.
func (s *service) dropped(name string) uint64 { return s.tenants[name].batch.Stats().Canceled }
