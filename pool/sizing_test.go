package pool_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// These run on the real scheduler, so their bounds are far from both the right figure and the wrong one. The
// policy's own tests, on a model of the scheduler, are exact.

func needsRealScheduling(t *testing.T) {
	if xsync.Checked {
		t.Skip("this build yields on purpose")
	}
}

func computeFor(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; { //nolint:revive // spinning is the point
	}
}

// busyGoroutines keeps the processors busy until the test ends.
func busyGoroutines(t *testing.T) {
	var all sync.WaitGroup
	for range 2 * runtime.GOMAXPROCS(0) {
		all.Go(func() {
			for t.Context().Err() == nil {
				computeFor(time.Millisecond)
			}
		})
	}
	t.Cleanup(all.Wait)
}

func TestComputingCallbacksDoNotGrowThePool(t *testing.T) {
	needsRealScheduling(t)
	root, procs := testkit.Pool(t), runtime.GOMAXPROCS(0)
	var running gauge
	for _, p := range []*pool.Pool{root, limit(t, root, 500)} {
		submit(t, p, 300*min(procs, runtime.NumCPU()), func() {
			running.around(t, int32(2*procs+16), func() { computeFor(time.Millisecond) })
		})
	}
	drain(t, root)
}

// laterCrowd runs n callbacks, and returns the median of how many were under way as each of the last third began.
func laterCrowd(t *testing.T, p *pool.Pool, n int, body func()) int {
	var running, begun atomic.Int32
	crowds := make([]int, n)
	submit(t, p, n, func() {
		crowds[begun.Add(1)-1] = int(running.Add(1))
		defer running.Add(-1)
		body()
	})
	drain(t, p)
	return slices.Sorted(slices.Values(crowds[n*2/3:]))[n/6]
}

// wantCrowdOfAtMost gives a measurement a few tries, since other processes can disturb it. A pool that lacks the rule
// fails every one.
func wantCrowdOfAtMost(t *testing.T, want int, measure func() int) {
	t.Helper()
	var got []int
	for range 5 {
		if got = append(got, measure()); slices.Min(got) <= want {
			return
		}
	}
	t.Errorf("%v callbacks ran at once, want at most %d", got, want)
}

func useTwoProcessors(t *testing.T) {
	needsRealScheduling(t)
	before := runtime.GOMAXPROCS(2)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestAFirstBurstThatSleepsBrieflyAndThenComputesStaysSmall(t *testing.T) {
	useTwoProcessors(t)
	wantCrowdOfAtMost(t, 50, func() int {
		return laterCrowd(t, testkit.Pool(t), 120, func() { time.Sleep(time.Millisecond); computeFor(5 * time.Millisecond) })
	})
}

func TestASecondBurstIsPacedByWhatTheFirstCost(t *testing.T) {
	useTwoProcessors(t)
	wantCrowdOfAtMost(t, 50, func() int {
		p, body := testkit.Pool(t), func() { time.Sleep(25 * time.Millisecond); computeFor(5 * time.Millisecond) }
		laterCrowd(t, p, 120, body)
		return laterCrowd(t, p, 120, body)
	})
}

func TestAPoolBelowItsTargetFollowsGOMAXPROCSDown(t *testing.T) {
	useTwoProcessors(t)
	wantCrowdOfAtMost(t, 8, func() int {
		runtime.GOMAXPROCS(32)
		p := plain(t, 24)
		runtime.GOMAXPROCS(2)
		return laterCrowd(t, p, 1500, func() { computeFor(time.Millisecond) })
	})
}

func TestABarrierIsMetBesideBusyGoroutines(t *testing.T) {
	needsRealScheduling(t)
	busyGoroutines(t)
	for _, k := range allKinds {
		meet(t, k.open(t, 100), 100, nop)
	}
}

// callLow makes n calls of low priority at once.
func callLow(t *testing.T, p *pool.Pool, n int, fn func()) {
	var callers sync.WaitGroup
	for range n {
		callers.Go(func() {
			testkit.Is(t, p.CallPriority(t.Context(), priority.Low, func() error { fn(); return nil }), nil)
		})
	}
	callers.Wait()
}

// Each call outlasts a time slice, so without pacing the runtime would get them all going.
func TestLowCallsThatComputeStayNearGOMAXPROCS(t *testing.T) {
	needsRealScheduling(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	root := testkit.Pool(t)
	for _, p := range []*pool.Pool{root, limit(t, root, 500)} {
		var running gauge
		callLow(t, p, 60, func() {
			running.around(t, 20, func() {
				for range 25 {
					computeFor(time.Millisecond)
				}
			})
		})
	}
}

func TestLowCallsAllReachABarrier(t *testing.T) {
	const n = 100
	for _, k := range allKinds {
		p := k.open(t, n)
		for range 2 {
			var barrier sync.WaitGroup
			barrier.Add(n)
			callLow(t, p, n, func() { barrier.Done(); barrier.Wait() })
		}
	}
}

// The waiters' bodies block where the pool cannot see it.
func TestLoopsOfManyWaitersAllReachABarrier(t *testing.T) {
	const waiters, bodies = 20, 5
	env := environ.CallbackEnviron{Pool: plain(t, waiters*bodies)}
	var barrier, all sync.WaitGroup
	barrier.Add(waiters * bodies)
	for range waiters {
		all.Go(func() {
			testkit.Is(t, task.For(t.Context(), env, bodies, func(int) error { barrier.Done(); barrier.Wait(); return nil }), nil)
		})
	}
	all.Wait()
}

// Spinning needs real time. A goroutine that is running or runnable shows as such in a dump, and a spinner is never anything else.
func TestNobodySpinsOnceTheStepsHaveEnded(t *testing.T) {
	p := testkit.Pool(t)
	env := environ.CallbackEnviron{Pool: p}
	for range 2000 {
		testkit.OK(t, task.For(t.Context(), env, 8, func(int) error { computeFor(5 * time.Microsecond); return nil }))
	}
	dump := make([]byte, 1<<20)
	testkit.Eventually(t, "every worker sleeps", func() bool {
		stacks := strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n")
		return !slices.ContainsFunc(stacks[1:], func(stack string) bool {
			return strings.Contains(stack, "/internal/sched.") && !strings.Contains(stack, "[chan receive")
		})
	})
}

// If each had to be suspected in turn, this would take a quarter of an hour.
func TestCallbacksThatMayRunLongHoldNoneBack(t *testing.T) {
	const n = 100
	p := testkit.Pool(t)
	var arrived atomic.Int32
	for range n {
		testkit.OK(t, work.Submit(func(in *work.Instance) {
			in.MayRunLong()
			testkit.Is(t, task.For(context.Background(), environ.CallbackEnviron{Pool: p}, 1, func(int) error { return nil }), nil) // undoes nothing
			for arrived.Add(1); arrived.Load() < n && t.Context().Err() == nil; {
				runtime.Gosched()
			}
		}, environ.CallbackEnviron{Pool: p}))
	}
	testkit.Eventually(t, "all have started", func() bool { return arrived.Load() == n })
}

func TestPinnedWorkersStartTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowInit := pool.WithThreadInit(func() error { time.Sleep(time.Second); return nil })
		start := time.Now()
		plain(t, 64, slowInit, pool.WithMinWorkers(64))
		equal(t, "time to start a minimum", time.Since(start), time.Second)

		p, start := plain(t, 64, slowInit), time.Now()
		if meet(t, p, 64, nop); time.Since(start) > 10*time.Second {
			t.Errorf("64 workers took %v to start on demand, and each init takes a second", time.Since(start))
		}
	})
}

// With one processor, a goroutine that is runnable gets to run only if the caller yields or is pre-empted.
func TestNoSubmissionYieldsTheProcessor(t *testing.T) {
	needsRealScheduling(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	// Each stretch of submissions must get through once without losing it, whichever ring it fills.
	kept := make([]bool, 50)
	testkit.Eventually(t, "every stretch has kept the processor", func() bool {
		p := plain(t, 1)
		testkit.Hold(t, p)
		w, err := work.New(func(*work.Instance, *work.Work) {}, environ.CallbackEnviron{Pool: p})
		testkit.OK(t, err)
		for i := range kept {
			var ran atomic.Bool
			runtime.Gosched()
			go ran.Store(true)
			for range 256 {
				testkit.OK(t, errors.Join(p.Submit(nop), w.Submit()))
			}
			kept[i] = kept[i] || !ran.Load()
		}
		return !slices.Contains(kept, false)
	})
}
