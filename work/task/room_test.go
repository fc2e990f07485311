package task_test

import (
	"context"
	"errors"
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

var noQueue = pool.WithQueueLimit(0)

// eachTight runs the test in a bubble, on each kind of pool that has room for n callbacks.
func eachTight(t *testing.T, n int, test func(*testing.T, settings)) {
	t.Helper()
	for name, build := range map[string]func(*testing.T) settings{
		"plain": func(t *testing.T) settings { return sized(t, n, noQueue) },
		"limited": func(t *testing.T) settings {
			p, err := sized(t, n).Pool.Limited(n, noQueue)
			testkit.OK(t, err)
			return settings{Pool: p}
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, build(t)) }) })
	}
}

func sleeping(d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return err }
}

func TestRoomIsFreeBeforeAWaiterWakes(t *testing.T) {
	eachTight(t, 1, func(t *testing.T, env settings) {
		for range 1000 {
			wantValue(t, task.Run(env, one), 1)
		}
	})
}

func TestGoWaitsForRoomAndTryGoDoesNot(t *testing.T) {
	eachTight(t, 2, func(t *testing.T, env settings) {
		g, start := task.NewGroup(t.Context(), env), time.Now()
		same(t, "TryGo with room", g.TryGo(sleeping(time.Second, nil)), true)
		for range 5 {
			g.Go(sleeping(time.Second, nil))
		}
		same(t, "time spent in Go", time.Since(start), 2*time.Second)
		same(t, "TryGo without", g.TryGo(sleeping(0, errBoom)), false)
		testkit.OK(t, g.Wait())
		wantBooks(t, env, 6, 0)
	})
}

func TestAFailureEndsAWaitForRoomAndTheProducersContext(t *testing.T) {
	eachTight(t, 2, func(t *testing.T, env settings) {
		testkit.Hold(t, env.Pool)
		g := task.NewGroup(t.Context(), env, task.WithSkip())
		for g.Go(sleeping(time.Second, errBoom)); g.Context().Err() == nil; {
			g.Go(func(context.Context) error { t.Error("it ran"); return nil })
		}
		same(t, "TryGo after a failure", g.TryGo(sleeping(0, nil)), false)
		testkit.Is(t, g.Wait(), errBoom)
	})
}

func TestNestedGroupsAndLoopsFinishWithNoQueueAtAll(t *testing.T) {
	for _, workers := range []int{1, 3} {
		eachTight(t, workers, func(t *testing.T, env settings) {
			var leaves atomic.Int32
			var grow func(depth int) error
			grow = func(depth int) error {
				if depth == 0 {
					return task.For(t.Context(), env, 2, func(int) error { leaves.Add(1); return nil })
				}
				g := task.NewGroup(t.Context(), env)
				for range 3 {
					g.Go(func(context.Context) error {
						g.Go(func(context.Context) error { return grow(depth - 1) })
						return nil
					})
				}
				return g.Wait()
			}
			testkit.OK(t, grow(4))
			same(t, "leaves", leaves.Load(), 2*81)
			same(t, "room left", task.NewGroup(t.Context(), env).TryGo(sleeping(0, nil)), true)
		})
	}
}

func TestRunContextWaitsForRoomAndIsCancelledUntilItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := sized(t, 1, pool.WithQueueLimit(1))
		release := testkit.Hold(t, env.Pool)
		within := func(d time.Duration) context.Context {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			t.Cleanup(cancel)
			return ctx
		}
		queued := task.RunContext(within(2*time.Second), env, never(t))
		roomless := task.RunContext(within(time.Second), env, never(t))
		time.AfterFunc(3*time.Second, release)
		started := task.RunContext(within(time.Minute), env, doing(func() { time.Sleep(time.Hour) }))
		for _, f := range []*future{queued, roomless, task.RunContext(within(0), env, never(t))} {
			wantError(t, f, context.DeadlineExceeded)
			wantError(t, f, pool.ErrCanceled)
		}
		wantValue(t, started, 1)
		wantBooks(t, env, 2, 1)
	})
}

func TestNoQueueLimitRefusesAContinuationButItTakesRoom(t *testing.T) {
	eachTight(t, 1, func(t *testing.T, env settings) {
		done := task.Run(env, one)
		wantValue(t, done, 1)
		release := testkit.Hold(t, env.Pool)
		next := task.Then(done, env, func(*work.Instance, int, error) (int, error) { return 0, env.Pool.Submit(func() {}) })
		release()
		wantError(t, next, pool.ErrQueueFull)
		wantBooks(t, env, 3, 0)
	})
}

func TestACloseAwaitsTheContinuationsOfItsOwnWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, elsewhere := sized(t, 2), sized(t, 1)
		env := limited(t, root, 1)
		after := func(d time.Duration, env settings) *future { return task.Run(env, doing(func() { time.Sleep(d) })) }
		chain := func(f *future) *future { return task.Then(task.Then(f, env, increment), env, increment) }
		own, early, late := chain(after(time.Minute, root)), chain(after(time.Second, elsewhere)), chain(after(time.Hour, elsewhere))
		start := time.Now()
		testkit.OK(t, env.Pool.Close())
		same(t, "time to close", time.Since(start), time.Minute)
		wantValue(t, own, 3)
		wantValue(t, early, 3)
		wantError(t, late, pool.ErrClosed)
	})
}

func TestClosingAPoolThatAwaitsTheCallersContinuationIsADeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := sized(t, 4)
		env := limited(t, root, 1)
		closer := task.Run(root, func(*work.Instance) (int, error) { time.Sleep(time.Second); return 0, env.Pool.Close() })
		wantError(t, task.Then(closer, env, increment), pool.ErrDeadlock)
	})
}

func TestAGroupsFunctionsHearOfAForcedShutdown(t *testing.T) {
	for name, force := range map[string]func(context.Context, settings) error{
		"Shutdown":     func(ctx context.Context, env settings) error { return env.Pool.Shutdown(ctx) },
		"Terminate":    func(ctx context.Context, env settings) error { return env.Pool.Terminate(ctx) },
		"CloseMembers": func(ctx context.Context, env settings) error { return env.CleanupGroup.CloseMembers(ctx, true) },
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				env.CleanupGroup = new(environ.CleanupGroup)
				g := task.NewGroup(t.Context(), env)
				g.Go(func(ctx context.Context) error { <-ctx.Done(); return errBoom })
				synctest.Wait()
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_ = force(ctx, env) // Shutdown gives up
				testkit.Is(t, g.Wait(), errBoom)
			})
		})
	}
}

func TestAnEchoOfTheContextsEndNeverHidesItsCause(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		for _, run := range []func(context.Context, func(int) error) error{
			func(ctx context.Context, body func(int) error) error { return task.For(ctx, env, 2, body) },
			func(ctx context.Context, body func(int) error) error {
				g := task.NewGroup(ctx, env)
				g.Go(func(context.Context) error { return body(0) })
				g.Go(func(context.Context) error { return body(1) })
				return g.Wait()
			},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			testkit.Is(t, run(slowToTell{ctx}, func(i int) error {
				if i == 0 {
					<-ctx.Done()
					return errors.Join(errors.New("reading"), ctx.Err())
				}
				time.Sleep(time.Second)
				cancel()
				time.Sleep(time.Second)
				return errBoom
			}), errBoom)
		}
	})
}

// slowToTell is a context whose children hear of its end an hour after those who watch it.
type slowToTell struct{ context.Context }

func (slowToTell) Value(any) any { return nil }

func (c slowToTell) AfterFunc(fn func()) (stop func() bool) {
	return context.AfterFunc(c.Context, func() { time.AfterFunc(time.Hour, fn) })
}

func TestTerminateStopsALoopThatIsRunning(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		bodies := 0
		testkit.Is(t, task.For(t.Context(), env, 1000, func(int) error { bodies++; return env.Pool.Terminate(t.Context()) }), pool.ErrCanceled)
		same(t, "bodies", bodies, 1)
	})
}

func TestAFunctionThatGoRunsItselfFindsTheRoomThatIsFree(t *testing.T) {
	eachTight(t, 2, func(t *testing.T, env settings) {
		release := testkit.Hold(t, env.Pool)
		inside(t, env, func(*work.Instance) {
			g := task.NewGroup(t.Context(), env)
			g.Go(func(ctx context.Context) error {
				release()
				return errOf(task.RunContext(ctx, env, one).Wait(ctx))
			})
			testkit.Is(t, g.Wait(), nil)
		})
	})
}

func TestACloseAwaitsAContinuationOnceItsChainHasLeftOtherWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := sized(t, 2)
		env := limited(t, root, 1)
		slowly := func(_ *work.Instance, n int, _ error) (int, error) { time.Sleep(time.Hour); return n + 1, nil }
		last := task.Then(task.Then(task.Run(sized(t, 1), doing(func() { time.Sleep(time.Second) })), root, slowly), env, increment)
		task.Run(env, doing(func() { time.Sleep(time.Minute) }))
		testkit.OK(t, env.Pool.Close())
		wantValue(t, last, 3)
	})
}

func TestAnEchoOfTheContextsCauseHidesNothing(t *testing.T) {
	eachShape(t, 2, func(t *testing.T, env settings) {
		ctx, cancel := context.WithCancelCause(t.Context())
		cause, g := errors.New("the cause"), task.NewGroup(ctx, env, task.WithSkip())
		g.Go(func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) })
		g.Go(sleeping(time.Second, errBoom))
		synctest.Wait()
		cancel(cause)
		for _, want := range []error{errBoom, cause, context.Canceled} {
			testkit.Is(t, g.Wait(), want)
		}
	})
}
