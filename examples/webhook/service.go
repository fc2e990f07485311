package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
)

const (
	capacity    = 1000
	perCustomer = 10 // so that one whose endpoint is down cannot take all the room
	attempts    = 6
	firstPause  = 20 * time.Millisecond
	patience    = 100 * time.Millisecond // of a request that finds no room
	maxBody     = 1 << 20
)

type job struct {
	body   string
	failed int // attempts
}

// A service takes events over HTTP, and delivers each customer's in order.
type service struct {
	deliver func(ctx context.Context, customer, body string) error
	queue   *work.KeyedQueue[string, job]

	mu          sync.Mutex
	interrupted map[string]job // failed as the service stopped
}

func newService(env environ.CallbackEnviron, deliver func(ctx context.Context, customer, body string) error) (s *service, err error) {
	s = &service{deliver: deliver, interrupted: map[string]job{}}
	s.queue, err = work.NewKeyedQueue(s.attempt, env, work.WithCapacity(capacity), work.WithKeyCapacity(perCustomer))
	return s, err
}

// ServeHTTP accepts an event for the customer that the path names.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	switch err := s.queue.SubmitContext(ctx, r.URL.Path[1:], job{body: string(body)}); {
	case err == nil:
		w.WriteHeader(http.StatusAccepted)
	case errors.Is(err, context.DeadlineExceeded):
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (s *service) attempt(in *work.Instance, customer string, j job) {
	err := s.deliver(in.Context(), customer, j.body)
	if err == nil {
		return
	}
	if j.failed++; j.failed == attempts {
		log.Printf("giving up on %q for %s: %v", j.body, customer, err)
	} else if s.queue.Retry(in, j, firstPause<<(j.failed-1)) != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.interrupted[customer] = j
	}
}

// stop returns the jobs that have not been delivered, in each customer's order. The server must have stopped.
func (s *service) stop(ctx context.Context) (map[string][]job, error) {
	left := s.queue.TakePending() // first, since closing would end the pauses
	err := errors.Join(s.queue.Close(), s.queue.WaitForCallbacks(ctx, false))
	s.mu.Lock()
	defer s.mu.Unlock()
	for customer, j := range s.interrupted {
		left[customer] = append([]job{j}, left[customer]...)
	}
	return left, err
}
