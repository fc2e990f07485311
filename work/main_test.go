package work_test

import (
	"context"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// settings is short for the environment, which nearly every test spells out.
type settings = environ.CallbackEnviron

// onPool returns the environment of a new pool of at most that many workers.
func onPool(t *testing.T, workers int, opts ...pool.Option) settings {
	t.Helper()
	return settings{Pool: testkit.Pool(t, append(opts, pool.WithMaxWorkers(workers))...)}
}

// inBubble runs a subtest on a fake clock. There, time passes only when every
// goroutine is blocked, so a sleep orders events exactly.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// begin starts a call in a bubble, and lets it get as far as it can.
func begin(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// wantCounts waits for p to come to rest and checks its books.
func wantCounts(t *testing.T, p *pool.Pool, completed, canceled uint64) {
	t.Helper()
	testkit.OK(t, p.Wait(t.Context()))
	s := p.Stats()
	if s.Submitted != completed+canceled || s.Completed != completed || s.Canceled != canceled {
		t.Errorf("stats = %+v, want %d completed and %d cancelled", s, completed, canceled)
	}
}

// object is what the kinds have in common.
type object interface {
	WaitForCallbacks(ctx context.Context, cancelPending bool) error
	Close() error
}

// closers are the ways to end an object for good. The environment must name a
// pool and a cleanup group.
var closers = map[string]func(object, settings) error{
	"object": func(o object, _ settings) error { return o.Close() },
	"pool":   func(_ object, env settings) error { return env.Pool.Close() },
	"group":  func(_ object, env settings) error { return env.CleanupGroup.Close() },
}

// cancels are the ways to discard an object's callbacks and wait for the rest.
var cancels = map[string]func(context.Context, object, settings) error{
	"wait": func(ctx context.Context, o object, _ settings) error { return o.WaitForCallbacks(ctx, true) },
	"group": func(ctx context.Context, _ object, env settings) error {
		return env.CleanupGroup.CloseMembers(ctx, true)
	},
	"Terminate": func(ctx context.Context, _ object, env settings) error { return env.Pool.Terminate(ctx) },
}

func grouped(env settings) settings {
	env.CleanupGroup = new(environ.CleanupGroup)
	return env
}

// subject is an object of any kind, with the call that gets it one callback.
type subject struct {
	object
	trigger func() error
}

// fire queues n callbacks. It works only in a bubble.
func (s subject) fire(t *testing.T, n int) {
	t.Helper()
	for range n {
		testkit.OK(t, s.trigger())
		synctest.Wait()
	}
}

// A kind creates objects whose callbacks all have one shape.
type kind func(cb func(*work.Instance, object), env settings) (subject, error)

var kinds = map[string]kind{
	"Work": func(cb func(*work.Instance, object), env settings) (subject, error) {
		w, err := work.New(func(in *work.Instance, w *work.Work) { cb(in, w) }, env)
		return subject{w, func() error { return w.Submit() }}, err
	},
	"Timer": func(cb func(*work.Instance, object), env settings) (subject, error) {
		tm, err := work.NewTimer(func(in *work.Instance, tm *work.Timer) { cb(in, tm) }, env)
		return subject{tm, func() error { return errOf(tm.Set(work.Schedule{})) }}, err
	},
	"Wait": func(cb func(*work.Instance, object), env settings) (subject, error) {
		open := waitable.NewManualResetEvent()
		open.Set()
		w, err := work.NewWait(func(in *work.Instance, w *work.Wait, _ work.WaitResult) { cb(in, w) }, env)
		return subject{w, func() error { return errOf(w.Set(open, work.Infinite)) }}, err
	},
	"Queue": func(cb func(*work.Instance, object), env settings) (_ subject, err error) {
		var q *work.Queue[int]
		q, err = work.NewQueue(func(in *work.Instance, _ int) { cb(in, q) }, env)
		return subject{q, func() error { return q.Submit(0) }}, err
	},
	"KeyedQueue": func(cb func(*work.Instance, object), env settings) (_ subject, err error) {
		var q *work.KeyedQueue[int64, int]
		var keys atomic.Int64
		q, err = work.NewKeyedQueue(func(in *work.Instance, _ int64, _ int) { cb(in, q) }, env)
		return subject{q, func() error { return q.Submit(keys.Add(1), 0) }}, err
	},
	"Op": func(cb func(*work.Instance, object), env settings) (subject, error) {
		o, err := work.NewOp(func(in *work.Instance, o *work.Op[int], _ int, _ error) { cb(in, o) }, nil, env)
		return subject{o, func() error { return o.Start(context.Background(), giving(0)) }}, err
	},
	"IO": func(cb func(*work.Instance, object), env settings) (subject, error) {
		o, err := work.NewIO(io.Discard, func(in *work.Instance, o *work.IO, _ work.Completion) { cb(in, o) }, env)
		return subject{o, func() error { return o.Write([]byte("x"), nil) }}, err
	},
}

// calling returns an object whose callback is fn.
func (k kind) calling(fn func(), env settings) subject {
	return testkit.Must(k(func(*work.Instance, object) { fn() }, env))
}

// eachKind runs the test in a bubble, once for each kind of object.
func eachKind(t *testing.T, test func(*testing.T, kind)) {
	t.Helper()
	for name, k := range kinds {
		inBubble(t, name, func(t *testing.T) { test(t, k) })
	}
}

func errOf[T any](_ T, err error) error { return err }

// slowly returns a function that records the event after a second.
func slowly(log *testkit.Log, event string) func() {
	return func() {
		time.Sleep(time.Second)
		log.Add(event)
	}
}

// yield lets other goroutines run n times, to vary where a race lands.
func yield(n int) {
	for range n {
		runtime.Gosched()
	}
}
