package pool_test

import (
	"context"
	"errors"
	"log"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

func TestMain(m *testing.M) {
	if err := goleak.Find(); err != nil {
		log.Fatalf("importing the package started a goroutine: %v", err)
	}
	goleak.VerifyTestMain(m)
}

var (
	errBoom = errors.New("boom")
	levels  = []priority.Level{priority.High, priority.Normal, priority.Low}
)

func nop() {}

func succeed() error { return nil }

// A kind is one way to get a pool that runs at most n callbacks at once. The
// options go to the pool that owns the workers.
type kind struct {
	name string
	open func(t *testing.T, n int, opts ...pool.Option) *pool.Pool
}

var (
	ownerKinds = []kind{{"plain", plain}, {"pinned", pinned}}
	allKinds   = append([]kind{{"limited", limited}, {"nested", nested}}, ownerKinds...)
)

func plain(t *testing.T, n int, opts ...pool.Option) *pool.Pool {
	return testkit.Pool(t, append(opts, pool.WithMaxWorkers(n))...)
}

func pinned(t *testing.T, n int, opts ...pool.Option) *pool.Pool {
	return plain(t, n, append(opts, pool.WithPinnedThreads())...)
}

func limited(t *testing.T, n int, opts ...pool.Option) *pool.Pool {
	return limit(t, plain(t, n+8, opts...), n)
}

func nested(t *testing.T, n int, opts ...pool.Option) *pool.Pool {
	return limit(t, limited(t, n+8, opts...), n)
}

func limit(t *testing.T, parent *pool.Pool, n int, opts ...pool.Option) *pool.Pool {
	t.Helper()
	p, err := parent.Limited(n, opts...)
	testkit.OK(t, err)
	return p
}

// each runs test on a pool of each kind, in a synctest bubble. Goroutines race
// there as anywhere, but a lost wake-up or a leaked worker fails at once.
func each(t *testing.T, kinds []kind, n int, test func(*testing.T, *pool.Pool), opts ...pool.Option) {
	for _, k := range kinds {
		bubble(t, k.name, func(t *testing.T) { test(t, k.open(t, n, opts...)) })
	}
}

// bubble runs a subtest in a synctest bubble.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// submit submits fn n times.
func submit(t *testing.T, p *pool.Pool, n int, fn func()) {
	t.Helper()
	for range n {
		testkit.OK(t, p.Submit(fn))
	}
}

// drain waits until p has nothing queued or running.
func drain(t *testing.T, p *pool.Pool) {
	t.Helper()
	testkit.OK(t, p.Wait(t.Context()))
}

// inside calls fn from one of p's callbacks.
func inside[T any](t *testing.T, p *pool.Pool, fn func() T) T {
	t.Helper()
	result := make(chan T)
	testkit.OK(t, p.Submit(func() { result <- fn() }))
	return <-result
}

// meet runs fn in n callbacks at once, and so on n different workers.
func meet(t *testing.T, p *pool.Pool, n int, fn func()) {
	t.Helper()
	var barrier sync.WaitGroup
	barrier.Add(n)
	submit(t, p, n, func() { barrier.Done(); barrier.Wait(); fn() })
	drain(t, p)
}

// cancelPending discards p's queue, which must hold n callbacks.
func cancelPending(t *testing.T, p *pool.Pool, n int) {
	t.Helper()
	got, err := p.CancelPending()
	testkit.OK(t, err)
	equal(t, "callbacks discarded", got, n)
}

// blocked starts call in a bubble, and fails the test unless it blocks.
func blocked(t *testing.T, call func() error) <-chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	stillBlocked(t, result)
	return result
}

func stillBlocked(t *testing.T, result <-chan error) {
	t.Helper()
	time.Sleep(time.Second)
	if len(result) > 0 {
		t.Fatalf("the call returned %v, want it to block", <-result)
	}
}

// brief returns a context that ends in a second.
func brief(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// A gauge counts the callbacks that are running.
type gauge struct{ running atomic.Int32 }

// around counts itself while it calls fn, and fails the test if that makes more than n.
func (g *gauge) around(t *testing.T, n int32, fn func()) {
	if now := g.running.Add(1); now > n {
		t.Errorf("%d callbacks run at once, want at most %d", now, n)
	}
	fn()
	g.running.Add(-1)
}

// within returns a callback that stays for a moment, as one of at most n.
func (g *gauge) within(t *testing.T, n int32) func() {
	return func() { g.around(t, n, runtime.Gosched) }
}
