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
	queueLimit = 1000 // for each tenant, so that one's flood is refused and nobody else's work is
)

var errNoTenant = errors.New("no such tenant")

// A plan is what a tenant has paid for.
type plan struct {
	share  int // its weight, while tenants compete
	atOnce int // the most workers that it may have, even when others are idle
}

// A job should return soon after its context ends.
type job func(context.Context) error

// A service runs its tenants' jobs on one set of workers. It only says whose each job is and how urgent: the pools decide
// what runs next.
type service struct {
	workers *pool.Pool
	tenants map[string]*pool.Pool
}

func newService(plans map[string]plan) (*service, error) {
	p, err := pool.New(pool.WithName("service"), pool.WithMaxWorkers(workers))
	if err != nil {
		return nil, err
	}
	s := &service{workers: p, tenants: map[string]*pool.Pool{}}
	for name, plan := range plans {
		s.tenants[name], err = p.Limited(plan.atOnce, pool.WithName(name), pool.WithShare(plan.share), pool.WithQueueLimit(queueLimit))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("tenant %s: %w", name, err), p.Close())
		}
	}
	return s, nil
}

// interactive runs a job that somebody is waiting for, ahead of every tenant's batch jobs, and returns its error. If ctx ends
// first, the job never starts.
func (s *service) interactive(ctx context.Context, tenant string, j job) error {
	p, ok := s.tenants[tenant]
	if !ok {
		return errNoTenant
	}
	return p.CallPriority(ctx, priority.High, func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(p.Context(), cancel)()
		return j(ctx)
	})
}

// batch queues a job that can wait, and calls done with its error if it runs. A tenant that has too many queued gets
// pool.ErrQueueFull.
func (s *service) batch(tenant string, j job, done func(error)) error {
	p, ok := s.tenants[tenant]
	if !ok {
		return errNoTenant
	}
	return p.Submit(func() { done(j(p.Context())) })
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

// dropped returns how many of a tenant's jobs were accepted and never started.
func (s *service) dropped(tenant string) uint64 { return s.tenants[tenant].Stats().Canceled }
