package work_test

import (
	"context"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

func TestWaitCoversQueuedAndRunningCallbacks(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		runs := 0 // unguarded: the wait must make the writes visible
		s := k.calling(func() { time.Sleep(time.Second); runs++ }, onPool(t, 1))
		for _, want := range []int{3, 6} {
			s.fire(t, 3)
			testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
			equal(t, "callbacks", runs, want)
		}
	})
}

func TestWaitGivesUpWithItsContext(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		env := onPool(t, 1)
		s := k.calling(func() { time.Sleep(time.Hour) }, env)
		s.fire(t, 1)
		for _, cancelPending := range []bool{false, true} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			testkit.Is(t, s.WaitForCallbacks(ctx, cancelPending), context.DeadlineExceeded)
			cancel()
		}
		s.fire(t, 1) // an abandoned cancelling wait must not go on discarding
		wantCounts(t, env.Pool, 2, 0)
	})
}

func TestCancellingWaitNeedsNoWorkerAndSparesOtherObjects(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		env := onPool(t, 1)
		release := testkit.Hold(t, env.Pool)
		s := k.calling(log.Func("own"), env)
		s.fire(t, 3)
		k.calling(log.Func("other"), env).fire(t, 1)
		bystander := begin(func() error { return s.WaitForCallbacks(t.Context(), false) })
		testkit.OK(t, s.WaitForCallbacks(t.Context(), true))
		testkit.OK(t, <-bystander)
		release()
		wantCounts(t, env.Pool, 2, 3)
		s.fire(t, 1)
		log.Want(t, "other", "own")
	})
}

func TestCancellingWaitAwaitsARunningCallbackAndDiscardsItsRetrigger(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		var s subject
		s = testkit.Must(k(func(in *work.Instance, _ object) {
			time.Sleep(time.Second)
			testkit.Is(t, in.Context().Err(), nil)
			testkit.Is(t, s.trigger(), nil)
			slowly(&log, "ran")()
		}, onPool(t, 4)))
		s.fire(t, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		testkit.OK(t, s.WaitForCallbacks(ctx, true))
		log.Add("waited")
		time.Sleep(time.Minute)
		log.Want(t, "ran", "waited")
	})
}

func TestWaitOnTheCallersOwnObjectIsADeadlockThatChangesNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		env := onPool(t, 2)
		testkit.Hold(t, env.Pool)
		var log testkit.Log
		s := testkit.Must(k(func(_ *work.Instance, o object) {
			time.Sleep(time.Second)
			testkit.Is(t, o.WaitForCallbacks(t.Context(), false), pool.ErrDeadlock)
			testkit.Is(t, o.WaitForCallbacks(t.Context(), true), pool.ErrDeadlock)
			log.Add("ran")
		}, env))
		s.fire(t, 3)
		testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
		log.Want(t, "ran", "ran", "ran")
	})
}

func TestWaitFromACallbackOnAnotherObject(t *testing.T) {
	for name, c := range map[string]struct {
		workers, limit      int
		cancel              bool
		want                error
		completed, canceled uint64
	}{
		"behind the only worker":      {workers: 1, want: pool.ErrDeadlock, completed: 2},
		"behind a limit of one":       {workers: 4, limit: 1, want: pool.ErrDeadlock, completed: 2},
		"behind the parent's maximum": {workers: 1, limit: 4, want: pool.ErrDeadlock, completed: 2},
		"cancelling needs no worker":  {workers: 1, cancel: true, completed: 1, canceled: 1},
		"with a worker to spare":      {workers: 2, completed: 2},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, k kind) {
				env := onPool(t, c.workers)
				if c.limit > 0 {
					env.Pool = testkit.Must(env.Pool.Limited(c.limit))
				}
				other := k.calling(func() { time.Sleep(time.Minute) }, env)
				testkit.OK(t, env.Pool.Submit(func() {
					testkit.Is(t, other.WaitForCallbacks(t.Context(), false), nil) // it is idle
					testkit.Is(t, other.trigger(), nil)
					time.Sleep(time.Second)
					testkit.Is(t, other.WaitForCallbacks(t.Context(), c.cancel), c.want)
				}))
				wantCounts(t, env.Pool, c.completed, c.canceled)
			})
		})
	}
}

func TestDisassociatedCallbackCountsForItsGroupButNotItsObject(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		env := grouped(onPool(t, 1))
		s := testkit.Must(k(func(in *work.Instance, o object) {
			slowly(&log, "disassociating")()
			in.Disassociate()
			in.Disassociate()
			testkit.Is(t, o.WaitForCallbacks(t.Context(), false), nil)
			testkit.Is(t, env.CleanupGroup.Wait(t.Context()), pool.ErrDeadlock)
			slowly(&log, "returning")()
		}, env))
		for range 2 { // the second round shows that the first was counted out only once
			log = testkit.Log{}
			s.fire(t, 1)
			testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
			log.Add("object")
			testkit.OK(t, env.CleanupGroup.Wait(t.Context()))
			log.Want(t, "disassociating", "object", "returning")
		}
	})
}
