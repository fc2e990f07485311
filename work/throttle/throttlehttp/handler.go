// Package throttlehttp puts a throttle in front of an HTTP handler. It is a package of its own so
// that throttle does not import net/http. Win32 has no counterpart.
package throttlehttp

import (
	"container/list"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work/throttle"
)

const (
	defaultMaxWait = 2 * time.Second
	// shortBody is the longest body that is read to save its connection. It is within the 256 KiB at which net/http gives up.
	shortBody = 64 << 10
)

// Option configures a [Handler].
type Option func(*handler)

// WithMaxWait sets how long a request may wait for a slot, in place of 2 s. It does not limit how long
// one is served. It panics unless d is positive.
func WithMaxWait(d time.Duration) Option {
	if d <= 0 {
		panic(fmt.Sprintf("throttlehttp.WithMaxWait(%v): the duration must be positive", d))
	}
	return func(h *handler) { h.maxWait = d }
}

// Handler serves each request with next while it holds one of s's slots. Up to maxWaiting requests
// wait for one, and the newest is served first. A request is shed, with 503 Service Unavailable, when
// its context ends, when it has waited for the maximum time, or when it is the oldest waiter and a
// newcomer needs its room. With a maxWaiting of 0 the newcomer is shed.
//
// The 503 does not wait for the request's body. Over HTTP/1 it closes the connection if that body is
// longer than 64 KiB or of unknown length.
//
// A waiter's body is left unread. So over HTTP/1 net/http cannot tell that the client of a request
// with a body has gone, and next may still be called for it. Over HTTP/2 waiters' bodies can fill
// their connection's window, which stalls its admitted uploads until those waiters are shed. To avoid
// that, make the server's [http.HTTP2Config] give a connection more buffer than its waiting streams
// have together.
//
// As http.Handle does, it panics on a nil argument, and on a negative maxWaiting.
func Handler(s *throttle.Semaphore, maxWaiting int, next http.Handler, opts ...Option) http.Handler {
	switch {
	case s == nil:
		panic("throttlehttp.Handler: nil semaphore")
	case next == nil:
		panic("throttlehttp.Handler: nil handler")
	case maxWaiting < 0:
		panic(fmt.Sprintf("throttlehttp.Handler: maxWaiting %d is negative", maxWaiting))
	}
	h := &handler{slots: s, next: next, maxWaiting: maxWaiting, maxWait: defaultMaxWait}
	for i, opt := range opts {
		if opt == nil {
			panic(fmt.Sprintf("throttlehttp.Handler: option %d is nil", i))
		}
		opt(h)
	}
	return h
}

type handler struct {
	slots      *throttle.Semaphore
	next       http.Handler
	maxWaiting int
	maxWait    time.Duration

	mu      xsync.Mutex
	waiters list.List // oldest first; each is the context.CancelFunc that ends its request's wait
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.admit(r.Context()) {
		shed(w, r)
		return
	}
	defer h.slots.Release()
	h.next.ServeHTTP(w, r)
}

// shed sends a 503 at once. Over HTTP/1 net/http would first read the rest of the body, unless it may answer while it reads or
// is to close the connection. Over HTTP/2 it never does, and a close would end the connection for other requests too.
func shed(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		short := 0 < r.ContentLength && r.ContentLength <= shortBody
		if !short || http.NewResponseController(w).EnableFullDuplex() != nil {
			w.Header().Set("Connection", "close")
		}
	}
	http.Error(w, "overloaded", http.StatusServiceUnavailable)
}

// admit takes a slot, or waits for one, and reports whether it has it. The semaphore settles the race between serving a waiter and
// shedding it: one that is given a slot just then keeps it.
func (h *handler) admit(ctx context.Context) bool {
	switch {
	case ctx.Err() != nil:
		return false
	case h.slots.TryAcquire():
		return true
	case h.maxWaiting == 0:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, h.maxWait)
	defer cancel()
	defer h.leave(h.join(cancel))
	return h.slots.Acquire(ctx) == nil
}

// join adds a waiter. If there was no room it takes out the oldest, and ends its wait.
func (h *handler) join(cancel context.CancelFunc) *list.Element {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters.Len() == h.maxWaiting {
		h.waiters.Remove(h.waiters.Front()).(context.CancelFunc)()
	}
	return h.waiters.PushBack(cancel)
}

func (h *handler) leave(waiter *list.Element) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiters.Remove(waiter)
}
