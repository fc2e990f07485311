package work_test

import (
	"math"
	"strconv"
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

func workCalling(fn func(), env settings) *work.Work {
	return testkit.Must(work.New(func(*work.Instance, *work.Work) { fn() }, env))
}

func TestSubmitNQueuesExactlyN(t *testing.T) {
	var runs atomic.Int32
	env := onPool(t, 4)
	w := workCalling(func() { runs.Add(1) }, env)
	wantInvalid(t, w.SubmitN(-7), "SubmitN", "-7")
	testkit.OK(t, w.SubmitN(0))
	testkit.OK(t, w.SubmitN(1000))
	testkit.OK(t, w.WaitForCallbacks(t.Context(), false))
	equal(t, "callbacks", runs.Load(), 1000)
	testkit.OK(t, w.Close())
	testkit.Is(t, w.SubmitN(5), pool.ErrClosed)
	wantCounts(t, env.Pool, 1000, 0)
}

func TestPendingSubmissionsAreLimitedAllOrNone(t *testing.T) {
	env := onPool(t, 1)
	release := testkit.Hold(t, env.Pool)
	w := workCalling(func() {}, env)
	defer func() { testkit.OK(t, w.WaitForCallbacks(t.Context(), true)) }()
	for range 2 { // the limit is on what is pending, not on all there ever was
		testkit.OK(t, w.SubmitN(math.MaxInt32))
		testkit.OK(t, w.SubmitN(math.MaxInt32))
		testkit.Is(t, w.SubmitN(2), pool.ErrQueueFull)
		testkit.Is(t, w.SubmitN(math.MaxInt), pool.ErrQueueFull)
		testkit.OK(t, w.Submit())
		testkit.Is(t, w.Submit(), pool.ErrQueueFull)
		equal(t, "queued", env.Pool.Stats().QueuedNormal, math.MaxUint32)
		testkit.OK(t, w.WaitForCallbacks(t.Context(), true))
	}
	testkit.OK(t, w.SubmitN(3))
	release()
	wantCounts(t, env.Pool, 1+3, 2*math.MaxUint32)
}

func TestOneBurstGetsAWorkerForEachBlockedCallback(t *testing.T) {
	const n = 100
	var barrier sync.WaitGroup
	w := workCalling(func() { barrier.Done(); barrier.Wait() }, onPool(t, n))
	for range 20 {
		barrier.Add(n)
		testkit.OK(t, w.SubmitN(n))
		testkit.OK(t, w.WaitForCallbacks(t.Context(), false))
	}
}

func TestBacklogYieldsToWhatArrivesMidway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		testkit.OK(t, workCalling(slowly(&log, "backlog"), env).SubmitN(5))
		time.Sleep(1500 * time.Millisecond)
		testkit.OK(t, env.Pool.Submit(log.Func("normal")))
		testkit.OK(t, env.Pool.SubmitPriority(priority.High, log.Func("high")))
		testkit.OK(t, env.Pool.Wait(t.Context()))
		log.Want(t, "backlog", "backlog", "high", "backlog", "normal", "backlog", "backlog")
	})
}

func TestResubmittingAllocatesNothing(t *testing.T) {
	env := onPool(t, 1)
	testkit.Hold(t, env.Pool)
	w := workCalling(func() {}, env)
	equal(t, "allocations", testing.AllocsPerRun(1000, func() { testkit.OK(t, w.Submit()) }), 0)
}

func TestSimpleCallbacksStartByPriorityThenInOrder(t *testing.T) {
	var log testkit.Log
	env := onPool(t, 1)
	release := testkit.Hold(t, env.Pool)
	for i, level := range []priority.Level{priority.Low, priority.Normal, priority.High, priority.Normal, priority.High} {
		env.Priority = level
		testkit.OK(t, work.Submit(func(*work.Instance) { log.Add(strconv.Itoa(i)) }, env))
	}
	log.Want(t)
	release()
	testkit.OK(t, env.Pool.Close())
	log.Want(t, "2", "4", "1", "3", "0")
}

func TestRefusedSimpleCallbackLeavesNoTrace(t *testing.T) {
	var log testkit.Log
	env := grouped(onPool(t, 1, pool.WithQueueLimit(1)))
	env.OnCancel = log.Func("cancelled")
	submit := func(env settings) error { return work.Submit(func(*work.Instance) { log.Add("ran") }, env) }
	release := testkit.Hold(t, env.Pool)
	wantInvalid(t, submit(settings{Pool: env.Pool, Priority: -9}), "Submit", "-9")
	testkit.OK(t, submit(env))
	testkit.Is(t, submit(env), pool.ErrQueueFull)
	release()
	testkit.OK(t, env.Pool.Close())
	testkit.Is(t, submit(env), pool.ErrClosed)
	testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
	log.Want(t, "ran")
	equal(t, "rejected", env.Pool.Stats().Rejected, 1)
}
