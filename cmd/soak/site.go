package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work/throttle"
)

const (
	maxWorkers  = 6
	idleTimeout = 2 * time.Millisecond
)

// kind is a kind of pool.
type kind struct {
	name            string
	opts            []pool.Option
	limited, serial bool
}

var kinds = []kind{
	{name: "plain"},
	{name: "pinned", opts: []pool.Option{pool.WithPinnedThreads()}},
	{name: "queue-limited", opts: []pool.Option{pool.WithQueueLimit(16)}},
	{name: "limited", limited: true},
	{name: "serial", serial: true},
}

// site is a pool under load, and the books that its Stats must agree with.
type site struct {
	kind
	root, pool *pool.Pool // the one with the workers, and the one that is used
	thread     *serialpool.Pool
	slots      *throttle.Semaphore

	accepted, ran, panics, handled atomic.Uint64

	mu      sync.Mutex
	err     error // the first failure
	closing bool
	refused []func() int // for each Retry that was refused while closing, how many values it has left behind
}

func (k kind) open() (s *site, err error) {
	s = &site{kind: k}
	if s.slots, err = throttle.New(2); err != nil {
		return nil, err
	}
	handler := pool.WithPanicHandler(func(e *pool.PanicError) {
		s.handled.Add(1)
		s.fail(except(e, errPlanned))
	})
	if k.serial {
		if s.thread, err = serialpool.New(handler); err == nil {
			s.root = s.thread.Environ(priority.Normal).Pool
		}
	} else {
		s.root, err = pool.New(append([]pool.Option{handler, pool.WithMaxWorkers(maxWorkers), pool.WithIdleTimeout(idleTimeout)}, k.opts...)...)
	}
	if s.pool = s.root; k.limited && err == nil {
		s.pool, err = s.root.Limited(2)
	}
	return s, err
}

func (s *site) env(rng *rand.Rand) environ.CallbackEnviron {
	return environ.CallbackEnviron{Pool: s.pool, Priority: pick(rng, []priority.Level{priority.Low, priority.Normal, priority.High})}
}

// fail keeps err if it is the first.
func (s *site) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
}

// except returns err, unless it is one of those expected.
func except(err error, expected ...error) error {
	for _, e := range expected {
		if errors.Is(err, e) {
			return nil
		}
	}
	return err
}

// book records the outcome of submitting n callbacks.
func (s *site) book(n uint64, err error) error {
	if err == nil {
		s.accepted.Add(n)
	}
	return except(err, pool.ErrQueueFull)
}

var errPlanned = errors.New("a planned panic")

// callback is the end of most callbacks. Now and then it panics or calls Goexit.
func (s *site) callback() {
	switch n := s.ran.Add(1); {
	case n%61 == 0:
		s.panics.Add(1)
		panic(errPlanned)
	case n%67 == 0 && (!s.serial || n < serialGoexitsEnd):
		runtime.Goexit()
	case n%7 == 0:
		runtime.Gosched()
	}
}

// serialGoexitsEnd is the callback after which a serial pool is spared Goexit. Each one costs a
// pinned worker some stack for good, and a lasting serial pool's worker never retires.
const serialGoexitsEnd = 1000

// rest waits for the pool, lets its spare workers retire, and audits it.
func (s *site) rest() error {
	s.fail(s.root.Wait(context.Background()))
	if !s.serial {
		s.fail(s.root.SetMinWorkers(0))
	}
	for now := s.root.Stats(); now.Workers > now.MinWorkers; now = s.root.Stats() {
		time.Sleep(idleTimeout)
	}
	return s.audit()
}

// retryRefused notes a refusal that the pool's Close may have to report.
func (s *site) retryRefused(leftBehind func() int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		s.refused = append(s.refused, leftBehind)
	}
}

// close accepts ErrCanceled only if a Retry was refused meanwhile, and TakePending has values of its key.
func (s *site) close() error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	err := s.root.Close()
	if slices.ContainsFunc(s.refused, func(leftBehind func() int) bool { return leftBehind() > 0 }) {
		err = except(err, pool.ErrCanceled)
	}
	s.fail(err)
	return s.audit()
}

// audit needs the pool to be at rest.
func (s *site) audit() error {
	stats, accepted, ran := s.pool.Stats(), s.accepted.Load(), s.ran.Load()
	if stats.Submitted != accepted || stats.Completed != ran || accepted != ran+stats.Canceled {
		s.fail(fmt.Errorf("loss: %d callbacks were accepted and %d ran, with %+v", accepted, ran, stats))
	}
	if panics, handled := s.panics.Load(), s.handled.Load(); handled != panics || stats.Panicked != panics {
		s.fail(fmt.Errorf("loss: of %d panics, %d were handled and %d counted", panics, handled, stats.Panicked))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return fmt.Errorf("%s pool: %w", s.name, s.err)
	}
	return nil
}
