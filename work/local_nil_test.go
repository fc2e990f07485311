package work_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// withoutInstance are the calls that run a function n times, and give it no Instance.
var withoutInstance = map[string]func(ctx context.Context, env settings, n int, fn func() error) error{
	"For": func(ctx context.Context, env settings, n int, fn func() error) error {
		return task.For(ctx, env, n, func(int) error { return fn() })
	},
	"ForRange": func(ctx context.Context, env settings, n int, fn func() error) error {
		return task.ForRange(ctx, env, n, func(lo, hi int) (err error) {
			for ; lo < hi && err == nil; lo++ {
				err = fn()
			}
			return err
		})
	},
	"Group": func(ctx context.Context, env settings, n int, fn func() error) error {
		g := task.NewGroup(ctx, env)
		for range n {
			g.Go(func(context.Context) error { return fn() })
		}
		return g.Wait()
	},
	"Map": func(ctx context.Context, env settings, n int, fn func() error) error {
		apply := func(context.Context, int) (int, error) { return 0, fn() }
		for _, err := range task.Map(ctx, env, slices.Values(make([]int, n)), n, apply) {
			if err != nil {
				return err
			}
		}
		return nil
	},
}

func TestLocalGetOfNilGivesTheCallbacksOwnValue(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		var log testkit.Log
		local, env := numbered(&log), onPool(t, 1)
		s := testkit.Must(k(func(in *work.Instance, _ object) {
			equal(t, "value", testkit.Must(local.Get(nil)), testkit.Must(local.Get(in)))
		}, env))
		s.fire(t, 2)
		testkit.OK(t, env.Pool.Close())
		log.Want(t, "open 1", "close 1")
	})
}

func TestLocalGetOfNilGivesFunctionsThatRunAtOnceDifferentValues(t *testing.T) {
	for name, run := range withoutInstance {
		inBubble(t, name, func(t *testing.T) {
			var opened, closed atomic.Int32
			local := work.NewLocal(func() (*atomic.Bool, error) {
				opened.Add(1)
				return new(atomic.Bool), nil
			}, func(*atomic.Bool) { closed.Add(1) })
			env := onPool(t, 3)
			testkit.OK(t, run(t.Context(), env, 30, func() error {
				busy, err := local.Get(nil)
				if err != nil {
					return err
				}
				equal(t, "the value is in use", busy.Swap(true), false)
				time.Sleep(time.Second)
				busy.Store(false)
				return nil
			}))
			testkit.OK(t, env.Pool.Close())
			equal(t, "values opened", opened.Load(), 3)
			equal(t, "values closed", closed.Load(), 3)
		})
	}
}

func TestLocalGetOfNilGivesAWorkerThatTakesPartItsOwnValue(t *testing.T) {
	for name, run := range withoutInstance {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			local, env := numbered(&log), onPool(t, 1)
			fetch := func() error { return errOf(local.Get(nil)) }
			testkit.OK(t, env.Pool.Submit(func() {
				testkit.Is(t, run(t.Context(), env, 3, fetch), nil)
				testkit.Is(t, fetch(), nil)
			}))
			testkit.OK(t, env.Pool.Wait(t.Context()))
			log.Want(t, "open 1")
		})
	}
}

func TestLocalGetOfNilWorksInACallAndNotAfterIt(t *testing.T) {
	var log testkit.Log
	local, env := numbered(&log), onPool(t, 1)
	fetch := func() error { return errOf(local.Get(nil)) }
	testkit.OK(t, env.Pool.Call(t.Context(), fetch))
	testkit.Is(t, fetch(), pool.ErrInvalid)
	testkit.OK(t, env.Pool.Close())
	log.Want(t, "open 1", "close 1")
}

func TestLocalGetOfNilIsInvalidOutsideACallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		local := numbered(&log)
		refused := func(where string) func() {
			return func() { testkit.Is(t, errOf(local.Get(nil)), pool.ErrInvalid); log.Add(where) }
		}
		refused("no worker")()
		env := onPool(t, 1, pool.WithThreadExit(refused("exit hook")), pool.WithThreadInit(func() error {
			refused("init hook")()
			return nil
		}))
		testkit.OK(t, env.Pool.Submit(func() {
			go refused("a callback's goroutine")()
			time.Sleep(time.Second)
		}))
		testkit.OK(t, env.Pool.Close())
		log.Want(t, "no worker", "init hook", "a callback's goroutine", "exit hook")
	})
}
