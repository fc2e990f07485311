package work_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// gracefulCloses are the closes that wait for a queue's values. The queue is on a limited pool of parent, in a cleanup group.
var gracefulCloses = map[string]func(ctx context.Context, parent *pool.Pool, env settings) error{
	"Close":           func(_ context.Context, _ *pool.Pool, env settings) error { return env.Pool.Close() },
	"Shutdown":        func(ctx context.Context, _ *pool.Pool, env settings) error { return env.Pool.Shutdown(ctx) },
	"parent Close":    func(_ context.Context, parent *pool.Pool, _ settings) error { return parent.Close() },
	"parent Shutdown": func(ctx context.Context, parent *pool.Pool, _ settings) error { return parent.Shutdown(ctx) },
	"group Close":     func(_ context.Context, _ *pool.Pool, env settings) error { return env.CleanupGroup.Close() },
	"CloseMembers": func(ctx context.Context, _ *pool.Pool, env settings) error {
		return env.CleanupGroup.CloseMembers(ctx, false)
	},
}

// pausedOnFailures returns a queue that has been given the values, and that retries negative ones for ever.
// Each attempt takes a second, and the first ones are over.
func pausedOnFailures(t *testing.T, env settings, values map[string][]int) (q *work.KeyedQueue[string, int]) {
	t.Helper()
	q = testkit.Must(work.NewKeyedQueue(func(in *work.Instance, _ string, v int) {
		time.Sleep(time.Second)
		if v >= 0 {
			return
		}
		if err := q.Retry(in, v, time.Hour); err != nil {
			testkit.Is(t, err, pool.ErrClosed)
		}
	}, env))
	for key, list := range values {
		for _, v := range list {
			testkit.OK(t, q.Submit(key, v))
		}
	}
	time.Sleep(time.Minute)
	return q
}

func TestValuesBehindARefusedRetryAreReportedCountedOnceAndKept(t *testing.T) {
	for name, closeIt := range gracefulCloses {
		inBubble(t, name, func(t *testing.T) {
			parent := onPool(t, 4).Pool
			env := grouped(settings{Pool: testkit.Must(parent.Limited(2))})
			q := pausedOnFailures(t, env, map[string][]int{"a": {-1, 2, 3, 4}, "b": {1, -2, 3}, "alone": {-1}, "fine": {1, 2}})
			testkit.Is(t, closeIt(t.Context(), parent, env), pool.ErrCanceled)
			wantCounts(t, env.Pool, 9, 4)
			equal(t, "Len", q.Len(), 0)
			equal(t, "TakePending", fmt.Sprint(q.TakePending()), "map[a:[2 3 4] b:[3]]")
			equal(t, "keys in a second TakePending", len(q.TakePending()), 0)
			wantCounts(t, env.Pool, 9, 4)
			testkit.Is(t, closeIt(t.Context(), parent, env), nil)
		})
	}
}

func TestARefusedRetryWithNothingBehindItFailsNoClose(t *testing.T) {
	for name, closeIt := range gracefulCloses {
		inBubble(t, name, func(t *testing.T) {
			parent := onPool(t, 4).Pool
			env := grouped(settings{Pool: testkit.Must(parent.Limited(2))})
			q := pausedOnFailures(t, env, map[string][]int{"a": {1, -2}})
			testkit.OK(t, closeIt(t.Context(), parent, env))
			equal(t, "keys in TakePending", len(q.TakePending()), 0)
			wantCounts(t, env.Pool, 3, 0)
		})
	}
}

func TestEveryCloseThatIsWaitingHearsOfARefusedRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := onPool(t, 4).Pool
		env := grouped(settings{Pool: testkit.Must(parent.Limited(2))})
		pausedOnFailures(t, env, map[string][]int{"a": {-1, 2}})
		results := map[string]<-chan error{}
		for name, closeIt := range gracefulCloses {
			results[name] = begin(func() error { return closeIt(t.Context(), parent, env) })
		}
		for name, result := range results {
			if err := <-result; !errors.Is(err, pool.ErrCanceled) {
				t.Errorf("%s gave %v, want ErrCanceled", name, err)
			}
		}
	})
}

func TestValuesBehindARefusedRetryOutliveTheQueuesOwnCloseAndFailNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := grouped(onPool(t, 2))
		q := pausedOnFailures(t, env, map[string][]int{"a": {-1, 2, 3}})
		testkit.OK(t, q.Close())
		testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
		testkit.OK(t, env.CleanupGroup.Close())
		testkit.OK(t, env.Pool.Close())
		equal(t, "TakePending", fmt.Sprint(q.TakePending()), "map[a:[2 3]]")
		wantCounts(t, env.Pool, 2, 2)
	})
}

func TestTakePendingReturnsValuesBehindARefusedRetryBesideThoseStillPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := onPool(t, 2)
		q := pausedOnFailures(t, env, map[string][]int{"a": {-1, 2, 3}})
		for v := range 4 {
			testkit.OK(t, q.Submit("b", v))
		}
		testkit.OK(t, q.Close())
		time.Sleep(1500 * time.Millisecond)
		equal(t, "TakePending", fmt.Sprint(q.TakePending()), "map[a:[2 3] b:[2 3]]")
		wantCounts(t, env.Pool, 4, 4)
	})
}

func TestARefusedRetryIsNotMergedIntoTheValueBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := onPool(t, 2)
		q := newMerging(env, new(testkit.Log), func(q *mergingQueue, in *work.Instance) {
			time.Sleep(time.Second)
			testkit.Is(t, q.Retry(in, "r", 0), pool.ErrClosed)
		})
		mergeInto(t, q, "a", "1")
		synctest.Wait()
		mergeInto(t, q, "a", "2", "3")
		testkit.Is(t, env.Pool.Close(), pool.ErrCanceled)
		equal(t, "TakePending", fmt.Sprint(q.TakePending()), "map[a:[23]]")
		wantCounts(t, env.Pool, 1, 1)
	})
}
