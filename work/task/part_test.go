package task_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A waiter races a worker for its function, and nearly always wins. So a test that needs it to win tries until it has, and one
// that forbids it to win gives it many chances.
const chances = 100

// goroutine returns the calling goroutine's number.
func goroutine() string {
	var header [64]byte
	return string(bytes.Fields(header[:runtime.Stack(header[:], false)])[1])
}

// A step submits one function and waits for it.
type step func(env settings, fn func() error) error

func stepOf(run loop) step {
	return func(env settings, fn func() error) error {
		return run(context.Background(), env, 1, func(int) error { return fn() })
	}
}

func joinStep(env settings, fn func() error) error {
	return errOf(task.Run(env, func(*work.Instance) (int, error) { return 0, fn() }).Join(nil))
}

var steps = map[string]step{"For": stepOf(task.For), "ForRange": stepOf(rangeLoop), "Group": stepOf(plainGroupLoop), "Join": joinStep}

// eachUnpinned runs the test in a bubble, on each kind of pool that runs n callbacks at once and lets waiters take part.
func eachUnpinned(t *testing.T, n int, test func(*testing.T, settings), opts ...pool.Option) {
	t.Helper()
	t.Run("plain", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, sized(t, n, opts...)) }) })
	t.Run("limited", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, limited(t, sized(t, 16, opts...), n)) })
	})
}

// eachStep is eachUnpinned for each call that takes part.
func eachStep(t *testing.T, n int, test func(*testing.T, settings, step), opts ...pool.Option) {
	t.Helper()
	for name, run := range steps {
		t.Run(name, func(t *testing.T) {
			eachUnpinned(t, n, func(t *testing.T, env settings) { test(t, env, run) }, opts...)
		})
	}
}

// onWaiter repeats the step until the caller runs its function, which then calls fn. It returns that step's outcome.
func (run step) onWaiter(t *testing.T, env settings, fn func() error) error {
	t.Helper()
	waiter, tookPart := goroutine(), false
	for range 100 * chances {
		err := run(env, func() error {
			if tookPart = goroutine() == waiter; tookPart {
				return fn()
			}
			return nil
		})
		if tookPart || err != nil {
			return err
		}
	}
	t.Error("the waiter never took part")
	return nil
}

// elsewhere makes the step, whose function must not run on the caller.
func (run step) elsewhere(t *testing.T, env settings) {
	t.Helper()
	waiter := goroutine()
	testkit.Is(t, run(env, func() error { same(t, "the waiter took part", goroutine() == waiter, false); return nil }), nil)
}

func TestAWaiterTakesPart(t *testing.T) {
	for _, n := range []int{1, 4} {
		eachStep(t, n, func(t *testing.T, env settings, run step) {
			for _, env.Priority = range []priority.Level{priority.High, priority.Normal, priority.Low} {
				testkit.Is(t, run.onWaiter(t, env, func() error { return errBoom }), errBoom)
			}
		})
	}
}

func TestAWorkerOfAnotherPoolTakesPartAndIsItselfAfterwards(t *testing.T) {
	eachStep(t, 1, func(t *testing.T, env settings, run step) {
		home := sized(t, 1)
		inside(t, home, func(*work.Instance) {
			testkit.Is(t, run.onWaiter(t, env, func() error { return home.Pool.Wait(t.Context()) }), pool.ErrDeadlock)
			testkit.Is(t, env.Pool.Wait(t.Context()), nil)
			testkit.Is(t, home.Pool.Wait(t.Context()), pool.ErrDeadlock)
		})
	})
}

func TestAWaiterTakesNoPartInAFullPool(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		testkit.Hold(t, env.Pool)
		time.AfterFunc(time.Hour, testkit.Hold(t, env.Pool))
		start := time.Now()
		testkit.OK(t, run(env, func() error { same(t, "its delay", time.Since(start), time.Hour); return nil }))
	})
}

func TestAWaiterTakesNoPartInAPinnedPool(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		for range chances {
			run.elsewhere(t, env)
		}
	}, pool.WithPinnedThreads())
}

func TestAPinnedWorkerTakesNoPartInAnotherPool(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		try := func() error {
			for range chances {
				run.elsewhere(t, env)
			}
			return nil
		}
		testkit.OK(t, aloof(t, try))
		between := sized(t, 1).Pool
		testkit.OK(t, aloof(t, func() error { return between.Call(t.Context(), try) }))
	})
}

// wantNoOvertaking queues a function of a level before each step, which must start after that one. It leaves the pool one
// permit, since the order of starts on several workers cannot be seen.
func wantNoOvertaking(t *testing.T, env settings, run step, level priority.Level) {
	t.Helper()
	for range env.Pool.Stats().MaxWorkers - 1 {
		testkit.Hold(t, env.Pool)
	}
	for range chances {
		synctest.Wait()
		var ran atomic.Bool
		testkit.OK(t, env.Pool.SubmitPriority(level, func() { ran.Store(true) }))
		testkit.OK(t, run(env, func() error { same(t, "the earlier function has run", ran.Load(), true); return nil }))
	}
}

func TestAWaiterDoesNotOvertakeMoreUrgentWork(t *testing.T) {
	eachStep(t, 4, func(t *testing.T, env settings, run step) { wantNoOvertaking(t, env, run, priority.High) })
}

func TestAWaiterKeepsTheOrderOfAPoolOfOne(t *testing.T) {
	eachStep(t, 1, func(t *testing.T, env settings, run step) { wantNoOvertaking(t, env, run, priority.Normal) })
}

func TestAJoinerKeepsTheOrderOfTheLine(t *testing.T) {
	eachUnpinned(t, 4, func(t *testing.T, env settings) { wantNoOvertaking(t, env, joinStep, priority.Normal) })
}

// growingGroupLoop is a Group whose first function adds the others, so that a worker has little time to take that one.
func growingGroupLoop(ctx context.Context, env settings, n int, fn func(int) error, opts ...task.Option) error {
	g := task.NewGroup(ctx, env, opts...)
	g.Go(func(context.Context) error {
		for i := 1; i < n; i++ {
			g.Go(func(context.Context) error { return fn(i) })
		}
		return fn(0)
	})
	return g.Wait()
}

func TestAWaiterGivesWay(t *testing.T) {
	const n = 300
	for name, c := range map[string]struct {
		level priority.Level
		most  int
	}{"after a turn": {priority.Normal, 65}, "at once to urgent work": {priority.High, 1}} {
		for kind, run := range map[string]loop{"For": task.For, "Group": growingGroupLoop} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				eachUnpinned(t, 2, func(t *testing.T, env settings) {
					testkit.Hold(t, env.Pool)
					ran, before := 0, n
					long := func(env settings, first func() error) error {
						ran = 0
						return run(t.Context(), env, n, func(i int) error {
							ran++
							if i == 0 {
								return first()
							}
							time.Sleep(time.Millisecond)
							return nil
						})
					}
					testkit.OK(t, step(long).onWaiter(t, env, func() error { return env.Pool.SubmitPriority(c.level, func() { before = ran }) }))
					if before > c.most {
						t.Errorf("%d of the waiter's functions ran before another callback, want at most %d", before, c.most)
					}
				})
			})
		}
	}
}

func TestWaitersAndWorkersTogetherKeepToTheMaximum(t *testing.T) {
	eachStep(t, 3, func(t *testing.T, env settings, run step) {
		var running overlap
		var waiters sync.WaitGroup
		for range 8 {
			waiters.Go(func() {
				for range 20 {
					testkit.Is(t, run(env, func() error { running.stay(time.Second); return nil }), nil)
				}
			})
		}
		waiters.Wait()
		same(t, "most at once", running.most, 3)
		wantBooks(t, env, 8*20, 0)
	})
}

func TestAWaiterThatBlocksHoldsNobodyBack(t *testing.T) {
	eachStep(t, 12, func(t *testing.T, env settings, run step) {
		testkit.OK(t, run.onWaiter(t, env, func() error {
			var barrier sync.WaitGroup
			barrier.Add(11)
			for range 11 {
				testkit.Is(t, env.Pool.Submit(func() { barrier.Done(); barrier.Wait() }), nil)
			}
			barrier.Wait()
			return nil
		}))
	})
}

func TestWhatAWaiterRunsIsCountedAndShown(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		var during pool.Stats
		testkit.OK(t, run.onWaiter(t, env, func() error {
			synctest.Wait()
			s := env.Pool.Snapshot()
			during = s.Stats
			if len(s.Running) != 1 || !strings.Contains(s.Running[0].Stack, "TestWhatAWaiterRunsIsCountedAndShown") ||
				!strings.Contains(s.Running[0].Func, "task_test.") {
				t.Errorf("the snapshot lists %+v", s.Running)
			}
			return nil
		}))
		same(t, "running", during.Running, 1)
		same(t, "running afterwards", env.Pool.Stats().Running, 0)
		wantBooks(t, env, during.Completed+1, 0)
	})
}

func TestWhatAWaiterRunsIsObserved(t *testing.T) {
	var heard atomic.Int32
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		testkit.OK(t, run.onWaiter(t, env, func() error { time.Sleep(time.Hour); return nil }))
		same(t, "observations of it", heard.Swap(0), 1)
	}, pool.WithObserver(func(o pool.Observation) {
		if o.Ran == time.Hour {
			heard.Add(1)
		}
	}))
}

func TestAWaitersLocalsAreClosedBeforeItsWaitReturns(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		var log testkit.Log
		local := work.NewLocal(func() (int, error) { log.Add("open"); return 0, nil }, func(int) { log.Add("close") })
		for range 2 {
			testkit.OK(t, run.onWaiter(t, env, func() error { return errors.Join(errOf(local.Get(nil)), errOf(local.Get(nil))) }))
			log.Add("return")
		}
		log.Want(t, "open", "close", "return", "open", "close", "return")
		testkit.Is(t, errOf(local.Get(nil)), pool.ErrInvalid)
	})
}

func TestAWaiterKeepsItsProfilerLabels(t *testing.T) {
	for name, run := range steps {
		t.Run(name, func(t *testing.T) {
			env := sized(t, 1, pool.WithName("labelled"))
			pprof.Do(t.Context(), pprof.Labels("request", "mine"), func(context.Context) {
				testkit.OK(t, run.onWaiter(t, env, func() error { return nil }))
				same(t, "the waiter's label", profiledRequest(t), "mine")
			})
		})
	}
}

func TestAPanicOnAWaiterGoesToTheHandlerAndTheWait(t *testing.T) {
	var handled atomic.Pointer[pool.PanicError]
	eachStep(t, 1, func(t *testing.T, env settings, run step) {
		err := run.onWaiter(t, env, failures["panic"].fail)
		testkit.Is(t, err, errBoom)
		pe, _ := errors.AsType[*pool.PanicError](err)
		same(t, "the handler's error", handled.Swap(nil), pe)
		same(t, "panics", env.Pool.Stats().Panicked, 1)
		testkit.OK(t, run.onWaiter(t, env, func() error { return nil }))
	}, pool.WithPanicHandler(handled.Store))
}

func blowUp() error { panic(errBoom) }

// wantCrash checks that the waiter cannot recover from the panic of a function that it runs.
func wantCrash(t *testing.T, run step) {
	t.Helper()
	output, err := testkit.Subprocess(t, func() {
		defer func() { fmt.Println("the waiter went on with", recover()) }()
		fmt.Println(run.onWaiter(t, sized(t, 1), blowUp))
	})
	if err == nil || !strings.Contains(output, ".blowUp(") || strings.Contains(output, "the waiter went on") {
		t.Errorf("the process ended with %v:\n%s", err, output)
	}
}

func TestAPanicOnALoopsCallerCrashesWithoutAHandler(t *testing.T) { wantCrash(t, steps["For"]) }

func TestAPanicOnAJoinerCrashesWithoutAHandler(t *testing.T) { wantCrash(t, joinStep) }

func TestAGoexitEndsTheWaiterAndCostsThePoolNothing(t *testing.T) {
	eachStep(t, 1, func(t *testing.T, env settings, run step) {
		var log testkit.Log
		local := work.NewLocal(func() (int, error) { return 0, nil }, func(int) { log.Add("closed") })
		var waiter sync.WaitGroup
		waiter.Go(func() {
			defer log.Add("deferred")
			log.Add(fmt.Sprint("returned ", run.onWaiter(t, env, func() error {
				testkit.Is(t, errOf(local.Get(nil)), nil)
				return failures["Goexit"].fail()
			})))
		})
		waiter.Wait()
		log.Want(t, "closed", "deferred")
		inside(t, env, func(*work.Instance) {})
		wantBooks(t, env, env.Pool.Stats().Submitted, 0)
	})
}

func TestAWaitersGoexitFailsTheGroupForItsOtherWaiters(t *testing.T) {
	eachUnpinned(t, 1, func(t *testing.T, env settings) {
		g := task.NewGroup(t.Context(), env)
		run := step(func(_ settings, fn func() error) error {
			g.Go(func(context.Context) error { return fn() })
			return g.Wait()
		})
		var waiter sync.WaitGroup
		waiter.Go(func() { t.Error("Wait returned", run.onWaiter(t, env, failures["Goexit"].fail)) })
		waiter.Wait()
		testkit.Is(t, g.Wait(), pool.ErrGoexit)
	})
}

func TestWhatAWaiterRunsCannotWaitForItself(t *testing.T) {
	eachStep(t, 1, func(t *testing.T, env settings, run step) {
		testkit.OK(t, run.onWaiter(t, env, func() error {
			testkit.Is(t, env.Pool.Wait(t.Context()), pool.ErrDeadlock)
			wantError(t, task.Run(env, one), pool.ErrDeadlock)
			return errors.Join(env.Pool.Call(t.Context(), func() error { return nil }), run(env, func() error { return nil }))
		}))
	})
}

func TestACycleThroughAWaiterIsCut(t *testing.T) {
	eachStep(t, 1, func(t *testing.T, env settings, run step) {
		other := sized(t, 1)
		testkit.Is(t, run.onWaiter(t, env, func() error {
			back := task.Run(other, func(*work.Instance) (int, error) { return 0, env.Pool.Wait(t.Context()) })
			return errOf(back.Wait(t.Context()))
		}), pool.ErrDeadlock)
	})
}

func TestCloseAwaitsWhatAWaiterRuns(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		var log testkit.Log
		var closer sync.WaitGroup
		testkit.OK(t, run.onWaiter(t, env, func() error {
			closer.Go(func() { log.Add(fmt.Sprint("Close: ", env.Pool.Close())) })
			time.Sleep(time.Hour)
			log.Add("finished")
			return nil
		}))
		closer.Wait()
		log.Want(t, "finished", "Close: <nil>")
	})
}

func TestWhatAWaiterRunsMayCloseItsPool(t *testing.T) {
	eachStep(t, 2, func(t *testing.T, env settings, run step) {
		testkit.OK(t, run.onWaiter(t, env, env.Pool.Close))
		testkit.Is(t, run(env, func() error { return errBoom }), pool.ErrClosed)
	})
}

func TestAWaiterStartsNoBodyAfterTerminate(t *testing.T) {
	eachUnpinned(t, 1, func(t *testing.T, env settings) {
		var closer sync.WaitGroup
		ran := 0
		long := step(func(env settings, first func() error) error {
			return task.For(t.Context(), env, 10, func(i int) error {
				if ran = i + 1; i == 0 {
					return first()
				}
				return nil
			})
		})
		testkit.Is(t, long.onWaiter(t, env, func() error {
			closer.Go(func() { testkit.Is(t, env.Pool.Terminate(t.Context()), nil) })
			synctest.Wait()
			return nil
		}), pool.ErrCanceled)
		closer.Wait()
		same(t, "bodies run", ran, 1)
	})
}

// onJoiner runs fn as a task on the caller, and returns its outcome.
func onJoiner(t *testing.T, env settings, fn func(*work.Instance) error) error {
	t.Helper()
	var current *work.Instance
	run := step(func(env settings, call func() error) error {
		return errOf(task.Run(env, func(in *work.Instance) (int, error) { current = in; return 0, call() }).Join(nil))
	})
	return run.onWaiter(t, env, func() error { return fn(current) })
}

func TestAJoinersTaskMaySpawnAndAttach(t *testing.T) {
	for _, n := range []int{1, 3} {
		eachUnpinned(t, n, func(t *testing.T, env settings) {
			var left *future
			attached := false
			testkit.OK(t, onJoiner(t, env, func(in *work.Instance) error {
				left = task.Spawn(in, one)
				task.Attach(in, func(*work.Instance) { time.Sleep(time.Second); attached = true })
				return errors.Join(errOf(task.Spawn(in, one).Join(in)), errOf(task.Spawn(in, one).Join(nil)))
			}))
			same(t, "the attached child has finished", attached, true)
			wantValue(t, left, 1)
		})
	}
}

func TestTheContextOfAJoinersTaskEndsWithThePool(t *testing.T) {
	eachUnpinned(t, 1, func(t *testing.T, env settings) {
		testkit.Is(t, onJoiner(t, env, func(in *work.Instance) error {
			time.AfterFunc(time.Hour, func() { testkit.Is(t, env.Pool.Terminate(t.Context()), nil) })
			return errOf(untilItsContextEnds(in))
		}), context.Canceled)
		synctest.Wait()
	})
}

func TestJoinWithNoInstanceFollowsContinuations(t *testing.T) {
	eachCaller(t, 1, func(t *testing.T, env settings, call func(func())) {
		call(func() {
			f := task.Run(env, one)
			for range 9 {
				f = task.Then(f, env, increment)
			}
			for range 2 {
				n, err := f.Join(nil)
				testkit.Is(t, err, nil)
				same(t, "the last continuation's value", n, 10)
			}
		})
	})
}

func TestJoinWithNoInstanceReportsATaskThatNeverRuns(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		release := testkit.Hold(t, env.Pool)
		dropped := task.Run(env, never(t))
		time.AfterFunc(time.Second, func() { dropped.Cancel() })
		testkit.Is(t, errOf(dropped.Join(nil)), pool.ErrCanceled)
		release()
		testkit.Is(t, errOf(task.Run(env, body(nil)).Join(nil)), pool.ErrInvalid)
		testkit.Is(t, errOf(task.Run(settings{Pool: env.Pool, Priority: 99}, never(t)).Join(nil)), pool.ErrInvalid)
		testkit.Is(t, errOf(task.Run(settings{Pool: new(pool.Pool)}, never(t)).Join(nil)), pool.ErrInvalid)
		testkit.OK(t, env.Pool.Close())
		refused := task.Run(env, never(t))
		testkit.Is(t, errOf(refused.Join(nil)), pool.ErrClosed)
		testkit.Is(t, errOf(task.Then(refused, sized(t, 1), increment).Join(nil)), pool.ErrClosed)
	})
}

func TestATaskCannotJoinItselfWithNoInstance(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		self := make(chan *future, 1)
		f := task.Run(env, func(*work.Instance) (int, error) { return (<-self).Join(nil) })
		self <- f
		testkit.Is(t, errOf(f.Join(nil)), pool.ErrDeadlock)
	})
}
