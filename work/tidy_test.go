package work_test

import (
	"io"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

func TestClosedObjectIsCollectedWhileItsPoolAndGroupLive(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			env := grouped(onPool(t, 1, pool.WithMinWorkers(1)))
			fn, wantCollected := testkit.Tracked(t)
			env.OnCancel = fn
			s := k.calling(fn, env)
			testkit.OK(t, s.trigger())
			testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
			testkit.OK(t, s.Close())
			group := env.CleanupGroup
			wantCollected()
			testkit.OK(t, group.Close())
		})
	}
}

func TestCancelledObjectIsCollectedWhileThePoolIsBusy(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			env := onPool(t, 1)
			testkit.Hold(t, env.Pool)
			fn, wantCollected := testkit.Tracked(t)
			s := k.calling(fn, env)
			testkit.OK(t, s.trigger())
			testkit.OK(t, s.Close())
			testkit.OK(t, s.WaitForCallbacks(t.Context(), true))
			wantCollected()
		})
	}
}

func TestDisarmedObjectIsCollectedLongBeforeItWasDue(t *testing.T) {
	for name, arm := range armers {
		t.Run(name, func(t *testing.T) {
			env := onPool(t, 1)
			arm(func() {}, env) // keeps the pool's clock going
			fn, wantCollected := testkit.Tracked(t)
			testkit.OK(t, arm(fn, env).Close())
			wantCollected()
		})
	}
}

func TestSimpleCallbackAndItsActionsAreCollected(t *testing.T) {
	for name, discard := range map[string]bool{"finished": false, "cancelled": true} {
		t.Run(name, func(t *testing.T) {
			env := grouped(onPool(t, 1, pool.WithMinWorkers(1)))
			release := testkit.Hold(t, env.Pool)
			fn, wantCollected := testkit.Tracked(t)
			testkit.OK(t, work.Submit(func(in *work.Instance) { in.OnReturn(fn) }, env))
			if discard {
				testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
			} else {
				release()
			}
			wantCollected()
			testkit.OK(t, env.CleanupGroup.Close())
		})
	}
}

func TestOpenIOKeepsNoFinishedOperation(t *testing.T) {
	for name, cancel := range map[string]bool{"finished": false, "cancelled": true} {
		t.Run(name, func(t *testing.T) {
			env := onPool(t, 1)
			if cancel {
				testkit.Hold(t, env.Pool)
			}
			o := testkit.Must(work.NewIO(io.Discard, func(*work.Instance, *work.IO, work.Completion) {}, env))
			tag, wantCollected := testkit.Tracked(t)
			testkit.OK(t, o.Write([]byte("x"), tag))
			testkit.OK(t, o.WaitForCallbacks(t.Context(), cancel))
			wantCollected()
			testkit.OK(t, o.Close())
		})
	}
}

// Code ported from Win32 drops a pool instead of closing it.
func TestDroppedPoolIsCollectedWithItsIdleObjects(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			fn, wantCollected := testkit.Tracked(t)
			p := testkit.Must(pool.New(pool.WithIdleTimeout(time.Millisecond), pool.WithPanicHandler(func(*pool.PanicError) { fn() })))
			testkit.OK(t, k.calling(fn, settings{Pool: p}).trigger())
			wantCollected()
		})
	}
}

func TestDroppedLimitedPoolIsCollectedOnceNothingOnItIsArmed(t *testing.T) {
	parent := onPool(t, 1).Pool
	env := settings{Pool: testkit.Must(parent.Limited(1))}
	timer, wait := timerCalling(func() {}, env), loggingWait(new(testkit.Log), env)
	testkit.Must(timer.Set(work.Schedule{After: time.Hour}))
	testkit.Must(wait.Set(waitable.NewAutoResetEvent(), work.Infinite))
	equal(t, "both were armed", timer.Stop() && wait.Stop(), true)
	ref := weak.Make(env.Pool)
	testkit.Eventually(t, "the pool is collected", func() bool {
		runtime.GC()
		return ref.Value() == nil
	})
}
