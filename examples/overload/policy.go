package main

import (
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/threadpool/threadpool/work/throttle"
	"github.com/threadpool/threadpool/work/throttle/throttlehttp"
)

// maxWaiting is more than ever wait here, so the two semaphores differ only in
// whom they serve first.
const maxWaiting = 1000

// A guard decides which requests reach a handler, and when.
type guard func(http.Handler) (http.Handler, error)

var policies = []struct {
	name  string
	guard guard
}{
	{"no limit", noLimit},
	{"first in, first out", oldestFirst},
	{"throttle (newest first)", newestFirst},
}

func noLimit(next http.Handler) (http.Handler, error) { return next, nil }

// oldestFirst drops waiters whose clients have gone, and still ends up serving
// only those who are about to go.
func oldestFirst(next http.Handler) (http.Handler, error) {
	slots := semaphore.NewWeighted(cores)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slots.Acquire(r.Context(), 1) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		defer slots.Release(1)
		next.ServeHTTP(w, r)
	}), nil
}

func newestFirst(next http.Handler) (http.Handler, error) {
	slots, err := throttle.New(cores)
	if err != nil {
		return nil, err
	}
	return throttlehttp.Handler(slots, maxWaiting, next), nil
}
