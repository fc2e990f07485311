// Package throttlehttp puts a throttle in front of an HTTP handler. It is a package of its own so
// that throttle does not import net/http. Win32 has no counterpart.
package throttlehttp

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/threadpool/threadpool/work/throttle"
)

// Handler serves each request with next while it holds one of s's slots. Up to maxWaiting requests
// wait for one, and the newest is served first. The excess is shed with 503 Service Unavailable: a
// request that finds no room to wait, and one whose context ends while it waits.
//
// As http.Handle does, it panics on a nil argument, and on a negative maxWaiting.
func Handler(s *throttle.Semaphore, maxWaiting int, next http.Handler) http.Handler {
	if s == nil || next == nil || maxWaiting < 0 {
		panic(fmt.Sprintf("throttlehttp.Handler: nil semaphore or handler, or a negative maxWaiting (%d)", maxWaiting))
	}
	var waiting atomic.Int64
	admit := func(ctx context.Context) bool {
		if s.TryAcquire() {
			return true
		}
		for n := waiting.Load(); n < int64(maxWaiting); n = waiting.Load() {
			if waiting.CompareAndSwap(n, n+1) {
				defer waiting.Add(-1)
				return s.Acquire(ctx) == nil
			}
		}
		return false
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Err() != nil || !admit(r.Context()) {
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
			return
		}
		defer s.Release()
		next.ServeHTTP(w, r)
	})
}
