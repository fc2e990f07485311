package work_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

func TestNilCallbackIsInvalid(t *testing.T) {
	for call, err := range map[string]error{
		"New":           errOf(work.New(nil, settings{})),
		"NewTimer":      errOf(work.NewTimer(nil, settings{})),
		"NewWait":       errOf(work.NewWait(nil, settings{})),
		"NewIO":         errOf(work.NewIO(io.Discard, nil, settings{})),
		"NewQueue":      errOf(work.NewQueue[int](nil, settings{})),
		"NewKeyedQueue": errOf(work.NewKeyedQueue[int, int](nil, settings{})),
		"Submit":        work.Submit(nil, settings{}),
	} {
		wantInvalid(t, err, call)
	}
}

// wantInvalid checks that err is ErrInvalid and mentions each of the words.
func wantInvalid(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if !errors.Is(err, pool.ErrInvalid) || !strings.Contains(err.Error(), word) {
			t.Errorf("error = %v, want ErrInvalid naming %q", err, word)
		}
	}
}

func TestCreationChecksTheEnvironment(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		create := func(env settings) error { return errOf(k(func(*work.Instance, object) {}, env)) }
		env := grouped(onPool(t, 1))
		wantInvalid(t, create(settings{Pool: env.Pool, Priority: 77}), "77")
		testkit.OK(t, env.CleanupGroup.Close())
		testkit.Is(t, create(env), pool.ErrClosed)
		testkit.OK(t, env.Pool.Close())
		testkit.Is(t, create(settings{Pool: env.Pool}), pool.ErrClosed)
	})
}

func TestEachTriggerQueuesOneCallbackWithItsOwnObject(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		env := onPool(t, 1, pool.WithQueueLimit(1)) // the limit is not for objects
		release := testkit.Hold(t, env.Pool)
		got := make(chan object, 10)
		s := testkit.Must(k(func(_ *work.Instance, o object) { got <- o }, env))
		s.fire(t, 3)
		equal(t, "callbacks with no free worker", len(got), 0)
		equal(t, "queued", env.Pool.Stats().QueuedNormal, 3)
		release()
		wantCounts(t, env.Pool, 1+3, 0)
		equal(t, "callbacks", len(got), 3)
		equal(t, "the callback's object", <-got, s.object)
	})
}

func TestZeroEnvironmentIsTheDefaultPool(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			got := make(chan error)
			s := k.calling(func() { got <- pool.Default().Wait(t.Context()) }, settings{})
			testkit.OK(t, s.trigger())
			testkit.Is(t, <-got, pool.ErrDeadlock)
			testkit.OK(t, s.Close())
		})
	}
}

func TestObjectsRunByPriorityAndTakeTurnsWithinOne(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		env := onPool(t, 1)
		release := testkit.Hold(t, env.Pool)
		queue := func(name string, level priority.Level, n int) {
			env.Priority = level // editing it must not affect earlier objects
			k.calling(log.Func(name), env).fire(t, n)
		}
		queue("low", priority.Low, 1)
		queue("a", priority.Normal, 3)
		testkit.OK(t, env.Pool.Submit(log.Func("func")))
		queue("b", priority.Normal, 2)
		queue("high", priority.High, 2)
		release()
		testkit.OK(t, env.Pool.Wait(t.Context()))
		log.Want(t, "high", "high", "a", "func", "b", "a", "b", "a", "low")
	})
}

func TestCallbacksOfOneObjectOverlapUpToTheMaximum(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		for _, p := range []*pool.Pool{onPool(t, 3).Pool, testkit.Must(onPool(t, 8).Pool.Limited(3))} {
			var started atomic.Int32
			s := k.calling(func() { started.Add(1); time.Sleep(time.Second) }, settings{Pool: p})
			s.fire(t, 5)
			time.Sleep(time.Second / 2)
			equal(t, "callbacks at once", started.Load(), 3)
			wantCounts(t, p, 5, 0)
		}
	})
}

func TestCloseNeitherBlocksNorDiscards(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		s := k.calling(slowly(&log, "ran"), onPool(t, 1))
		s.fire(t, 2)
		testkit.OK(t, s.Close())
		log.Add("closed")
		testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
		log.Want(t, "closed", "ran", "ran")
	})
}

func TestCallbackMayCloseItsOwnObject(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		s := testkit.Must(k(func(_ *work.Instance, o object) { testkit.Is(t, o.Close(), nil) }, onPool(t, 1)))
		s.fire(t, 1)
		testkit.Is(t, s.trigger(), pool.ErrClosed)
	})
}

func TestEveryCloseIsFinalAndSafeInAnyOrder(t *testing.T) {
	for name, first := range closers {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, k kind) {
				env := grouped(onPool(t, 1))
				s := k.calling(func() { time.Sleep(time.Second) }, env)
				s.fire(t, 2)
				testkit.OK(t, first(s, env))
				testkit.Is(t, s.trigger(), pool.ErrClosed)
				for _, again := range closers {
					testkit.OK(t, again(s, env))
				}
				testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
				testkit.OK(t, s.WaitForCallbacks(t.Context(), true))
				wantCounts(t, env.Pool, 2, 0)
			})
		})
	}
}

func TestClosingPoolRefusesItsOwnCallbacksTriggers(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		env := onPool(t, 1)
		var s subject
		s = k.calling(func() {
			time.Sleep(time.Second)
			testkit.Is(t, s.trigger(), pool.ErrClosed)
		}, env)
		s.fire(t, 1)
		testkit.OK(t, env.Pool.Close())
		wantCounts(t, env.Pool, 1, 0)
	})
}

func TestClosingTheParentEndsALimitedPoolsObjects(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		parent := onPool(t, 2).Pool
		s := k.calling(slowly(&log, "ran"), settings{Pool: testkit.Must(parent.Limited(1))})
		s.fire(t, 2)
		testkit.OK(t, parent.Close())
		log.Want(t, "ran", "ran")
		testkit.Is(t, s.trigger(), pool.ErrClosed)
	})
}

func TestPoolCancelDiscardsAllButCompletions(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		env := onPool(t, 1)
		release := testkit.Hold(t, env.Pool)
		s := k.calling(func() {}, env)
		s.fire(t, 3)
		discarded := uint64(3)
		switch s.object.(type) {
		case *work.IO, *work.Op[int]:
			discarded = 0
		}
		equal(t, "discarded", testkit.Must(env.Pool.CancelPending()), int(discarded))
		s.fire(t, 1)
		release()
		testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
		wantCounts(t, env.Pool, 1+4-discarded, discarded)
	})
}

func TestGroupCloseAwaitsOrDiscardsAMembersCallbacks(t *testing.T) {
	for cancel, want := range map[bool][]string{false: {"ran", "ran", "ran"}, true: {"ran", "busy cancelled", "idle cancelled"}} {
		t.Run(fmt.Sprint("cancel=", cancel), func(t *testing.T) {
			eachKind(t, func(t *testing.T, k kind) {
				var log testkit.Log
				env := grouped(onPool(t, 1))
				env.OnCancel = log.Func("busy cancelled")
				k.calling(slowly(&log, "ran"), env).fire(t, 3)
				env.OnCancel = log.Func("idle cancelled")
				idle := k.calling(log.Func("idle ran"), env)
				testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), cancel))
				log.Want(t, want...)
				testkit.Is(t, idle.trigger(), pool.ErrClosed)
			})
		})
	}
}

func TestObjectSurvivesPanicAndGoexit(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		env := onPool(t, 1, pool.WithPanicHandler(func(e *pool.PanicError) {
			slowly(&log, fmt.Sprint("handled ", e.Value))()
		}))
		steps := []func(){func() { panic("boom") }, runtime.Goexit, log.Func("ran")}
		var step func()
		s := k.calling(func() { step() }, env)
		for _, step = range steps {
			s.fire(t, 1)
			testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
			log.Add("waited")
		}
		log.Want(t, "handled boom", "waited", "waited", "ran", "waited")
		wantCounts(t, env.Pool, 3, 0)
		equal(t, "panicked", env.Pool.Stats().Panicked, 1)
	})
}

func explode() { panic("boom") }

func TestUnhandledPanicCrashesBeforeTheWaiterWakes(t *testing.T) {
	out, err := testkit.Subprocess(t, func() {
		s := kinds["Work"].calling(explode, settings{})
		testkit.OK(t, s.trigger())
		fmt.Println("the waiter woke:", s.WaitForCallbacks(t.Context(), false))
	})
	if err == nil || !strings.Contains(out, "boom") || !strings.Contains(out, "work_test.explode") || strings.Contains(out, "woke") {
		t.Errorf("want a crash with the callback's stack, got %v:\n%s", err, out)
	}
}
