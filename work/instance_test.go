package work_test

import (
	"context"
	"reflect"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// eachCallback runs the test in a bubble, once for each way to get an Instance.
// run queues cb once.
func eachCallback(t *testing.T, test func(t *testing.T, run func(cb func(*work.Instance), env settings))) {
	t.Helper()
	inBubble(t, "simple", func(t *testing.T) {
		test(t, func(cb func(*work.Instance), env settings) {
			testkit.OK(t, work.Submit(cb, env))
			synctest.Wait()
		})
	})
	eachKind(t, func(t *testing.T, k kind) {
		test(t, func(cb func(*work.Instance), env settings) {
			testkit.Must(k(func(in *work.Instance, _ object) { cb(in) }, env)).fire(t, 1)
		})
	})
}

func TestMayRunLongSaysWhetherAnotherWorkerIsAvailable(t *testing.T) {
	for name, c := range map[string]struct {
		min, max, held, limit int
		want                  bool
	}{
		"the only worker":     {max: 1},
		"room to grow":        {max: 2, want: true},
		"an idle worker":      {min: 2, max: 2, want: true},
		"the others are busy": {max: 3, held: 2},
		"a full limited pool": {max: 4, limit: 1},
		"a full parent":       {max: 1, limit: 4},
		"room in both":        {max: 2, limit: 2, want: true},
	} {
		inBubble(t, name, func(t *testing.T) {
			env := onPool(t, c.max, pool.WithMinWorkers(c.min))
			for range c.held {
				testkit.Hold(t, env.Pool)
			}
			if c.limit > 0 {
				env.Pool = testkit.Must(env.Pool.Limited(c.limit))
			}
			got := make(chan bool)
			testkit.OK(t, work.Submit(func(in *work.Instance) {
				time.Sleep(time.Second)
				got <- in.MayRunLong()
			}, env))
			equal(t, "MayRunLong", <-got, c.want)
		})
	}
}

func TestOnReturnActsAsDeferBeforeWaitersWake(t *testing.T) {
	for name, end := range map[string]func(){"return": func() {}, "panic": explode, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			eachCallback(t, func(t *testing.T, run func(func(*work.Instance), settings)) {
				var log testkit.Log
				env := grouped(onPool(t, 1, pool.WithPanicHandler(func(*pool.PanicError) {})))
				run(func(in *work.Instance) {
					defer log.Add("deferred")
					in.OnReturn(slowly(&log, "first"))
					in.OnReturn(end)
					in.OnReturn(slowly(&log, "last"))
					end()
				}, env)
				run(func(*work.Instance) {}, env) // it must inherit no action
				testkit.OK(t, env.CleanupGroup.Wait(t.Context()))
				log.Want(t, "deferred", "last", "first")
			})
		})
	}
}

func TestPanicInOnReturnReachesTheHandler(t *testing.T) {
	got := make(chan any, 1)
	env := onPool(t, 1, pool.WithPanicHandler(func(e *pool.PanicError) { got <- e.Value }))
	testkit.OK(t, work.Submit(func(in *work.Instance) { in.OnReturn(explode) }, env))
	equal(t, "panic value", <-got, "boom")
}

func TestContextEndsWhenTheCallbackIsAskedToGiveUp(t *testing.T) {
	for name, c := range map[string]struct {
		stop func(context.Context, settings) error
		want string
	}{
		"cancelling group close": {func(ctx context.Context, env settings) error { return env.CleanupGroup.CloseMembers(ctx, true) }, "ended"},
		"plain group close":      {func(ctx context.Context, env settings) error { return env.CleanupGroup.CloseMembers(ctx, false) }, "live"},
		"shutdown that gives up": {func(ctx context.Context, env settings) error { return env.Pool.Shutdown(ctx) }, "ended"},
		"patient close":          {func(_ context.Context, env settings) error { return env.Pool.Close() }, "live"},
	} {
		t.Run(name, func(t *testing.T) {
			eachCallback(t, func(t *testing.T, run func(func(*work.Instance), settings)) {
				var log testkit.Log
				env := grouped(onPool(t, 2))
				for _, askAfter := range []time.Duration{0, time.Minute} { // before the stop, and after it
					run(func(in *work.Instance) {
						time.Sleep(askAfter)
						select {
						case <-in.Context().Done():
							log.Add("ended")
						case <-time.After(time.Hour):
							log.Add("live")
						}
					}, env)
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if err := c.stop(ctx, env); err != nil {
					testkit.Is(t, err, context.DeadlineExceeded)
				}
				testkit.OK(t, env.Pool.Wait(t.Context()))
				log.Want(t, c.want, c.want)
			})
		})
	}
}

func TestGroupCancelSparesTheContextsOfOthers(t *testing.T) {
	eachCallback(t, func(t *testing.T, run func(func(*work.Instance), settings)) {
		env := grouped(onPool(t, 2))
		wantLive := func(in *work.Instance) {
			time.Sleep(time.Second)
			testkit.Is(t, in.Context().Err(), nil)
		}
		run(func(in *work.Instance) { <-in.Context().Done() }, env)
		run(wantLive, settings{Pool: env.Pool})
		testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
		run(wantLive, env)
		wantCounts(t, env.Pool, 3, 0)
	})
}

func TestInstancePanicsOnceItsCallbackHasReturned(t *testing.T) {
	local := work.NewLocal(func() (int, error) { return 0, nil }, func(int) {})
	eachCallback(t, func(t *testing.T, run func(func(*work.Instance), settings)) {
		env := onPool(t, 1)
		var stale *work.Instance
		wantPanics := func() {
			for name, use := range map[string]func(){
				"MayRunLong":   func() { stale.MayRunLong() },
				"Disassociate": stale.Disassociate,
				"OnReturn":     func() { stale.OnReturn(func() {}) },
				"Context":      func() { stale.Context() },
				"Local.Get":    func() { testkit.Is(t, errOf(local.Get(stale)), nil) },
			} {
				func() {
					defer func() { equal(t, name+" panicked", recover() != nil, true) }()
					use()
				}()
			}
		}
		run(func(in *work.Instance) { stale = in }, env)
		wantPanics()
		// However many callbacks the worker runs, none revives the old Instance.
		testkit.OK(t, workCalling(wantPanics, env).SubmitN(200))
		wantCounts(t, env.Pool, 201, 0)
	})
}

// This needs the race detector to fail.
func TestContextMayBeCalledFromAnotherGoroutineDuringDisassociate(t *testing.T) {
	w := testkit.Must(work.New(func(in *work.Instance, _ *work.Work) {
		result := make(chan error)
		go func() { result <- in.Context().Err() }()
		in.Disassociate()
		testkit.Is(t, <-result, nil)
	}, onPool(t, 1)))
	testkit.OK(t, w.Submit())
}

func TestACopyOfAnInstancePanics(t *testing.T) {
	env := onPool(t, 1)
	testkit.OK(t, work.Submit(func(i *work.Instance) {
		copied := reflect.New(reflect.TypeFor[work.Instance]())
		copied.Elem().Set(reflect.ValueOf(i).Elem())
		defer func() { equal(t, "it panicked", recover() != nil, true) }()
		copied.Interface().(*work.Instance).Context()
	}, env))
	testkit.OK(t, env.Pool.Wait(t.Context()))
}
