package task_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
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

// wantTiling runs a ForRange, checks that its spans hold each index once, and returns them in order.
func wantTiling(t *testing.T, env settings, n int, fn func(lo, hi int), opts ...task.Option) (spans [][2]int) {
	t.Helper()
	var mu sync.Mutex
	testkit.Is(t, task.ForRange(t.Context(), env, n, func(lo, hi int) error {
		fn(lo, hi)
		mu.Lock()
		defer mu.Unlock()
		spans = append(spans, [2]int{lo, hi})
		return nil
	}, opts...), nil)
	slices.SortFunc(spans, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	next := 0
	for _, s := range spans {
		if s[0] != next || s[1] <= s[0] {
			t.Errorf("of %d indices, the span after %d is %v", n, next, s)
		}
		next = s[1]
	}
	same(t, "the end of the last span", next, n)
	return spans
}

func TestForRangesSpansHoldEachIndexOnce(t *testing.T) {
	test := func(t *testing.T, env settings) {
		for _, n := range []int{0, 1, 2, 3, 63, 64, 65, 1000, 100_003} {
			wantTiling(t, env, n, func(int, int) {})
			wantTiling(t, env, n, func(int, int) {}, task.WithLimit(2))
		}
	}
	for _, workers := range []int{1, 4} {
		eachCaller(t, workers, func(t *testing.T, env settings, call func(func())) { call(func() { test(t, env) }) })
		t.Run("real clock", func(t *testing.T) { test(t, sized(t, workers, pool.WithMinWorkers(workers))) })
	}
}

func TestForRangesSpansStartShortAndLengthenWhileTheyAreQuick(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		const n = 1_000_000
		spans := wantTiling(t, env, n, func(int, int) {})
		same(t, "the first span", spans[0], [2]int{0, 1})
		if len(spans) > n/100 {
			t.Errorf("%d quick indices took %d spans", n, len(spans))
		}
	})
}

func TestForRangesSpansStayShortWhileTheyBlock(t *testing.T) {
	eachCaller(t, 4, func(t *testing.T, env settings, call func(func())) {
		var running overlap
		call(func() {
			same(t, "spans", len(wantTiling(t, env, 200, func(int, int) { running.stay(time.Second) })), 200)
		})
		same(t, "most at once", running.most, 4)
	})
}

func TestABlockedSpanHoldsUpNoOtherIndex(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		const n = 100_000
		var others sync.WaitGroup
		others.Add(n)
		wantTiling(t, env, n, func(lo, hi int) {
			if others.Add(lo - hi); lo <= n/2 && n/2 < hi {
				others.Wait()
			}
		})
	})
}

// afterSeries runs a loop of n with last as its body, on pools that have just run series of tiny loops with the same code. Those
// are in real time, and of several lengths, so that some of the loops start without workers.
func afterSeries(t *testing.T, n int, last func(env settings) (body func(i int))) {
	t.Helper()
	for d := 4 * time.Millisecond; d < 12*time.Millisecond; d += time.Millisecond {
		env, step := sized(t, 2), func(int) {}
		body := func(i int) error { step(i); return nil }
		for start := time.Now(); time.Since(start) < d; {
			testkit.OK(t, task.For(t.Context(), env, n, body))
		}
		step = last(env)
		testkit.OK(t, task.For(t.Context(), env, n, body))
		testkit.OK(t, env.Pool.Wait(t.Context()))
		s := env.Pool.Stats()
		same(t, "completed", s.Completed, s.Submitted)
	}
}

func TestALoopThatBlocksGetsWorkersAfterASeriesThatNeededNone(t *testing.T) {
	const n = 5
	afterSeries(t, n, func(settings) func(int) {
		met := make(chan struct{})
		return func(i int) {
			switch i {
			case 0:
				<-met
			case n - 1:
				close(met)
			}
		}
	})
}

func TestAPoolsFirstLowCallbackWaitsForALoopsIndices(t *testing.T) {
	const n = 5
	afterSeries(t, n, func(env settings) func(int) {
		var others atomic.Int32
		return func(i int) {
			if i > 0 {
				others.Add(1)
				return
			}
			seen := make(chan int32)
			testkit.OK(t, env.Pool.SubmitPriority(priority.Low, func() { seen <- others.Load() }))
			same(t, "bodies that ran before the low callback", <-seen, n-1)
		}
	})
}

func TestNoSpanStartsAfterALongOneFails(t *testing.T) {
	eachFailure(t, func(t *testing.T, env settings, fail func() error, want error) {
		failed := false
		span := func(lo, hi int) error {
			same(t, "a span has failed already", failed, false)
			if failed = hi-lo > 100; failed {
				return fail()
			}
			return nil
		}
		testkit.Is(t, aloof(t, func() error { return task.ForRange(t.Context(), env, math.MaxInt, span) }), want)
		wantTiling(t, env, 10, func(int, int) {})
	})
}

func TestAGoexitInALoopEndsACallerThatWasRunningTheBody(t *testing.T) {
	for _, name := range []string{"For", "ForRange"} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				calls := 0
				wantError(t, task.Run(env, func(*work.Instance) (int, error) {
					err := optionTakers[name](t.Context(), env, 100, func(int) error { calls++; return failures["Goexit"].fail() })
					t.Errorf("the loop returned %v", err)
					return 0, nil
				}), pool.ErrGoexit)
				testkit.OK(t, env.Pool.Wait(t.Context()))
				same(t, "calls", calls, 1)
			})
		})
	}
}

func TestForRangeRefusesBadArguments(t *testing.T) {
	var noContext context.Context
	env, fail := sized(t, 1), func(int, int) error { return errBoom }
	testkit.Is(t, task.ForRange(t.Context(), env, -1, fail), pool.ErrInvalid)
	testkit.Is(t, task.ForRange(t.Context(), env, 1, nil), pool.ErrInvalid)
	testkit.Is(t, task.ForRange(noContext, env, 1, fail), pool.ErrInvalid)
	testkit.Is(t, task.ForRange(t.Context(), settings{Pool: new(pool.Pool)}, 1, fail), pool.ErrInvalid)
	wantBooks(t, env, 0, 0)
}

func TestNoBodyStartsAfterTerminateHoweverLongTheRunsHaveGrown(t *testing.T) {
	for name, run := range map[string]func(context.Context, settings, func() error) error{
		"For": func(ctx context.Context, env settings, fn func() error) error {
			return task.For(ctx, env, 1<<30, func(int) error { return fn() })
		},
		"ForRange": func(ctx context.Context, env settings, fn func() error) error {
			return task.ForRange(ctx, env, math.MaxInt, func(int, int) error { return fn() })
		},
		"Map": func(ctx context.Context, env settings, fn func() error) error {
			return mapLoop(ctx, env, 1<<30, func(int) error { return fn() })
		},
	} {
		// Two neighbours cannot both be the last of a long run.
		for _, last := range map[string][]int{"For": {5000, 5001}, "ForRange": {7, 8}, "Map": {100, 101}}[name] {
			t.Run(fmt.Sprint(name, "/", last), func(t *testing.T) {
				eachShape(t, 1, func(t *testing.T, env settings) {
					bodies := 0
					time.AfterFunc(time.Minute, func() { testkit.Is(t, env.Pool.Terminate(context.Background()), nil) })
					testkit.Is(t, run(t.Context(), env, func() error {
						if bodies++; bodies == last {
							time.Sleep(time.Hour)
						}
						if bodies > last {
							return errBoom
						}
						return nil
					}), pool.ErrCanceled)
					same(t, "bodies", bodies, last)
				})
			})
		}
	}
}

func TestATimerTicksBetweenTheSlowBodiesOfALoopThatFillsThePool(t *testing.T) {
	for name, run := range optionTakers {
		t.Run(name, func(t *testing.T) {
			eachCaller(t, 3, func(t *testing.T, env settings, call func(func())) {
				var sinceTick atomic.Int32
				timer, err := work.NewTimer(func(*work.Instance, *work.Timer) { sinceTick.Store(0) }, env)
				testkit.OK(t, err)
				_, err = timer.Set(work.Schedule{Period: 20 * time.Millisecond})
				testkit.OK(t, err)
				call(func() {
					testkit.Is(t, run(t.Context(), env, 200, func(int) error {
						if n := sinceTick.Add(1); n > 12 {
							return fmt.Errorf("%d bodies started without a tick", n)
						}
						time.Sleep(40 * time.Millisecond)
						return nil
					}), nil)
				})
				testkit.OK(t, timer.Close())
			})
		})
	}
}

func TestAGroupOfSlowFunctionsLeavesAnotherTenantItsShareOfTheTime(t *testing.T) {
	for _, name := range []string{"limited pool", "parent"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const workers, span = 4, 20 * time.Second
				root := sized(t, workers)
				ctx, cancel := context.WithTimeout(t.Context(), span)
				defer cancel()
				other := root
				if name != "parent" {
					other = limited(t, root, workers)
				}
				for range 200 {
					testkit.OK(t, other.Pool.Submit(func() { time.Sleep(time.Second) }))
				}
				const each = 50 * time.Millisecond
				var used atomic.Int64
				testkit.Is(t, groupLoop(ctx, limited(t, root, workers), int(workers*span/each), func(int) error {
					time.Sleep(each)
					used.Add(int64(each))
					return nil
				}), context.DeadlineExceeded)
				if share := float64(used.Load()) / float64(workers*span); share < 0.4 || share > 0.6 {
					t.Errorf("the group had %.2f of the workers' time, want about half", share)
				}
			})
		})
	}
}

func TestMapYieldsEveryReadyResultBeforeItAsksForAnotherInput(t *testing.T) {
	eachShape(t, 4, func(t *testing.T, env settings) {
		var log testkit.Log
		gate := make(chan struct{})
		inputs := func(yield func(int) bool) {
			for i := range 5 {
				log.Add(fmt.Sprint("ask ", i))
				if i == 3 {
					close(gate)
					time.Sleep(time.Second) // The first three are ready by then.
				}
				if !yield(i) {
					return
				}
			}
		}
		for i, err := range task.Map(t.Context(), env, inputs, 100, func(_ context.Context, i int) (int, error) {
			if <-gate; i >= 3 {
				time.Sleep(time.Hour)
			}
			return i, nil
		}) {
			testkit.OK(t, err)
			log.Add(fmt.Sprint("got ", i))
		}
		log.Want(t, "ask 0", "ask 1", "ask 2", "ask 3", "got 0", "got 1", "got 2", "ask 4", "got 3", "got 4")
	})
}

func TestAMapsLimitDoesNotNarrowItsWindow(t *testing.T) {
	eachShape(t, 4, func(t *testing.T, env settings) {
		var finished atomic.Int32
		wantResults(t, task.Map(t.Context(), env, naturals(20, new(int)), 8, func(_ context.Context, i int) (int, error) {
			if i == 0 {
				time.Sleep(time.Hour)
				same(t, "inputs finished behind the first", finished.Load(), 7)
			}
			finished.Add(1)
			return i, nil
		}, task.WithLimit(2)), 20, nil)
	})
}

// watchedContext counts how often it is asked whether it has ended.
type watchedContext struct {
	context.Context
	looks atomic.Int64
}

func (c *watchedContext) Done() <-chan struct{} { c.looks.Add(1); return c.Context.Done() }

func (c *watchedContext) Err() error { c.looks.Add(1); return c.Context.Err() }

func TestAMapThatAwaitsASlowInputDoesNotPoll(t *testing.T) {
	eachCaller(t, 4, func(t *testing.T, env settings, call func(func())) {
		ctx, two := &watchedContext{Context: t.Context()}, limited(t, env, 2)
		inputs := func(yield func(int) bool) {
			for i := 0; i < 5 && yield(i); i++ {
				time.Sleep(time.Second) // A worker takes it meanwhile, if one may.
			}
		}
		call(func() {
			wantResults(t, task.Map(ctx, two, inputs, 8, func(_ context.Context, i int) (int, error) {
				if time.Sleep(time.Minute); i > 0 {
					return 0, errBoom
				}
				time.Sleep(time.Minute)
				before := ctx.looks.Load()
				time.Sleep(time.Minute)
				same(t, "looks at the context in a quiet minute", ctx.looks.Load()-before, 0)
				return i, nil
			}), 1, errBoom)
		})
	})
}

func TestALoopWithNothingLeftToStartOutranksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := sized(t, 2)
		inside(t, env, func(*work.Instance) {
			urgent := settings{Pool: env.Pool, Priority: priority.High}
			testkit.OK(t, task.For(t.Context(), urgent, 2, func(i int) error {
				time.Sleep(time.Duration(i+1) * time.Second)
				if i == 0 {
					return nil
				}
				// Unless this is the waiter, that has nothing left to run, and no worker is free to look at the urgent queue.
				before := env.Pool.Stats().Completed
				err := task.For(t.Context(), env, 1000, func(int) error { return nil })
				if turns := env.Pool.Stats().Completed - before; turns > 500 {
					t.Errorf("the inner loop took %d turns, as if it had to give way after each body", turns)
				}
				return err
			}))
		})
	})
}
