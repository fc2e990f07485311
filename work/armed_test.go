package work_test

import (
	"context"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// armed is a Timer or a Wait that will queue one callback in an hour.
type armed interface {
	object
	Stop() (prevented bool)
}

var armers = map[string]func(fn func(), env settings) armed{
	"Timer": func(fn func(), env settings) armed {
		tm := timerCalling(fn, env)
		testkit.Must(tm.Set(work.Schedule{After: time.Hour}))
		return tm
	},
	"Wait": func(fn func(), env settings) armed {
		w := testkit.Must(work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { fn() }, env))
		testkit.Must(w.Set(waitable.NewAutoResetEvent(), time.Hour))
		return w
	},
}

func TestWaitsNeitherAwaitNorDisarmAnArmedObject(t *testing.T) {
	for name, arm := range armers {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			env := grouped(onPool(t, 1))
			o := arm(stopwatch(&log), env)
			testkit.OK(t, o.WaitForCallbacks(t.Context(), false))
			testkit.OK(t, o.WaitForCallbacks(t.Context(), true))
			testkit.OK(t, env.CleanupGroup.Wait(t.Context()))
			testkit.OK(t, env.Pool.Wait(t.Context()))
			equal(t, "discarded", testkit.Must(env.Pool.CancelPending()), 0)
			log.Want(t)
			pass(2 * time.Hour)
			log.Want(t, "1h0m0s")
		})
	}
}

func TestStopLeavesAQueuedCallback(t *testing.T) {
	for name, arm := range armers {
		inBubble(t, name, func(t *testing.T) {
			env := onPool(t, 1)
			release := testkit.Hold(t, env.Pool)
			o := arm(func() {}, env)
			pass(time.Hour)
			equal(t, "prevented", o.Stop(), false)
			release()
			wantCounts(t, env.Pool, 2, 0)
		})
	}
}

func TestEveryCloseDisarms(t *testing.T) {
	for name, arm := range armers {
		for closer, closeIt := range closers {
			inBubble(t, name+"/"+closer, func(t *testing.T) {
				env := grouped(onPool(t, 1))
				o := arm(func() {}, env)
				testkit.OK(t, closeIt(o, env))
				equal(t, "left to prevent", o.Stop(), false)
				pass(2 * time.Hour)
				wantCounts(t, env.Pool, 0, 0)
			})
		}
	}
}

func TestArmedObjectsHoldNoWorkerAndNoGoroutine(t *testing.T) {
	const n = 1000
	for name, arm := range armers {
		inBubble(t, name, func(t *testing.T) {
			env := onPool(t, 1)
			before := runtime.NumGoroutine()
			for range n {
				arm(func() {}, env)
			}
			runtime.GC() // nothing here refers to them, yet they must fire
			if extra := runtime.NumGoroutine() - before; extra > n/10 {
				t.Errorf("%d armed objects hold %d goroutines", n, extra)
			}
			equal(t, "workers", env.Pool.Stats().Workers, 0)
			pass(time.Hour)
			wantCounts(t, env.Pool, n, 0)
		})
	}
}

func TestWaitsThatExpireTogetherStartNoGoroutineEach(t *testing.T) {
	const n = 2000
	created := func() uint64 {
		sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	for name, timeout := range map[string]time.Duration{"timeouts": time.Second, "a context": work.Infinite} {
		inBubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			env, before := onPool(t, 2), created()
			for range n {
				w := testkit.Must(work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) {}, env))
				testkit.Must(w.Set(waitable.Context(ctx), timeout))
			}
			time.Sleep(time.Hour)
			wantCounts(t, env.Pool, n, 0)
			if started := created() - before; started > n/20 {
				t.Errorf("%d goroutines were started for %d waits", started, n)
			}
		})
	}
}
