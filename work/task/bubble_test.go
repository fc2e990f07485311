package task_test

import (
	"context"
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

// A bubble fails if it ends with a goroutine left in it, so these tests also show that no worker stays behind.

func TestWithNoPoolFunctionsRunOnTheBubblesClockAndNotOnTheDefaultPool(t *testing.T) {
	testkit.Hold(t, pool.Default())
	for name, run := range contextTakers {
		t.Run(name, func(t *testing.T) {
			before := pool.Default().Stats().Submitted
			for range 3 {
				synctest.Test(t, func(t *testing.T) {
					var ran atomic.Int32
					start := time.Now()
					testkit.OK(t, run(t.Context(), settings{}, 5, func(int) error {
						if elapsed := time.Since(start); elapsed > time.Hour {
							t.Errorf("a function ran %v after the bubble began", elapsed)
						}
						time.Sleep(time.Second)
						ran.Add(1)
						return nil
					}))
					same(t, "functions run", ran.Load(), 5)
				})
			}
			same(t, "submitted to the default pool", pool.Default().Stats().Submitted, before)
		})
	}
}

func TestWithNoPoolBlockedFunctionsOverlapAndNestInABubble(t *testing.T) {
	for name, run := range optionTakers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var running overlap
				testkit.OK(t, run(t.Context(), settings{}, 4, func(int) error {
					return run(t.Context(), settings{}, 10, func(int) error { running.stay(time.Hour); return nil }, task.WithLimit(5))
				}))
				same(t, "most at once", running.most, 20)
			})
		})
	}
}

func TestWithNoPoolFuturesSpawnAndContinueInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := task.Run(settings{}, func(in *work.Instance) (int, error) {
			return task.Spawn(in, doing(func() { time.Sleep(time.Hour) })).Join(in)
		})
		wantValue(t, task.Then(parent, settings{}, increment), 2)
	})
}

func TestWithNoPoolACleanupGroupCancelsAGroupInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := settings{CleanupGroup: new(environ.CleanupGroup)}
		g := task.NewGroup(t.Context(), env)
		g.Go(func(ctx context.Context) error { <-ctx.Done(); return errBoom })
		synctest.Wait()
		testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
		testkit.Is(t, g.Wait(), errBoom)
	})
}

func TestWithNoPoolOutsideABubbleTheDefaultPoolIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { wantValue(t, task.Run(settings{}, one), 1) })
	before := pool.Default().Stats().Submitted
	testkit.OK(t, plainGroupLoop(t.Context(), settings{}, 3, func(int) error { return nil }))
	testkit.OK(t, pool.Default().Wait(t.Context()))
	same(t, "submitted to the default pool", pool.Default().Stats().Submitted-before, 3)
}
