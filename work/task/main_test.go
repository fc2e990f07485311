package task_test

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	settings = environ.CallbackEnviron
	future   = task.Future[int]
	body     = func(*work.Instance) (int, error)
)

var errBoom = errors.New("boom")

// failures are the ways for a function to end badly, by the error that each gives.
var failures = map[string]struct {
	fail func() error
	want error
}{
	"error":  {func() error { return errBoom }, errBoom},
	"panic":  {func() error { panic(errBoom) }, errBoom},
	"Goexit": {func() error { runtime.Goexit(); return nil }, pool.ErrGoexit},
}

var survivePanics = pool.WithPanicHandler(func(*pool.PanicError) {})

// sized returns the environment of a new pool of at most that many workers.
func sized(t *testing.T, workers int, opts ...pool.Option) settings {
	t.Helper()
	opts = append(opts, pool.WithMaxWorkers(workers))
	return settings{Pool: testkit.Pool(t, opts...)}
}

func limited(t *testing.T, env settings, n int) settings {
	t.Helper()
	view, err := env.Pool.Limited(n)
	testkit.OK(t, err)
	return settings{Pool: view}
}

// eachShape runs the test in a bubble, on each kind of pool that runs n callbacks at once.
func eachShape(t *testing.T, n int, test func(*testing.T, settings)) {
	t.Helper()
	for name, build := range map[string]func(*testing.T) settings{
		"plain":   func(t *testing.T) settings { return sized(t, n, survivePanics) },
		"pinned":  func(t *testing.T) settings { return sized(t, n, survivePanics, pool.WithPinnedThreads()) },
		"limited": func(t *testing.T) settings { return limited(t, sized(t, 16, survivePanics), n) },
		"nested":  func(t *testing.T) settings { return limited(t, limited(t, sized(t, n, survivePanics), 16), 8) },
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, build(t)) }) })
	}
}

// eachFailure runs the test on each kind of pool of one worker, for each way to fail.
func eachFailure(t *testing.T, test func(t *testing.T, env settings, fail func() error, want error)) {
	t.Helper()
	for name, f := range failures {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) { test(t, env, f.fail, f.want) })
		})
	}
}

// inside runs fn as a task, and waits for it and its attached children.
func inside(t *testing.T, env settings, fn func(*work.Instance)) {
	t.Helper()
	wantValue(t, task.Run(env, func(in *work.Instance) (int, error) { fn(in); return 1, nil }), 1)
}

// aloof makes a call from a pinned worker, which leaves the functions that it waits for to their own pool's workers.
func aloof(t *testing.T, call func() error) error {
	t.Helper()
	return sized(t, 1, pool.WithPinnedThreads()).Pool.Call(t.Context(), call)
}

// doing returns a task that calls fn and gives 1.
func doing(fn func()) body { return func(*work.Instance) (int, error) { fn(); return 1, nil } }

func one(*work.Instance) (int, error) { return 1, nil }

func increment(_ *work.Instance, n int, err error) (int, error) { return n + 1, err }

func never(t *testing.T) body { return doing(func() { t.Error("a task ran that should not have") }) }

func errOf(_ int, err error) error { return err }

func resolved(f *future) bool {
	select {
	case <-f.Done():
		return true
	default:
		return false
	}
}

func wantValue(t *testing.T, f *future, want int) {
	t.Helper()
	if got, err := f.Wait(t.Context()); got != want || err != nil {
		t.Errorf("outcome = %d, %v, want %d", got, err, want)
	}
}

func wantError(t *testing.T, f *future, want error) {
	t.Helper()
	testkit.Is(t, errOf(f.Wait(t.Context())), want)
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wantBooks lets the pool come to rest, and checks what it has counted.
func wantBooks(t *testing.T, env settings, completed, canceled uint64) {
	t.Helper()
	testkit.OK(t, env.Pool.Wait(t.Context()))
	s := env.Pool.Stats()
	same(t, "submitted, completed, cancelled",
		[3]uint64{s.Submitted, s.Completed, s.Canceled}, [3]uint64{completed + canceled, completed, canceled})
}

func discard(t *testing.T, env settings, want int) {
	t.Helper()
	n, err := env.Pool.CancelPending()
	testkit.Is(t, err, nil)
	same(t, "discarded", n, want)
}
