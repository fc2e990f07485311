package task_test

import (
	"context"
	"iter"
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

// naturals yields n numbers, and counts how many have been taken.
func naturals(n int, taken *int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for *taken = 0; *taken < n; {
			if *taken++; !yield(*taken - 1) {
				return
			}
		}
	}
}

func identity(_ context.Context, i int) (int, error) { return i, nil }

// wantResults checks that seq yields 0 to n-1, and then the error if that is not nil.
func wantResults(t *testing.T, seq iter.Seq2[int, error], n int, want error) {
	t.Helper()
	var last error
	count := 0
	for v, err := range seq {
		if last != nil || err == nil && v != count {
			t.Errorf("after %d results and the error %v: got %d, %v", count, last, v, err)
		}
		if last = err; err == nil {
			count++
		}
	}
	same(t, "results", count, n)
	testkit.Is(t, last, want)
}

func TestMapKeepsTheOrderAndStaysWithinItsWindow(t *testing.T) {
	for _, window := range []int{1, 3, 64, math.MaxInt} {
		eachShape(t, 4, func(t *testing.T, env settings) {
			const n = 500
			taken, next := 0, 0
			for v, err := range task.Map(t.Context(), env, naturals(n, &taken), window, func(_ context.Context, i int) (int, error) {
				time.Sleep(time.Duration(i * 7 % 5))
				return i, nil
			}) {
				testkit.OK(t, err)
				same(t, "the result", v, next)
				same(t, "the window holds what is taken and not yielded", taken-next <= window, true)
				next++
			}
			same(t, "results", next, n)
			testkit.OK(t, env.Pool.Wait(t.Context()))
			s := env.Pool.Stats()
			same(t, "submitted", s.Submitted, s.Completed+s.Canceled)
		})
	}
}

func TestNeighboursInAMapCanMeetInsideOrOutsideThePool(t *testing.T) {
	eachShape(t, 4, func(t *testing.T, env settings) {
		run := func() {
			var barrier sync.WaitGroup
			barrier.Add(4)
			wantResults(t, task.Map(t.Context(), env, naturals(3000, new(int)), 16, func(_ context.Context, i int) (int, error) {
				if i >= 2000 && i < 2004 {
					barrier.Done()
					barrier.Wait()
				}
				return i, nil
			}), 3000, nil)
		}
		run()
		inside(t, env, func(*work.Instance) { run() })
	})
}

func TestAMapsCallerHelpsOnceThePoolFillsUpDuringItsWait(t *testing.T) {
	for name, neighbours := range map[string]int{"with its own function": 3, "with another callback": 2} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var started atomic.Int32
				env := sized(t, 3, pool.WithMinWorkers(2), pool.WithThreadInit(func() error {
					if started.Add(1) == 3 {
						time.Sleep(time.Second) // until the caller is waiting
					}
					return nil
				}))
				var barrier sync.WaitGroup
				barrier.Add(neighbours)
				inputs := func(yield func(int) bool) {
					for i := 0; i < neighbours && yield(i); i++ {
						time.Sleep(time.Millisecond) // for a free worker to take it
						if i == 0 && neighbours == 2 {
							testkit.OK(t, env.Pool.Submit(barrier.Wait))
						}
					}
				}
				inside(t, env, func(*work.Instance) {
					wantResults(t, task.Map(t.Context(), env, inputs, 8, func(_ context.Context, i int) (int, error) {
						barrier.Done()
						barrier.Wait()
						return i, nil
					}), neighbours, nil)
				})
			})
		})
	}
}

func TestNestedMapsFinishOnAnyPool(t *testing.T) {
	test := func(t *testing.T, env settings) {
		wantResults(t, task.Map(t.Context(), env, naturals(20, new(int)), 8, func(ctx context.Context, i int) (int, error) {
			wantResults(t, task.Map(ctx, env, naturals(50, new(int)), 4, identity), 50, nil)
			return i, nil
		}), 20, nil)
	}
	for _, workers := range []int{1, 3} {
		eachShape(t, workers, test)
		eachTight(t, workers, test)
	}
}

func TestAFailureComesInItsPlaceAndDisturbsNoEarlierInput(t *testing.T) {
	for name, f := range failures {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 4, func(t *testing.T, env settings) {
				wantResults(t, task.Map(t.Context(), env, naturals(math.MaxInt, new(int)), 8, func(ctx context.Context, i int) (int, error) {
					if i == 10 {
						return 0, f.fail()
					}
					time.Sleep(time.Second)
					return i, ctx.Err()
				}), 10, f.want)
			})
		})
	}
}

func TestHoweverAMapEndsNoFunctionOutlivesIt(t *testing.T) {
	for name, end := range map[string]func(cancel func()) bool{
		"break":   func(func()) bool { return false },
		"context": func(cancel func()) bool { cancel(); return true },
		"panic":   func(func()) bool { panic(errBoom) },
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 3, func(t *testing.T, env settings) {
				var started, ended atomic.Int32
				defer func() {
					same(t, "it panicked", recover() != nil, name == "panic")
					same(t, "ended", ended.Load(), 4)
					time.Sleep(time.Hour)
					same(t, "started", started.Load(), 4)
				}()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				task.Map(ctx, env, naturals(100, new(int)), 10, func(ctx context.Context, i int) (int, error) {
					defer ended.Add(1)
					if started.Add(1); i > 0 {
						<-ctx.Done()
					}
					time.Sleep(time.Second) // for the first, so that its result is not ready before the window is full
					return i, nil
				})(func(_ int, err error) bool {
					time.Sleep(time.Second)
					testkit.Is(t, err, ctx.Err())
					return end(cancel)
				})
			})
		})
	}
}

func TestADiscardOrARefusalIsThatInputsError(t *testing.T) {
	for name, test := range map[string]struct {
		happen  func(*pool.Pool) error
		results int
		want    error
	}{
		"CancelPending": {func(p *pool.Pool) error { return errOf(p.CancelPending()) }, 3, pool.ErrCanceled},
		"Terminate":     {func(p *pool.Pool) error { return p.Terminate(context.Background()) }, 3, pool.ErrCanceled},
		"Close":         {(*pool.Pool).Close, 6, pool.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				wantResults(t, task.Map(t.Context(), env, naturals(100, new(int)), 4, func(_ context.Context, i int) (int, error) {
					if time.Sleep(time.Second); i == 2 {
						return i, test.happen(env.Pool)
					}
					return i, nil
				}), test.results, test.want)
			})
		})
	}
}

func TestMapRefusesBadArguments(t *testing.T) {
	var noContext context.Context
	env, inputs := sized(t, 1), slices.Values([]int{0})
	wantResults(t, task.Map(t.Context(), env, inputs, 0, identity), 0, pool.ErrInvalid)
	wantResults(t, task.Map(noContext, env, inputs, 1, identity), 0, pool.ErrInvalid)
	wantResults(t, task.Map(t.Context(), env, nil, 1, identity), 0, pool.ErrInvalid)
	wantResults(t, task.Map[int, int](t.Context(), env, inputs, 1, nil), 0, pool.ErrInvalid)
}

func TestNeighboursInAMapCanMeetOnAClosingPool(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		time.AfterFunc(time.Minute, testkit.Hold(t, env.Pool))
		time.AfterFunc(time.Minute, testkit.Hold(t, env.Pool))
		time.AfterFunc(time.Second, func() { testkit.Is(t, env.Pool.Close(), nil) })
		var barrier sync.WaitGroup
		barrier.Add(2)
		wantResults(t, task.Map(t.Context(), env, naturals(2, new(int)), 2, func(_ context.Context, i int) (int, error) {
			barrier.Done()
			barrier.Wait()
			return i, nil
		}), 2, nil)
	})
}

func TestAFailureEndsAMapsWaitForRoom(t *testing.T) {
	eachTight(t, 1, func(t *testing.T, env settings) {
		over, submitted := make(chan struct{}), make(chan error)
		defer func() { close(over); testkit.OK(t, <-submitted) }()
		inputs := func(yield func(int) bool) {
			yield(0)
			go func() {
				submitted <- env.Pool.SubmitContext(context.Background(), priority.High, func() { <-over })
			}()
			synctest.Wait()
			yield(1)
		}
		wantResults(t, task.Map(t.Context(), env, inputs, 4, func(context.Context, int) (int, error) {
			time.Sleep(time.Second)
			return 0, errBoom
		}), 0, errBoom)
	})
}

func TestAMapsCallerLetsAQuickInputEndBeforeItRunsOneAtTheWindowsEnd(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		inside(t, env, func(*work.Instance) {
			var barrier sync.WaitGroup
			barrier.Add(2)
			inputs := func(yield func(int) bool) {
				for i := 0; i < 3 && yield(i); i++ {
					synctest.Wait() // for the other worker to take the first
				}
			}
			wantResults(t, task.Map(t.Context(), env, inputs, 2, func(_ context.Context, i int) (int, error) {
				if i == 0 {
					time.Sleep(time.Microsecond)
				} else {
					barrier.Done()
					barrier.Wait()
				}
				return i, nil
			}), 3, nil)
		})
	})
}
