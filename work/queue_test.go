package work_test

import (
	"context"
	"fmt"
	"runtime"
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
)

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

func TestValuesStartInOrderOnAPoolOfOne(t *testing.T) {
	var got []int
	env := onPool(t, 1)
	q := testkit.Must(work.NewQueue(func(in *work.Instance, v int) {
		if got = append(got, v); v%777 == 0 {
			in.OnReturn(func() {}) // which ends the worker's run of values
		}
	}, env))
	all := upTo(20_000)
	for chunk := range slices.Chunk(all, 100) {
		testkit.OK(t, q.Submit(chunk[0]))
		testkit.OK(t, q.SubmitAll(chunk[1:]))
	}
	testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
	equal(t, "in order", slices.Equal(got, all), true)
	wantCounts(t, env.Pool, 20_000, 0)
}

func TestNoValueWaitsBehindABlockedOneAmongQuickOnes(t *testing.T) {
	for _, endless := range []bool{false, true} {
		var barrier sync.WaitGroup
		var met atomic.Bool
		var q *work.Queue[int]
		barrier.Add(4)
		q = testkit.Must(work.NewQueue(func(_ *work.Instance, v int) {
			if v >= 5000 && v < 5004 {
				barrier.Done()
				barrier.Wait()
				met.Store(true)
			} else if endless && !met.Load() {
				testkit.Is(t, q.Submit(0), nil)
			}
		}, onPool(t, 5)))
		testkit.OK(t, q.SubmitAll(upTo(10_000)))
		testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
		equal(t, "met", met.Load(), true)
	}
}

func TestValuesThatAWorkerHasClaimedArePendingInEveryRespect(t *testing.T) {
	const all, blocker = 2000, 1000
	for name, happen := range map[string]func(*testing.T, settings, *work.Queue[int], *atomic.Int32) (canceled uint64){
		"TakePending": func(t *testing.T, _ settings, q *work.Queue[int], _ *atomic.Int32) uint64 {
			equal(t, "handed back in order", slices.Equal(q.TakePending(), upTo(all)[blocker+1:]), true)
			return all - blocker - 1
		},
		"CancelPending": func(t *testing.T, env settings, _ *work.Queue[int], _ *atomic.Int32) uint64 {
			equal(t, "discarded", testkit.Must(env.Pool.CancelPending()), all-blocker-1)
			return all - blocker - 1
		},
		"a higher priority": func(t *testing.T, env settings, _ *work.Queue[int], ran *atomic.Int32) uint64 {
			urgent := testkit.Must(work.New(func(*work.Instance, *work.Work) { equal(t, "values before it", ran.Load(), blocker+1) },
				settings{Pool: env.Pool, Priority: priority.High}))
			testkit.OK(t, urgent.Submit())
			return 0
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			var ran atomic.Int32
			env := onPool(t, 1)
			q := testkit.Must(work.NewQueue(func(_ *work.Instance, v int) {
				if ran.Add(1); v == blocker {
					time.Sleep(time.Second)
				}
			}, env))
			testkit.OK(t, q.SubmitAll(upTo(all)))
			synctest.Wait()
			equal(t, "Len", q.Len(), all-blocker-1)
			equal(t, "queued", env.Pool.Stats().QueuedNormal, all-blocker-1)
			canceled := happen(t, env, q, &ran)
			testkit.OK(t, env.Pool.Wait(t.Context()))
			equal(t, "values run", uint64(ran.Load()), all-canceled)
			equal(t, "cancelled", env.Pool.Stats().Canceled, canceled)
			equal(t, "queued at rest", env.Pool.Stats().QueuedNormal, 0)
		})
	}
}

func TestEachValueRunsOrIsHandedBackExactlyOnce(t *testing.T) {
	const producers, each = 4, 20_000
	seen := make([]atomic.Int32, producers*each)
	env := onPool(t, 4)
	q := testkit.Must(work.NewQueue(func(_ *work.Instance, v int) { seen[v].Add(1) }, env, work.WithCapacity(3000)))
	var taken atomic.Uint64
	var all sync.WaitGroup
	for p := range producers {
		all.Go(func() {
			for i := range each {
				testkit.Is(t, q.SubmitContext(t.Context(), p*each+i), nil)
				if i%5000 == 4000 {
					for _, v := range q.TakePending() {
						seen[v].Add(1)
						taken.Add(1)
					}
				}
			}
		})
	}
	all.Wait()
	wantCounts(t, env.Pool, producers*each-taken.Load(), taken.Load())
	for v := range seen {
		equal(t, "times seen", seen[v].Load(), 1)
	}
}

func TestCapacityCountsUnfinishedValuesAllOrNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q := testkit.Must(work.NewQueue(func(_ *work.Instance, v int) { slowly(&log, fmt.Sprint(v))() }, env, work.WithCapacity(3)))
		wantInvalid(t, q.SubmitAll(upTo(4)), "SubmitAll", "4", "3")
		testkit.OK(t, q.SubmitAll(upTo(2)))
		synctest.Wait()
		testkit.Is(t, q.SubmitAll([]int{8, 9}), pool.ErrQueueFull)
		testkit.OK(t, q.Submit(2))
		testkit.Is(t, q.Submit(9), pool.ErrQueueFull)
		first := begin(func() error { return q.SubmitContext(t.Context(), 3) })
		second := begin(func() error { return q.SubmitContext(t.Context(), 9) })
		testkit.OK(t, <-first)
		testkit.OK(t, q.Close())
		testkit.Is(t, <-second, pool.ErrClosed)
		wantCounts(t, env.Pool, 4, 0)
		equal(t, "rejected", env.Pool.Stats().Rejected, 2)
		log.Want(t, "0", "1", "2", "3")
	})
}

func TestOneSubmitterIsRefusedOnlyWhenEveryUnfinishedValueWaitsForRoom(t *testing.T) {
	for _, capacity := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			var refused atomic.Int32
			var q *work.Queue[int]
			q = testkit.Must(work.NewQueue(func(_ *work.Instance, v int) {
				if v < 0 {
					return
				}
				time.Sleep(time.Duration(v+1) * time.Second)
				if err := q.SubmitContext(context.Background(), -1); err != nil {
					testkit.Is(t, err, pool.ErrDeadlock)
					equal(t, "the one refused", v, capacity-1)
					refused.Add(1)
				}
			}, onPool(t, 10), work.WithCapacity(capacity)))
			testkit.OK(t, q.SubmitAll(upTo(capacity)))
			testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
			equal(t, "refused", refused.Load(), 1)
		})
	}
}

func TestBadQueueOptionsAreInvalid(t *testing.T) {
	cb := func(*work.Instance, int) {}
	wantInvalid(t, errOf(work.NewQueue(cb, settings{}, work.WithCapacity(0))), "NewQueue", "WithCapacity(0)")
	wantInvalid(t, errOf(work.NewQueue(cb, settings{}, work.WithKeyCapacity(1))), "WithKeyCapacity(1)")
	wantInvalid(t, errOf(work.NewQueue(cb, settings{}, nil)), "nil")
	wantInvalid(t, errOf(work.NewKeyedQueue(func(*work.Instance, int, int) {}, settings{}, work.WithKeyCapacity(-1))), "-1")
}

func TestAQueueAllocatesNothingForEachValueAndKeepsNone(t *testing.T) {
	env := onPool(t, 1)
	q := testkit.Must(work.NewQueue(func(*work.Instance, func()) {}, env))
	release := testkit.Hold(t, env.Pool)
	fn, wantCollected := testkit.Tracked(t)
	testkit.KeepsNoMemory(t, func() {
		equal(t, "allocations", testing.AllocsPerRun(500_000, func() { _ = q.Submit(fn) }), 0)
		release()
		testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
	})
	fn = nil
	wantCollected()
	runtime.KeepAlive(q)
}

func TestCancelledValuesAreCollectedBesideOneThatIsRunning(t *testing.T) {
	env, started, over := onPool(t, 1), make(chan struct{}), make(chan struct{})
	defer close(over)
	q := testkit.Must(work.NewQueue(func(*work.Instance, func()) { close(started); <-over }, env))
	fn, wantCollected := testkit.Tracked(t)
	testkit.OK(t, q.SubmitAll([]func(){nil, fn}))
	<-started
	equal(t, "discarded", testkit.Must(env.Pool.CancelPending()), 1)
	wantCollected()
}
