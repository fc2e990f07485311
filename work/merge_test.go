package work_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

type mergingQueue = work.KeyedQueue[string, string]

// mergeText shows which value was the older. It panics over an exclamation mark.
func mergeText(older, newer string) string {
	if strings.Contains(older+newer, "!") {
		panic("cannot merge")
	}
	return older + newer
}

// newMerging returns a queue that logs each value with the second at which it starts. The value "1" then goes to first.
func newMerging(env settings, log *testkit.Log, first func(*mergingQueue, *work.Instance), opts ...work.QueueOption) (q *mergingQueue) {
	start := time.Now()
	q = testkit.Must(work.NewKeyedQueue(func(in *work.Instance, key, value string) {
		log.Add(fmt.Sprintf("%s:%s at %d", key, value, time.Since(start)/time.Second))
		if value == "1" && first != nil {
			first(q, in)
		}
	}, env, append(opts, work.WithMerge(mergeText))...))
	return q
}

func mergeInto(t *testing.T, q *mergingQueue, key string, values ...string) {
	t.Helper()
	for _, value := range values {
		testkit.Is(t, q.Submit(key, value), nil)
	}
}

func wantMergePanic(t *testing.T, call func() error) {
	t.Helper()
	defer func() { equal[any](t, "the panic", recover(), "cannot merge") }()
	t.Errorf("the call gave %v, want merge's panic", call())
}

func TestMergedValuesAreOneCallbackThatKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q, release := newMerging(env, &log, nil), testkit.Hold(t, env.Pool)
		mergeInto(t, q, "a", "1")
		mergeInto(t, q, "b", "1", "2")
		before := env.Pool.Stats()
		mergeInto(t, q, "a", "2", "3")
		equal(t, "stats", env.Pool.Stats(), before)
		equal(t, "Len", q.Len(), 2)
		release()
		wantCounts(t, env.Pool, 3, 0)
		log.Want(t, "a:123 at 0", "b:12 at 0")
	})
}

func TestNothingIsMergedIntoAValueThatHasStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 4)
		q := newMerging(env, &log, func(*mergingQueue, *work.Instance) { time.Sleep(time.Second) })
		mergeInto(t, q, "a", "1")
		synctest.Wait()
		mergeInto(t, q, "a", "2", "3", "4")
		equal(t, "Len", q.Len(), 1)
		wantCounts(t, env.Pool, 2, 0)
		log.Want(t, "a:1 at 0", "a:234 at 1")
	})
}

func TestAMergeNeedsNoRoomAndTakesNone(t *testing.T) {
	for name, bound := range map[string]work.QueueOption{"queue": work.WithCapacity(1), "key": work.WithKeyCapacity(1)} {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			env := onPool(t, 1)
			q := newMerging(env, &log, func(q *mergingQueue, _ *work.Instance) {
				testkit.Is(t, q.Submit("a", "no room"), pool.ErrQueueFull)
			}, bound)
			release := testkit.Hold(t, env.Pool)
			mergeInto(t, q, "a", "1", "2")
			testkit.OK(t, q.SubmitContext(t.Context(), "a", "3"))
			release()
			wantCounts(t, env.Pool, 2, 0)
			mergeInto(t, q, "a", "1")
			wantCounts(t, env.Pool, 3, 0)
			equal(t, "Rejected", env.Pool.Stats().Rejected, 1)
			log.Want(t, "a:123 at 0", "a:1 at 0")
		})
	}
}

func TestAWaiterThatMergesAfterAllGivesItsRoomBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q, release := newMerging(env, &log, nil, work.WithCapacity(2)), testkit.Hold(t, env.Pool)
		mergeInto(t, q, "x", "1")
		mergeInto(t, q, "y", "1")
		produce := func() error { return q.SubmitContext(t.Context(), "a", "+") }
		first, second := begin(produce), begin(produce)
		equal(t, "keys taken", len(q.TakePending()), 2)
		wantEnded(t, first, nil)
		wantEnded(t, second, nil)
		mergeInto(t, q, "b", "1")
		testkit.Is(t, q.Submit("c", "1"), pool.ErrQueueFull)
		release()
		wantCounts(t, env.Pool, 3, 2)
		log.Want(t, "a:++ at 0", "b:1 at 0")
	})
}

func TestARetriedValueIsTheOlderAndANewerOneEndsItsPause(t *testing.T) {
	// The first callback retries after two seconds and returns after four.
	for name, c := range map[string]struct {
		newerAt time.Duration
		want    string
	}{
		"before the Retry":  {time.Second, "a:r2 at 4"},
		"before the return": {3 * time.Second, "a:r2 at 4"},
		"in the pause":      {9 * time.Second, "a:r2 at 9"},
	} {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			env := onPool(t, 2)
			q := newMerging(env, &log, func(q *mergingQueue, in *work.Instance) {
				time.Sleep(2 * time.Second)
				testkit.Is(t, q.Retry(in, "r", time.Hour), nil)
				equal(t, "Len", q.Len(), 1)
				time.Sleep(2 * time.Second)
			})
			mergeInto(t, q, "a", "1")
			time.Sleep(c.newerAt)
			mergeInto(t, q, "a", "2")
			time.Sleep(2 * time.Hour)
			wantCounts(t, env.Pool, 2, 0)
			log.Want(t, "a:1 at 0", c.want)
		})
	}
}

func TestAMergeEndsNoOtherKeysPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q := newMerging(env, &log, func(q *mergingQueue, in *work.Instance) { testkit.Is(t, q.Retry(in, "r", time.Minute), nil) })
		mergeInto(t, q, "a", "1")
		mergeInto(t, q, "b", "1")
		time.Sleep(time.Second)
		mergeInto(t, q, "b", "2")
		wantCounts(t, env.Pool, 4, 0)
		log.Want(t, "a:1 at 0", "b:1 at 0", "b:r2 at 1", "a:r at 60")
	})
}

func TestAPanicInMergePassesToTheCallerAndChangesNothing(t *testing.T) {
	inBubble(t, "queued", func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q, release := newMerging(env, &log, nil, work.WithCapacity(2)), testkit.Hold(t, env.Pool)
		mergeInto(t, q, "a", "1")
		before := env.Pool.Stats()
		wantMergePanic(t, func() error { return q.Submit("a", "!") })
		wantMergePanic(t, func() error { return q.SubmitContext(t.Context(), "a", "!") })
		equal(t, "stats", env.Pool.Stats(), before)
		mergeInto(t, q, "a", "2")
		mergeInto(t, q, "b", "1")
		release()
		wantCounts(t, env.Pool, 3, 0)
		log.Want(t, "a:12 at 0", "b:1 at 0")
	})
	inBubble(t, "paused", func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q := newMerging(env, &log, func(q *mergingQueue, in *work.Instance) { testkit.Is(t, q.Retry(in, "r", time.Minute), nil) })
		mergeInto(t, q, "a", "1")
		time.Sleep(time.Second)
		wantMergePanic(t, func() error { return q.Submit("a", "!") })
		wantCounts(t, env.Pool, 2, 0)
		log.Want(t, "a:1 at 0", "a:r at 60")
	})
	inBubble(t, "Retry", func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q := newMerging(env, &log, func(q *mergingQueue, in *work.Instance) {
			mergeInto(t, q, "a", "2")
			wantMergePanic(t, func() error { return q.Retry(in, "!", time.Minute) })
			testkit.Is(t, q.Retry(in, "r", time.Minute), nil)
			testkit.Is(t, q.Retry(in, "second", time.Minute), pool.ErrInvalid)
		})
		mergeInto(t, q, "a", "1")
		wantCounts(t, env.Pool, 2, 0)
		log.Want(t, "a:1 at 0", "a:r2 at 0")
	})
}

func TestAClosedQueueMergesNothingAndHandsBackWhatItHadMerged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := onPool(t, 1)
		q, release := newMerging(env, new(testkit.Log), nil), testkit.Hold(t, env.Pool)
		mergeInto(t, q, "a", "1", "2")
		testkit.OK(t, q.Close())
		testkit.Is(t, q.Submit("a", "3"), pool.ErrClosed)
		equal(t, "TakePending", fmt.Sprint(q.TakePending()), "map[a:[12]]")
		release()
		wantCounts(t, env.Pool, 1, 1)
	})
}

func TestMergingLosesNothingWhateverRaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const producers, each, keys = 4, 600, 3
		env := onPool(t, 4)
		var calls, sums [keys]int
		var q *work.KeyedQueue[int, int]
		q = testkit.Must(work.NewKeyedQueue(func(in *work.Instance, key, n int) {
			calls[key]++
			if calls[key]%3 == 0 {
				testkit.Is(t, q.Retry(in, n, time.Duration(calls[key]%2)), nil)
				return
			}
			sums[key] += n
		}, env, work.WithCapacity(keys), work.WithMerge(func(older, newer int) int { return older + newer })))
		var running sync.WaitGroup
		for range producers {
			running.Go(func() {
				for i := range each {
					testkit.Is(t, q.SubmitContext(t.Context(), i%keys, 1), nil)
					yield(i % 2)
				}
			})
		}
		running.Wait()
		testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
		var total uint64
		for key, sum := range sums {
			equal(t, "a key's sum", sum, producers*each/keys)
			total += uint64(calls[key])
		}
		wantCounts(t, env.Pool, total, 0)
	})
}

func TestAMergeThatDoesNotFitItsQueueIsInvalid(t *testing.T) {
	env := onPool(t, 1)
	ofInts := func(*work.Instance, string, int) {}
	wantInvalid(t, errOf(work.NewKeyedQueue(ofInts, env, work.WithMerge(mergeText))), "WithMerge", "string", "int")
	wantInvalid(t, errOf(work.NewKeyedQueue(ofInts, env, work.WithMerge[int](nil))), "WithMerge", "nil")
	wantInvalid(t, errOf(work.NewQueue(func(*work.Instance, string) {}, env, work.WithMerge(mergeText))), "WithMerge")
}
