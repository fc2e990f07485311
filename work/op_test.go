package work_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

var errOwn = errors.New("its own error")

func giving(v int) func(context.Context) (int, error) {
	return func(context.Context) (int, error) { return v, nil }
}

// lingering returns an operation that ends a minute after its context.
func lingering(v int, err error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		<-ctx.Done()
		time.Sleep(time.Minute)
		return v, err
	}
}

// newOp returns an Op that logs its successes and discards, and sends its errors.
func newOp(env settings, log *testkit.Log) (*work.Op[int], chan error) {
	failures := make(chan error, 10)
	return testkit.Must(work.NewOp(func(_ *work.Instance, _ *work.Op[int], v int, err error) {
		if err != nil {
			failures <- err
		} else {
			log.Add(fmt.Sprint("got ", v))
		}
	}, func(v int) { log.Add(fmt.Sprint("discarded ", v)) }, env)), failures
}

func TestAnOpsFailureSaysWhatEndedItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := onPool(t, 1)
		o, failures := newOp(env, new(testkit.Log))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.OK(t, o.Start(ctx, lingering(0, errOwn)))
		testkit.OK(t, o.Start(t.Context(), lingering(0, errOwn)))
		s := env.Pool.Snapshot()
		equal(t, "operations and workers", [2]int{s.Operations, s.Stats.Workers}, [2]int{2, 0})
		for _, want := range []error{context.DeadlineExceeded, pool.ErrCanceled} {
			err := <-failures
			testkit.Is(t, err, want)
			testkit.Is(t, err, errOwn)
			testkit.OK(t, o.Abort())
		}
		testkit.Is(t, o.Start(ctx, giving(0)), context.DeadlineExceeded)
		wantInvalid(t, o.Start(t.Context(), nil), "Op.Start")
	})
}

func TestEveryCloseAbortsAnOpAndDeliversItsResult(t *testing.T) {
	for name, closeIt := range closers {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			env := grouped(onPool(t, 1))
			o, _ := newOp(env, &log)
			testkit.OK(t, o.Start(t.Context(), lingering(1, nil)))
			testkit.OK(t, env.CleanupGroup.Wait(t.Context()))
			testkit.OK(t, closeIt(o, env))
			if name == "object" {
				testkit.OK(t, o.WaitForCallbacks(t.Context(), false))
			}
			log.Want(t, "got 1")
		})
	}
}

func TestEveryCancelDiscardsAnOpsSuccessesWithoutAWorker(t *testing.T) {
	for name, cancel := range cancels {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			parent := onPool(t, 1).Pool
			testkit.Hold(t, parent)
			env := grouped(settings{Pool: testkit.Must(parent.Limited(1))})
			o, _ := newOp(env, &log)
			for _, fn := range []func(context.Context) (int, error){giving(1), lingering(2, nil), lingering(3, errOwn)} {
				testkit.OK(t, o.Start(t.Context(), fn))
			}
			synctest.Wait()
			testkit.OK(t, cancel(t.Context(), o, env))
			log.Want(t, "discarded 1", "discarded 2")
			wantCounts(t, env.Pool, 0, 3)
		})
	}
}

func TestEachSuccessReachesTheCallbackOrDiscardWhateverRaces(t *testing.T) {
	for round := range 200 {
		var made, seen atomic.Int32
		env := onPool(t, 2)
		o, err := work.NewOp(func(*work.Instance, *work.Op[int], int, error) { seen.Add(1) }, func(int) { seen.Add(1) }, env)
		testkit.OK(t, err)
		var racers sync.WaitGroup
		racers.Go(func() {
			for range 20 {
				_ = o.Start(t.Context(), func(context.Context) (int, error) { return int(made.Add(1)), nil }) // it may have closed
			}
		})
		racers.Go(func() { testkit.Is(t, o.WaitForCallbacks(t.Context(), true), nil) })
		yield(round % 20)
		testkit.OK(t, env.Pool.Terminate(t.Context()))
		racers.Wait()
		equal(t, "results seen", seen.Load(), made.Load())
	}
}

func TestAnOpsPanicReachesTheHandlerAndThenTheCallback(t *testing.T) {
	handled := make(chan error, 1)
	o, failures := newOp(onPool(t, 1, pool.WithPanicHandler(func(pe *pool.PanicError) { handled <- pe })), new(testkit.Log))
	testkit.OK(t, o.Start(t.Context(), func(context.Context) (int, error) { panic(errOwn) }))
	err := <-failures
	testkit.Is(t, err, errOwn)
	equal(t, "the handler's error", <-handled, err)
	testkit.OK(t, o.Start(t.Context(), func(context.Context) (int, error) { runtime.Goexit(); return 0, nil }))
	testkit.Is(t, <-failures, pool.ErrGoexit)
}

func TestACancelLosesNoResultToASlowDiscardOrItsGoexit(t *testing.T) {
	for name, cancel := range cancels {
		inBubble(t, name, func(t *testing.T) {
			var discarded atomic.Int32
			env := grouped(onPool(t, 1))
			time.AfterFunc(time.Second, testkit.Hold(t, env.Pool))
			o := testkit.Must(work.NewOp(func(*work.Instance, *work.Op[int], int, error) { t.Error("a callback ran") }, func(int) {
				time.Sleep(time.Minute)
				discarded.Add(1)
				runtime.Goexit()
			}, env))
			for range 3 {
				testkit.OK(t, o.Start(t.Context(), giving(0)))
			}
			synctest.Wait()
			testkit.OK(t, o.Close())
			testkit.OK(t, cancel(t.Context(), o, env))
			equal(t, "discarded", discarded.Load(), 3)
		})
	}
}
