package pool_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// A placeWait waits for room or for a turn in p, and has fn run there.
type placeWait func(ctx context.Context, p *pool.Pool, level priority.Level, fn func()) error

// eachPlaceWait runs the test in a bubble for each such wait, on a limited pool of one whose parent has that many workers.
func eachPlaceWait(t *testing.T, workers int, test func(t *testing.T, parent, one *pool.Pool, wait placeWait)) {
	bubble(t, "Call", func(t *testing.T) {
		parent := plain(t, workers)
		test(t, parent, limit(t, parent, 1), func(ctx context.Context, p *pool.Pool, level priority.Level, fn func()) error {
			return p.CallPriority(ctx, level, func() error {
				fn()
				return nil
			})
		})
	})
	bubble(t, "SubmitContext", func(t *testing.T) {
		parent := plain(t, workers)
		test(t, parent, limit(t, parent, 1, pool.WithQueueLimit(0)), func(ctx context.Context, p *pool.Pool, level priority.Level, fn func()) error {
			return p.SubmitContext(ctx, level, fn)
		})
	})
}

// blockedOn is blocked for a call that one of p's callbacks makes, or with a nil p a goroutine.
func blockedOn(t *testing.T, p *pool.Pool, call func() error) <-chan error {
	t.Helper()
	if p == nil {
		return blocked(t, call)
	}
	result := make(chan error, 1)
	submit(t, p, 1, func() { result <- call() })
	stillBlocked(t, result)
	return result
}

// There is no case with goroutines beside a full parent: a worker's Call may pass theirs, which then lack only a worker.
func TestWaitersAtALimitedPoolAreServedByPriorityAndThenInOrderWhereverTheyAre(t *testing.T) {
	arrivals := []priority.Level{
		priority.Low, priority.Normal, priority.Low, priority.High, priority.Normal, priority.Low, priority.High, priority.High, priority.Normal,
	}
	for name, c := range map[string]struct {
		workers  int
		onParent func(i int) bool
	}{
		"goroutines":   {4, func(int) bool { return false }},
		"roomy parent": {32, func(int) bool { return true }},
		"full parent":  {len(arrivals) + 1, func(int) bool { return true }},
		"mixed":        {32, func(i int) bool { return i%2 == 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			eachPlaceWait(t, c.workers, func(t *testing.T, parent, one *pool.Pool, wait placeWait) {
				var log testkit.Log
				release := testkit.Hold(t, one)
				var results []<-chan error
				for i, level := range arrivals {
					var from *pool.Pool
					if c.onParent(i) {
						from = parent
					}
					results = append(results, blockedOn(t, from, func() error {
						return wait(t.Context(), one, level, func() {
							log.Add(fmt.Sprint(i))
							time.Sleep(time.Second)
						})
					}))
				}
				release()
				for _, result := range results {
					testkit.OK(t, <-result)
				}
				drain(t, parent)
				log.Want(t, "3", "6", "7", "1", "4", "8", "0", "2", "5")
			})
		})
	}
}

// The place follows the cancellation so closely that the waiter has seldom woken in between.
func TestAWaiterWhoseContextEndedFirstLeavesItsPlaceToTheNext(t *testing.T) {
	for _, onParent := range []bool{false, true} {
		t.Run(fmt.Sprint("onParent=", onParent), func(t *testing.T) {
			eachPlaceWait(t, 3, func(t *testing.T, parent, one *pool.Pool, wait placeWait) {
				var from *pool.Pool
				if onParent {
					from = parent
				}
				for range 30 {
					var log testkit.Log
					ctx, cancel := context.WithCancel(t.Context())
					finish := make(chan struct{})
					submit(t, one, 1, func() {
						<-finish
						cancel()
					})
					synctest.Wait()
					late := blockedOn(t, from, func() error { return wait(ctx, one, priority.High, log.Func("late")) })
					next := blockedOn(t, from, func() error { return wait(t.Context(), one, priority.Low, log.Func("next")) })
					close(finish)
					testkit.Is(t, <-late, context.Canceled)
					testkit.OK(t, <-next)
					drain(t, parent)
					log.Want(t, "next")
				}
			})
		})
	}
}

// sleepCounter is a context that counts how often a wait goes to sleep on it.
type sleepCounter struct {
	context.Context
	sleeps atomic.Int32
}

func (c *sleepCounter) Done() <-chan struct{} {
	c.sleeps.Add(1)
	return c.Context.Done()
}

func TestAFreedPlaceDoesNotWakeTheWaitersFurtherBack(t *testing.T) {
	const ahead = 100
	eachPlaceWait(t, ahead+2, func(t *testing.T, parent, one *pool.Pool, wait placeWait) {
		release := testkit.Hold(t, one)
		for range ahead {
			blockedOn(t, parent, func() error { return wait(t.Context(), one, priority.Normal, func() { time.Sleep(time.Second) }) })
		}
		ctx := &sleepCounter{Context: t.Context()}
		last := blockedOn(t, parent, func() error { return wait(ctx, one, priority.Normal, nop) })
		release()
		testkit.OK(t, <-last)
		if n := ctx.sleeps.Load(); n > ahead/5 {
			t.Errorf("the last waiter went to sleep %d times while %d others were served", n, ahead)
		}
	})
}

func TestACallOnALimitedPoolOfOneLendsToWhatIsQueuedBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		parent := plain(t, 2)
		one := limit(t, parent, 1)
		testkit.Hold(t, parent)
		testkit.OK(t, inside(t, parent, func() error {
			testkit.Is(t, one.Submit(log.Func("first")), nil)
			testkit.Is(t, one.Submit(func() {
				log.Add("second")
				runtime.Goexit()
			}), nil)
			testkit.Is(t, one.SubmitPriority(priority.Low, log.Func("less urgent")), nil)
			return one.Call(t.Context(), func() error {
				log.Add("call")
				return nil
			})
		}))
		drain(t, one)
		log.Want(t, "first", "second", "call", "less urgent")
	})
}

func TestACallbackThatWaitsForALimitedPoolsRoomLendsToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		parent := plain(t, 2)
		stage := limit(t, parent, 1, pool.WithQueueLimit(1))
		testkit.Hold(t, parent)
		var want []string
		testkit.OK(t, inside(t, parent, func() error {
			for i := range 8 {
				want = append(want, fmt.Sprint(i))
				testkit.Is(t, stage.SubmitContext(t.Context(), priority.Normal, log.Func(want[i])), nil)
			}
			return nil
		}))
		drain(t, stage)
		log.Want(t, want...)
	})
}
