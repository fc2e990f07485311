package task_test

import (
	"context"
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
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// mapLoop is a Map in the shape of For.
func mapLoop(ctx context.Context, env settings, n int, fn func(int) error, opts ...task.Option) error {
	apply := func(_ context.Context, i int) (int, error) { return i, fn(i) }
	for _, err := range task.Map(ctx, env, naturals(n, new(int)), 32, apply, opts...) {
		if err != nil {
			return err
		}
	}
	return nil
}

// plainGroupLoop is a Group that skips nothing, in the shape of For.
func plainGroupLoop(ctx context.Context, env settings, n int, fn func(int) error, opts ...task.Option) error {
	g := task.NewGroup(ctx, env, opts...)
	for i := range n {
		g.Go(func(context.Context) error { return fn(i) })
	}
	return g.Wait()
}

// optionTakers are the calls that take options.
var optionTakers = map[string]loop{"For": task.For, "ForRange": rangeLoop, "Map": mapLoop, "Group": plainGroupLoop}

// eachCaller runs the test on each kind of pool of n workers. Its call runs a function outside the pool, or else in it.
func eachCaller(t *testing.T, n int, test func(t *testing.T, env settings, call func(func()))) {
	t.Helper()
	for name, from := range map[string]func(*testing.T, settings, func()){
		"goroutine": func(_ *testing.T, _ settings, fn func()) { fn() },
		"callback":  func(t *testing.T, env settings, fn func()) { inside(t, env, func(*work.Instance) { fn() }) },
		"Call": func(t *testing.T, env settings, fn func()) {
			testkit.OK(t, env.Pool.Call(t.Context(), func() error { fn(); return nil }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, n, func(t *testing.T, env settings) { test(t, env, func(fn func()) { from(t, env, fn) }) })
		})
	}
}

// overlap records the most functions that were running at once.
type overlap struct {
	mu        sync.Mutex
	now, most int
}

// stay counts as a running function for d.
func (o *overlap) stay(d time.Duration) {
	o.add(1)
	time.Sleep(d)
	o.add(-1)
}

func (o *overlap) add(n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now += n
	o.most = max(o.most, o.now)
}

func forbidden(t *testing.T) func(context.Context) error {
	return func(context.Context) error { t.Error("a function ran that should not have"); return nil }
}

// groupUpsets are the events that end a Group's context early, by the error of a Group that skips.
var groupUpsets = map[string]struct {
	happen func(cancel func()) error
	want   error
}{
	"failure": {func(func()) error { return errBoom }, errBoom},
	"context": {func(cancel func()) error { cancel(); return nil }, context.Canceled},
}

func TestAGroupRunsEveryFunctionInOrderAfterAFailure(t *testing.T) {
	eachFailure(t, func(t *testing.T, env settings, fail func() error, want error) {
		var log testkit.Log
		g := task.NewGroup(t.Context(), env)
		report := func(name string) func(context.Context) error {
			return func(ctx context.Context) error { log.Add(fmt.Sprint(name, ": ", ctx.Err())); return nil }
		}
		g.Go(report("before"))
		g.Go(func(context.Context) error { time.Sleep(time.Second); return fail() })
		g.Go(report("queued"))
		time.Sleep(time.Minute)
		g.Go(report("Go"))
		same(t, "TryGo after a failure", g.TryGo(report("TryGo")), true)
		testkit.Is(t, g.Wait(), want)
		log.Want(t, "before: <nil>", "queued: context canceled", "Go: context canceled", "TryGo: context canceled")
		wantBooks(t, env, 5, 0)
	})
}

func TestTheContextsEndNeitherStopsNorFailsAGroup(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		time.AfterFunc(time.Hour, testkit.Hold(t, env.Pool))
		ran := 0
		count := func(ctx context.Context) error { ran++; testkit.Is(t, ctx.Err(), context.Canceled); return nil }
		early := task.NewGroup(ctx, env)
		early.Go(count)
		cancel()
		early.Go(count)
		testkit.OK(t, early.Wait())
		late := task.NewGroup(ctx, env)
		late.Go(count)
		testkit.OK(t, late.Wait())
		same(t, "functions run", ran, 3)
	})
}

func TestWithSkipDropsWhatHasNotStartedAndCountsItAsCancelled(t *testing.T) {
	for name, upset := range groupUpsets {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				g := task.NewGroup(ctx, env, task.WithSkip())
				g.Go(func(context.Context) error { time.Sleep(time.Second); return upset.happen(cancel) })
				for range 5 {
					g.Go(forbidden(t))
				}
				time.Sleep(time.Minute)
				g.Go(forbidden(t))
				same(t, "TryGo", g.TryGo(forbidden(t)), false)
				testkit.Is(t, g.Wait(), upset.want)
				wantBooks(t, env, 1, 5)
			})
		})
	}
}

func TestWithSkipGivesTheContextsErrorOnlyIfAFunctionWasDropped(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		g := task.NewGroup(ctx, env, task.WithSkip())
		g.Go(func(context.Context) error { cancel(); time.Sleep(time.Second); return nil })
		testkit.OK(t, g.Wait())
		g.Go(forbidden(t))
		testkit.Is(t, g.Wait(), context.Canceled)
	})
}

func TestOnlyWithSkipDoesTheContextEndAWaitAtTheLimit(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		attempt := func(fn func(context.Context) error, opts ...task.Option) (waited time.Duration, err error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			g, start := task.NewGroup(ctx, env, append(opts, task.WithLimit(1))...), time.Now()
			g.Go(sleeping(time.Hour, nil))
			g.Go(fn)
			return time.Since(start).Round(time.Second), g.Wait()
		}
		waited, err := attempt(forbidden(t), task.WithSkip())
		same(t, "time in Go with WithSkip", waited, time.Second)
		testkit.Is(t, err, context.DeadlineExceeded)
		waited, err = attempt(sleeping(0, errBoom))
		same(t, "time in Go without", waited, time.Hour)
		testkit.Is(t, err, errBoom)
	})
}

func TestWithSkipAFailureEndsAWaitAtTheLimit(t *testing.T) {
	eachShape(t, 3, func(t *testing.T, env settings) {
		g, start := task.NewGroup(t.Context(), env, task.WithSkip(), task.WithLimit(2)), time.Now()
		g.Go(sleeping(time.Hour, nil))
		g.Go(sleeping(time.Second, errBoom))
		var producers sync.WaitGroup
		for range 3 {
			producers.Go(func() { g.Go(forbidden(t)) })
		}
		producers.Wait()
		same(t, "time in Go", time.Since(start).Round(time.Second), time.Second)
		testkit.Is(t, g.Wait(), errBoom)
	})
}

func TestAGroupsLimitCountsQueuedFunctionsToo(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		g, start := task.NewGroup(t.Context(), env, task.WithLimit(3)), time.Now()
		for range 3 {
			same(t, "TryGo below the limit", g.TryGo(sleeping(time.Minute, nil)), true)
		}
		same(t, "TryGo at the limit", g.TryGo(forbidden(t)), false)
		g.Go(sleeping(time.Minute, nil))
		same(t, "time in Go", time.Since(start), time.Minute)
		same(t, "TryGo at the limit again", g.TryGo(forbidden(t)), false)
		testkit.OK(t, g.Context().Err())
		testkit.OK(t, g.Wait())
		wantBooks(t, env, 4, 0)
	})
}

func TestAFailedFunctionFreesItsPlaceInTheLimit(t *testing.T) {
	eachFailure(t, func(t *testing.T, env settings, fail func() error, want error) {
		g, ran := task.NewGroup(t.Context(), env, task.WithLimit(1)), 0
		for range 5 {
			g.Go(func(context.Context) error { ran++; return fail() })
		}
		testkit.Is(t, aloof(t, g.Wait), want)
		same(t, "functions run", ran, 5)
	})
}

func TestTheLowerOfWithLimitAndTheMaximumIsReachedAndNeverPassed(t *testing.T) {
	for name, run := range optionTakers {
		for _, size := range []struct{ limit, workers int }{{1, 4}, {3, 6}, {8, 2}, {2, 1}, {1, 1}} {
			t.Run(fmt.Sprintf("%s/%d of %d", name, size.limit, size.workers), func(t *testing.T) {
				eachCaller(t, size.workers, func(t *testing.T, env settings, call func(func())) {
					var running overlap
					var visits [24]int
					call(func() {
						testkit.Is(t, run(t.Context(), env, len(visits), func(i int) error {
							visits[i]++
							running.stay(time.Second)
							return nil
						}, task.WithLimit(size.limit)), nil)
					})
					same(t, "most at once", running.most, min(size.limit, size.workers))
					same(t, "each ran once", slices.Min(visits[:]) == 1 && slices.Max(visits[:]) == 1, true)
				})
			})
		}
	}
}

func TestWithLimitOfOneRunsQuickBodiesOneAtATime(t *testing.T) {
	for name, run := range optionTakers {
		t.Run(name, func(t *testing.T) {
			const n = 2000
			var running atomic.Int32
			calls := 0 // The limit is all that guards it.
			testkit.OK(t, run(t.Context(), sized(t, 4, pool.WithMinWorkers(4)), n, func(int) error {
				defer running.Add(-1)
				if calls++; running.Add(1) > 1 {
					return errBoom
				}
				return nil
			}, task.WithLimit(1)))
			same(t, "calls", calls, n)
		})
	}
}

func TestAGroupsOwnFunctionsCanCallGoAtItsLimit(t *testing.T) {
	for _, size := range []struct{ limit, workers int }{{1, 1}, {1, 4}, {3, 1}, {3, 2}, {3, 8}} {
		t.Run(fmt.Sprintf("%d of %d", size.limit, size.workers), func(t *testing.T) {
			eachCaller(t, size.workers, func(t *testing.T, env settings, call func(func())) {
				var nodes atomic.Int32
				var running overlap
				g := task.NewGroup(t.Context(), env, task.WithLimit(size.limit))
				var visit func(depth int)
				visit = func(depth int) {
					g.Go(func(context.Context) error {
						nodes.Add(1)
						running.stay(time.Second)
						if depth > 0 {
							visit(depth - 1)
							visit(depth - 1)
						}
						return nil
					})
				}
				call(func() { visit(4); testkit.Is(t, g.Wait(), nil) })
				same(t, "nodes", nodes.Load(), 31)
				if bound := min(size.limit, size.workers); running.most > bound {
					t.Errorf("%d functions were busy at once, want at most %d", running.most, bound)
				}
			})
		})
	}
}

// roomLimits are the two ways to let a Group have only n unfinished functions.
var roomLimits = map[string]func(t *testing.T, env settings, n int) *task.Group{
	"WithLimit": func(t *testing.T, env settings, n int) *task.Group {
		return task.NewGroup(t.Context(), env, task.WithLimit(n))
	},
	"queue limit": func(t *testing.T, env settings, n int) *task.Group {
		p, err := env.Pool.Limited(n, noQueue)
		testkit.Is(t, err, nil)
		return task.NewGroup(t.Context(), settings{Pool: p})
	},
}

func TestGoAtALimitLeavesItsCallerFreeToFeedTheFunction(t *testing.T) {
	for name, newGroup := range roomLimits {
		t.Run(name, func(t *testing.T) {
			eachCaller(t, 4, func(t *testing.T, env settings, call func(func())) {
				call(func() {
					g, food := newGroup(t, env, 2), make(chan struct{})
					g.Go(sleeping(time.Minute, nil))
					g.Go(sleeping(time.Hour, nil))
					time.Sleep(time.Second) // Both are running by then.
					g.Go(func(context.Context) error {
						select {
						case <-food:
						case <-time.After(24 * time.Hour):
							t.Error("the function kept Go from returning")
						}
						return nil
					})
					close(food)
					testkit.Is(t, g.Wait(), nil)
				})
			})
		})
	}
}

func TestASlowFunctionLeavesTheRestOfTheLimitInUse(t *testing.T) {
	for name, newGroup := range roomLimits {
		t.Run(name, func(t *testing.T) {
			// The pool is just large enough, so it is full whenever two workers are between functions.
			eachCaller(t, 3, func(t *testing.T, env settings, call func(func())) {
				call(func() {
					g, start := newGroup(t, env, 2), time.Now()
					for i := range 20 {
						if i == 5 {
							g.Go(sleeping(time.Hour, nil))
						}
						g.Go(sleeping(time.Minute, nil))
					}
					// Two places ran the first five, and one ran all but the last of the rest.
					same(t, "time in Go", time.Since(start).Round(time.Minute), 17*time.Minute)
					testkit.Is(t, g.Wait(), nil)
				})
			})
		})
	}
}

func TestABadOptionIsTheCallsErrorAndNothingRuns(t *testing.T) {
	for name, run := range optionTakers {
		for text, bad := range map[string]task.Option{"WithLimit(0)": task.WithLimit(0), "WithLimit(-3)": task.WithLimit(-3), "nil": nil} {
			t.Run(name+"/"+text, func(t *testing.T) {
				env := sized(t, 2)
				for _, n := range []int{0, 3} {
					err := run(t.Context(), env, n, func(int) error { return errBoom }, task.WithSkip(), bad, task.WithLimit(1))
					testkit.Is(t, err, pool.ErrInvalid)
					if got := fmt.Sprint(err); !strings.Contains(got, name) || !strings.Contains(got, text) {
						t.Errorf("the error %q does not name the call and the option", got)
					}
				}
				wantBooks(t, env, 0, 0)
			})
		}
	}
}

func TestAGroupWithABadOptionHasFailedFromTheStart(t *testing.T) {
	g := task.NewGroup(t.Context(), sized(t, 1), task.WithLimit(0))
	testkit.Is(t, context.Cause(g.Context()), pool.ErrInvalid)
	for range 2 {
		same(t, "TryGo", g.TryGo(forbidden(t)), false)
		testkit.Is(t, g.Wait(), pool.ErrInvalid)
	}
}

func TestAGroupCanBeUsedAgainAfterWaitAndKeepsItsFirstError(t *testing.T) {
	eachCaller(t, 2, func(t *testing.T, env settings, call func(func())) {
		g := task.NewGroup(t.Context(), env, task.WithLimit(2))
		for round, step := range []struct{ result, want error }{{nil, nil}, {nil, nil}, {errBoom, errBoom}, {nil, errBoom}, {pool.ErrClosed, errBoom}} {
			var ended atomic.Int32
			call(func() {
				for range 3 {
					g.Go(func(ctx context.Context) error {
						defer ended.Add(1)
						same(t, "the context has ended", ctx.Err() != nil, round > 0)
						time.Sleep(time.Second)
						return step.result
					})
				}
				testkit.Is(t, g.Wait(), step.want)
				same(t, "functions ended", ended.Load(), 3)
			})
		}
	})
}

func TestEachFunctionOfAGroupIsOneCallbackInStatsAndAtTheQueueLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var observed atomic.Int32
		env := sized(t, 1, pool.WithQueueLimit(3), pool.WithObserver(func(pool.Observation) { observed.Add(1) }))
		g := task.NewGroup(t.Context(), env)
		g.Go(sleeping(time.Minute, errBoom))
		synctest.Wait()
		for i := range int64(3) {
			same(t, "TryGo with room", g.TryGo(sleeping(0, nil)), true)
			same(t, "queued", env.Pool.Stats().QueuedNormal, i+1)
		}
		same(t, "running", env.Pool.Stats().Running, 1)
		same(t, "submitted", env.Pool.Stats().Submitted, 4)
		testkit.Is(t, env.Pool.Submit(func() {}), pool.ErrQueueFull)
		same(t, "TryGo without room", g.TryGo(forbidden(t)), false)
		testkit.Is(t, g.Wait(), errBoom)
		wantBooks(t, env, 4, 0)
		same(t, "observed", observed.Load(), 4)
	})
}

func TestACleanupGroupAwaitsAGroupsFunctionsOrDropsThoseThatAreQueued(t *testing.T) {
	for _, cancelPending := range []bool{false, true} {
		t.Run(fmt.Sprint("cancelPending ", cancelPending), func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				var log testkit.Log
				var cancels atomic.Int32
				env.CleanupGroup, env.OnCancel = new(environ.CleanupGroup), func() { cancels.Add(1) }
				g := task.NewGroup(t.Context(), env)
				for range 3 {
					g.Go(func(ctx context.Context) error { time.Sleep(time.Second); log.Add(fmt.Sprint(ctx.Err())); return nil })
				}
				synctest.Wait()
				testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), cancelPending))
				if cancelPending {
					log.Want(t, "context canceled")
					same(t, "calls of OnCancel", cancels.Load(), 2)
					testkit.Is(t, g.Wait(), pool.ErrCanceled)
					wantBooks(t, env, 1, 2)
					return
				}
				log.Want(t, "<nil>", "<nil>", "<nil>")
				same(t, "calls of OnCancel", cancels.Load(), 0)
				testkit.OK(t, g.Wait())
				wantBooks(t, env, 3, 0)
			})
		})
	}
}

func TestDroppedFunctionsFreeTheirPlacesInTheLimit(t *testing.T) {
	for name, drop := range map[string]func(settings) error{
		"CancelPending": func(env settings) error { return errOf(env.Pool.CancelPending()) },
		"CloseMembers":  func(env settings) error { return env.CleanupGroup.CloseMembers(context.Background(), true) },
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				env.CleanupGroup = new(environ.CleanupGroup)
				time.AfterFunc(time.Hour, testkit.Hold(t, env.Pool))
				time.AfterFunc(time.Minute, func() { testkit.Is(t, drop(env), nil) })
				g, start := task.NewGroup(t.Context(), env, task.WithLimit(2)), time.Now()
				g.Go(forbidden(t))
				g.Go(forbidden(t))
				g.Go(sleeping(0, nil))
				same(t, "time in Go", time.Since(start).Round(time.Second), time.Minute)
				testkit.Is(t, g.Wait(), pool.ErrCanceled)
			})
		})
	}
}
