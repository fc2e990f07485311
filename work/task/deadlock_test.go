package task_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

var background = context.Background()

// A nested wait submits fn to env, and waits for it.
type nestedWait func(in *work.Instance, env settings, fn func()) error

var helpingWaits = map[string]nestedWait{
	"Join": func(in *work.Instance, env settings, fn func()) error {
		return errOf(task.Run(env, doing(fn)).Join(in))
	},
	"For": func(_ *work.Instance, env settings, fn func()) error {
		return task.For(background, env, 1, func(int) error { fn(); return nil })
	},
	"Group": func(_ *work.Instance, env settings, fn func()) error {
		return groupLoop(background, env, 1, func(int) error { fn(); return nil })
	},
}

var plainWaits = map[string]nestedWait{
	"WaitForCallbacks": func(_ *work.Instance, env settings, fn func()) error {
		w, err := work.New(func(*work.Instance, *work.Work) { fn() }, env)
		return errors.Join(err, w.Submit(), w.WaitForCallbacks(background, false))
	},
	"CleanupGroup.Wait": func(_ *work.Instance, env settings, fn func()) error {
		env.CleanupGroup = new(environ.CleanupGroup)
		return errors.Join(work.Submit(func(*work.Instance) { fn() }, env), env.CleanupGroup.Wait(background))
	},
	"Pool.Wait": func(_ *work.Instance, env settings, fn func()) error {
		p, err := env.Pool.Limited(2)
		return errors.Join(err, p.Submit(fn), p.Wait(background))
	},
}

func futureWait(_ *work.Instance, env settings, fn func()) error {
	return errOf(task.Run(env, doing(fn)).Wait(background))
}

// allAtOnce calls fn from a callback in each environment, once all have started, and returns the refusals.
func allAtOnce(t *testing.T, envs []settings, fn func(i int, in *work.Instance) error) (refusals []error) {
	t.Helper()
	var started sync.WaitGroup
	started.Add(len(envs))
	var futures []*future
	for i, env := range envs {
		futures = append(futures, task.Run(env, func(in *work.Instance) (int, error) {
			started.Done()
			started.Wait()
			return 0, fn(i, in)
		}))
	}
	for _, f := range futures {
		if err := errOf(f.Wait(background)); err != nil {
			testkit.Is(t, err, pool.ErrDeadlock)
			refusals = append(refusals, err)
		}
	}
	return refusals
}

func inBubbles(t *testing.T, waits map[string]nestedWait, test func(*testing.T, string, nestedWait)) {
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, name, wait) }) })
	}
}

func TestWorkersHelpTheLimitedPoolsThatShareThemWithinTheirBounds(t *testing.T) {
	inBubbles(t, helpingWaits, func(t *testing.T, _ string, wait nestedWait) {
		root := sized(t, 4)
		shared, sibling := limited(t, limited(t, root, 1), 3), limited(t, root, 2)
		var running, ran atomic.Int32
		refusals := allAtOnce(t, []settings{root, root, sibling, sibling}, func(_ int, in *work.Instance) error {
			return wait(in, shared, func() {
				same(t, "running in a pool of one", running.Add(1), 1)
				same(t, "running, by Stats", shared.Pool.Stats().Running, 1)
				time.Sleep(time.Second)
				same(t, "running, by Snapshot", len(shared.Pool.Snapshot().Running), 1)
				running.Add(-1)
				ran.Add(1)
			})
		})
		same(t, "refusals, and functions run", [2]int{len(refusals), int(ran.Load())}, [2]int{0, 4})
		wantBooks(t, shared, 4, 0)
	})
}

func TestFutureWaitRunsItsTaskOnlyWhenNothingElseCould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := sized(t, 3)
		var ran atomic.Int32
		same(t, "refusals", len(allAtOnce(t, slices.Repeat([]settings{env}, 3), func(_ int, in *work.Instance) error {
			return futureWait(in, env, func() { ran.Add(1) })
		})), 0)
		same(t, "tasks run", ran.Load(), 3)

		start := time.Now()
		allAtOnce(t, slices.Repeat([]settings{env}, 3), func(i int, in *work.Instance) error {
			if i == 0 {
				time.Sleep(time.Hour)
				return nil
			}
			return futureWait(in, env, func() { same(t, "time until a worker was free", time.Since(start), time.Hour) })
		})
	})
}

func TestMoreWaitingCallbacksThanWorkersAllEnd(t *testing.T) {
	env, gate := settings{Pool: testkit.Pool(t)}, make(chan struct{})
	var futures []*future
	for range 2000 {
		futures = append(futures, task.Run(env, func(*work.Instance) (int, error) {
			<-gate
			return task.Run(env, one).Wait(background)
		}))
	}
	close(gate)
	for _, f := range futures {
		wantValue(t, f, 1)
	}
}

func TestOneWaitIsRefusedWhenEveryWorkerWaitsForTheQueue(t *testing.T) {
	inBubbles(t, plainWaits, func(t *testing.T, name string, wait nestedWait) {
		env := sized(t, 3, pool.WithName("knot"))
		refusals := allAtOnce(t, slices.Repeat([]settings{env}, 3), func(_ int, in *work.Instance) error { return wait(in, env, func() {}) })
		if len(refusals) != 1 || !strings.Contains(refusals[0].Error(), name+" on") || !strings.Contains(refusals[0].Error(), `3 workers of pool "knot"`) {
			t.Errorf("refusals = %v", refusals)
		}
	})
}

func TestOneSubmitterIsRefusedWhenEveryWorkerWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := sized(t, 3, pool.WithQueueLimit(3))
		var fill sync.Once
		same(t, "refusals", len(allAtOnce(t, slices.Repeat([]settings{env}, 3), func(int, *work.Instance) error {
			fill.Do(func() {
				for env.Pool.Submit(func() {}) == nil { //nolint:revive // until it is full
				}
			})
			return env.Pool.SubmitContext(background, priority.Normal, func() {})
		})), 1)
	})
}

func TestOneCallInARingOfSerialPoolsIsRefusedAndNamesThemAll(t *testing.T) {
	ring := func(t *testing.T) {
		var pools []*serialpool.Pool
		for i := range 4 {
			p, err := serialpool.New(pool.WithName(fmt.Sprint("ring-", i)))
			testkit.OK(t, err)
			defer func() { testkit.OK(t, p.Close()) }()
			pools = append(pools, p)
		}
		var call func(i int) error
		call = func(i int) error {
			return pools[i%len(pools)].Call(background, func() error {
				if i == len(pools) {
					return nil
				}
				return call(i + 1)
			})
		}
		for range 50 {
			for _, p := range pools { // so that some are spinning, and take the next call from their mailbox
				testkit.OK(t, p.Call(background, func() error { return nil }))
			}
			err := call(0)
			testkit.Is(t, err, pool.ErrDeadlock)
			for i := range pools {
				same(t, "the error names each pool", strings.Contains(fmt.Sprint(err), fmt.Sprint("ring-", i)), true)
			}
		}
	}
	synctest.Test(t, ring)
	ring(t)
}

func TestLoopsAndGroupsAreNotTheWaitThatIsRefused(t *testing.T) {
	inBubbles(t, helpingWaits, func(t *testing.T, name string, wait nestedWait) {
		a, b := sized(t, 1), sized(t, 1)
		refusals := allAtOnce(t, []settings{a, b}, func(i int, in *work.Instance) error {
			if i == 0 {
				return futureWait(in, b, func() {})
			}
			time.Sleep(time.Second) // so that this one completes the cycle
			return wait(in, a, func() {})
		})
		if len(refusals) != 1 || strings.HasPrefix(refusals[0].Error(), "Future.Wait") == (name == "Join") {
			t.Errorf("refusals = %v", refusals)
		}
	})
}

func TestACycleOfNothingButGroupsStopsOneOfThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		envs := []settings{sized(t, 1), sized(t, 1)}
		var ran atomic.Int32
		refusals := allAtOnce(t, envs, func(i int, _ *work.Instance) error {
			g := task.NewGroup(background, envs[1-i])
			g.Go(func(context.Context) error { ran.Add(1); return nil })
			err := g.Wait()
			same(t, "a second wait fails too", g.Wait() != nil, err != nil)
			return err
		})
		synctest.Wait()
		same(t, "refusals, and functions run", [2]int{len(refusals), int(ran.Load())}, [2]int{1, 1})
	})
}

func TestACycleThroughADeadlineIsLeftToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		envs := []settings{sized(t, 1), sized(t, 1)}
		same(t, "refusals", len(allAtOnce(t, envs, func(i int, in *work.Instance) error {
			if i == 0 {
				return futureWait(in, envs[1], func() {})
			}
			ctx, cancel := context.WithTimeout(background, time.Hour)
			defer cancel()
			testkit.Is(t, errOf(task.Run(envs[0], one).Wait(ctx)), context.DeadlineExceeded)
			return nil
		})), 0)
	})
}

func TestACycleThroughAContinuationIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := make(chan *future, 1)
		first := task.Run(sized(t, 2), func(*work.Instance) (int, error) { return (<-next).Wait(background) })
		next <- task.Then(task.Then(first, sized(t, 2), increment), sized(t, 2), increment)
		wantError(t, first, pool.ErrDeadlock)
	})
}

func TestACycleThatALowerMaximumCompletesIsCut(t *testing.T) {
	for _, lowerFirst := range []bool{false, true} {
		eachShape(t, 3, func(t *testing.T, env settings) {
			same(t, "refusals", len(allAtOnce(t, slices.Repeat([]settings{env}, 3), func(i int, in *work.Instance) error {
				if i == 0 {
					if !lowerFirst {
						time.Sleep(time.Second)
					}
					defer time.Sleep(time.Minute)
					return env.Pool.SetMaxWorkers(2)
				}
				time.Sleep(time.Millisecond)
				return plainWaits["WaitForCallbacks"](in, env, func() {})
			})), 1)
		})
	}
}

func TestTheLastResortSparesAGroupWhoseFunctionIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := sized(t, 1), sized(t, 1)
		inside(t, a, func(in *work.Instance) {
			g, ended := task.NewGroup(background, b), false
			g.Go(func(context.Context) error {
				testkit.Is(t, helpingWaits["For"](in, a, func() {}), pool.ErrDeadlock)
				ended = true
				return nil
			})
			time.Sleep(time.Second)
			testkit.Is(t, g.Wait(), nil)
			same(t, "the function has ended", ended, true)
		})
	})
}

func TestFutureWaitRunsAnAntecedentOnAPoolOfOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := sized(t, 2)
		same(t, "refusals", len(allAtOnce(t, []settings{env, env}, func(int, *work.Instance) error {
			return errOf(task.Then(task.Run(limited(t, env, 1), one), env, increment).Wait(background))
		})), 0)
	})
}
