package task_test

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A loop has the shape of For.
type loop = func(ctx context.Context, env settings, n int, fn func(int) error, opts ...task.Option) error

func rangeLoop(ctx context.Context, env settings, n int, fn func(int) error, opts ...task.Option) error {
	return task.ForRange(ctx, env, n, func(lo, hi int) (err error) {
		for i := lo; i < hi && err == nil; i++ {
			err = fn(i)
		}
		return err
	}, opts...)
}

func groupLoop(ctx context.Context, env settings, n int, fn func(int) error, opts ...task.Option) error {
	g := task.NewGroup(ctx, env, append(opts, task.WithSkip())...)
	for i := range n {
		g.Go(func(context.Context) error { return fn(i) })
	}
	return g.Wait()
}

// eachLoop tests what loops and a Group that skips have in common, on each kind of pool of n workers.
func eachLoop(t *testing.T, n int, test func(*testing.T, settings, loop)) {
	t.Helper()
	for name, run := range map[string]loop{"For": task.For, "ForRange": rangeLoop, "Group": groupLoop} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, n, func(t *testing.T, env settings) { test(t, env, run) })
		})
	}
}

func TestNestedLoopsVisitEachIndexOnce(t *testing.T) {
	for _, workers := range []int{1, 3} {
		eachLoop(t, workers, func(t *testing.T, env settings, run loop) {
			var visits [30][30]int
			testkit.OK(t, run(t.Context(), env, len(visits), func(i int) error {
				return run(t.Context(), env, i, func(j int) error { visits[i][j]++; return nil })
			}))
			for i, row := range visits {
				for j, n := range row {
					same(t, "visits", n, min(max(i-j, 0), 1))
				}
			}
		})
	}
}

func TestBlockingBodiesUseExactlyThePoolsMaximum(t *testing.T) {
	eachLoop(t, 4, func(t *testing.T, env settings, run loop) {
		start := time.Now()
		testkit.OK(t, run(t.Context(), env, 12, func(int) error { time.Sleep(time.Second); return nil }))
		same(t, "time", time.Since(start).Round(time.Second), 3*time.Second)
	})
}

func TestTheFirstFailureSkipsWhatHasNotStartedAndAwaitsTheRest(t *testing.T) {
	for name, f := range failures {
		t.Run(name, func(t *testing.T) {
			eachLoop(t, 2, func(t *testing.T, env settings, run loop) {
				var log testkit.Log
				body := func(i int) error {
					if i == 0 {
						time.Sleep(time.Second)
						return f.fail()
					}
					time.Sleep(time.Hour)
					log.Add("finished")
					return context.DeadlineExceeded
				}
				testkit.Is(t, aloof(t, func() error { return run(t.Context(), env, 100, body) }), f.want)
				log.Want(t, "finished")
			})
		})
	}
}

func TestTheContextsEndStopsALoop(t *testing.T) {
	eachLoop(t, 1, func(t *testing.T, env settings, run loop) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		calls := 0
		for range 2 {
			testkit.Is(t, run(ctx, env, 100, func(int) error { calls++; cancel(); return nil }), context.Canceled)
		}
		same(t, "calls", calls, 1)
	})
}

func TestALoopThatNeverStartsEndsWithoutAWorker(t *testing.T) {
	eachLoop(t, 1, func(t *testing.T, env settings, run loop) {
		env.CleanupGroup = new(environ.CleanupGroup)
		testkit.Hold(t, env.Pool)
		attempt := func(meanwhile func(), want error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			time.AfterFunc(time.Second, meanwhile)
			testkit.Is(t, run(ctx, env, 1, func(int) error { return errBoom }), want)
		}
		attempt(func() {}, context.DeadlineExceeded)
		attempt(func() { discard(t, env, 1) }, pool.ErrCanceled)
		attempt(func() { testkit.Is(t, env.CleanupGroup.CloseMembers(t.Context(), true), nil) }, pool.ErrCanceled)
	})
}

func TestAWorkerOfAnotherPoolDoesNotHelp(t *testing.T) {
	eachLoop(t, 1, func(t *testing.T, env settings, run loop) {
		start := time.Now()
		time.AfterFunc(time.Hour, testkit.Hold(t, env.Pool))
		inside(t, sized(t, 1), func(*work.Instance) {
			testkit.Is(t, run(t.Context(), env, 3, func(int) error {
				same(t, "the pool's worker is free", time.Since(start) >= time.Hour, true)
				return nil
			}), nil)
		})
	})
}

func TestForFinishesDespiteADiscardOrACloseThatLeavesItARunner(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		for _, upset := range []func() error{func() error { return errOf(env.Pool.CancelPending()) }, env.Pool.Close} {
			calls := 0
			testkit.OK(t, task.For(t.Context(), env, 50, func(int) error { calls++; return upset() }))
			same(t, "calls", calls, 50)
		}
	})
}

func TestForGivesWayToAHigherPriority(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var log testkit.Log
		testkit.OK(t, task.For(t.Context(), env, 2, func(i int) error {
			if log.Add("body"); i > 0 {
				return nil
			}
			return env.Pool.SubmitPriority(priority.High, log.Func("high"))
		}))
		log.Want(t, "body", "high", "body")
	})
}

func TestAGroupsContextEndsAtTheFirstErrorOrAfterWait(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		var seen context.Context
		g := task.NewGroup(t.Context(), env)
		g.Go(func(ctx context.Context) error { seen = ctx; <-ctx.Done(); return ctx.Err() })
		synctest.Wait()
		g.Go(func(context.Context) error { return errBoom })
		testkit.Is(t, g.Wait(), errBoom)
		testkit.Is(t, context.Cause(seen), errBoom)

		g = task.NewGroup(t.Context(), env)
		g.Go(func(ctx context.Context) error { seen = ctx; return ctx.Err() })
		testkit.OK(t, g.Wait())
		testkit.Is(t, seen.Err(), context.Canceled)
	})
}

func TestAGroupsFunctionsMayAddToItButNotAwaitIt(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		var left atomic.Int32
		left.Store(10)
		g := task.NewGroup(t.Context(), env)
		var step func(context.Context) error
		step = func(context.Context) error {
			testkit.Is(t, g.Wait(), pool.ErrDeadlock)
			if left.Add(-1) > 0 {
				g.Go(step)
			}
			return nil
		}
		inside(t, env, func(*work.Instance) { g.Go(step); testkit.Is(t, g.Wait(), nil) })
		same(t, "steps left", left.Load(), 0)
	})
}

func TestAWaitingWorkerRunsAFunctionThatIsAddedAfterItBlocked(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		g, added := task.NewGroup(t.Context(), env), make(chan struct{})
		g.Go(func(context.Context) error {
			time.Sleep(time.Second) // by when the only other worker is blocked in Wait
			g.Go(func(context.Context) error { close(added); return nil })
			<-added
			return nil
		})
		synctest.Wait()
		inside(t, env, func(*work.Instance) { testkit.Is(t, g.Wait(), nil) })
	})
}

func TestSubmittedDoesNotFallAsALoopEnds(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		testkit.OK(t, task.For(t.Context(), env, 2, func(int) error {
			same(t, "submitted", env.Pool.Stats().Submitted, 1)
			return nil
		}))
		wantBooks(t, env, 1, 0)
	})
}

func TestLoopsAndChainsOfSpawnsGiveOthersOfTheirPriorityATurn(t *testing.T) {
	for name, endless := range map[string]func(env settings, step func() error){
		"For": func(env settings, step func() error) {
			_ = task.For(context.Background(), env, math.MaxInt, func(int) error { time.Sleep(time.Second); return step() }) // step ends it
		},
		"Spawn": func(env settings, step func() error) {
			var link body
			link = func(in *work.Instance) (int, error) {
				if step() == nil {
					task.Spawn(in, link)
				}
				return 0, nil
			}
			task.Run(env, link)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				steps, turnAfter := 0, make(chan int, 1)
				endless(env, func() error {
					if steps++; steps == 10 {
						return env.Pool.Submit(func() { turnAfter <- steps - 10 })
					}
					if steps == 200 {
						return errBoom
					}
					return nil
				})
				if n := <-turnAfter; n > 64 {
					t.Errorf("the other callback started after %d steps", n)
				}
			})
		})
	}
}

func TestNeighboursInALoopOfQuickBodiesCanMeet(t *testing.T) {
	const n, first = 100_000, 50_000
	eachShape(t, 8, func(t *testing.T, env settings) {
		var barrier sync.WaitGroup
		barrier.Add(8)
		visits := make([]int8, n)
		testkit.OK(t, task.For(t.Context(), env, n, func(i int) error {
			if visits[i]++; i >= first && i < first+8 {
				barrier.Done()
				barrier.Wait()
			}
			return nil
		}))
		same(t, "indices visited once", slices.Min(visits) == 1 && slices.Max(visits) == 1, true)
	})
}
