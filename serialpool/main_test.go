package serialpool_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

func nop()           {}
func succeed() error { return nil }
func fail() error    { return errBoom }

// explode has a name to look for in stacks.
func explode() error { panic(errBoom) }

// open returns a serial pool that is closed when the test ends.
func open(t *testing.T, opts ...pool.Option) *serialpool.Pool {
	t.Helper()
	p, err := serialpool.New(opts...)
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.Is(t, p.Close(), nil) })
	return p
}

// each runs test in a synctest bubble, on a pool without and a pool with an
// event loop. Goroutines race there as anywhere, but a lost wake-up fails at once.
func each(t *testing.T, test func(*testing.T, *serialpool.Pool), opts ...pool.Option) {
	t.Run("plain", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, open(t, opts...)) })
	})
	t.Run("event loop", func(t *testing.T) {
		withLoop(t, func(t *testing.T, p *serialpool.Pool, _ *loop) { test(t, p) }, opts...)
	})
}

// onThread calls fn on p's thread and waits for it.
func onThread(t *testing.T, p *serialpool.Pool, fn func()) {
	t.Helper()
	testkit.OK(t, p.Call(t.Context(), func() error { fn(); return nil }))
}

// start makes the call on another goroutine, and lets the bubble settle.
func start(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

// record returns a function for Call that records the event.
func record(events *testkit.Log, event string) func() error {
	return func() error { events.Add(event); return nil }
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
