package work_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

type keyedQueue = work.KeyedQueue[string, int]

// logged returns a queue that logs each value with the seconds so far, and then calls fn, which may be nil.
func logged(env settings, log *testkit.Log, fn func(*keyedQueue, *work.Instance, string, int), opts ...work.QueueOption) (q *keyedQueue) {
	start := time.Now()
	q = testkit.Must(work.NewKeyedQueue(func(in *work.Instance, key string, v int) {
		if log.Add(fmt.Sprintf("%s%d at %d", key, v, time.Since(start)/time.Second)); fn != nil {
			fn(q, in, key, v)
		}
	}, env, opts...))
	return q
}

func submitTo(t *testing.T, q *keyedQueue, key string, values ...int) {
	t.Helper()
	for _, v := range values {
		testkit.OK(t, q.Submit(key, v))
	}
}

// retrying returns a callback that retries 0 as 1, after a minute.
func retrying(t *testing.T) func(*keyedQueue, *work.Instance, string, int) {
	return func(q *keyedQueue, in *work.Instance, _ string, v int) {
		if v == 0 {
			testkit.Is(t, q.Retry(in, 1, time.Minute), nil)
		}
	}
}

func TestEachKeysValuesRunOneAtATimeInOrderWhateverRaces(t *testing.T) {
	const producers, keys, each = 3, 7, 4000
	var next [producers * keys]int // not atomic: the race detector checks that each value sees the last
	var q *work.KeyedQueue[int, int]
	env := onPool(t, 4)
	q = testkit.Must(work.NewKeyedQueue(func(in *work.Instance, key, v int) {
		if v%100 == 1 {
			testkit.Is(t, q.Retry(in, -100*v, time.Duration(v%3)*time.Microsecond), nil)
			return
		}
		equal(t, "the value", max(v, -v/100), next[key])
		next[key]++
	}, env, work.WithCapacity(500), work.WithKeyCapacity(50)))
	var all sync.WaitGroup
	for p := range producers {
		all.Go(func() {
			for i := range keys * each {
				testkit.Is(t, q.SubmitContext(t.Context(), p*keys+i%keys, i/keys), nil)
			}
		})
	}
	all.Wait()
	wantCounts(t, env.Pool, producers*keys*(each+each/100), 0)
}

func TestKeysTakeTurnsAsOneObjectInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		release := testkit.Hold(t, env.Pool)
		q := logged(env, &log, nil)
		submitTo(t, q, "a", 1, 2, 3)
		submitTo(t, q, "b", 1, 2)
		testkit.OK(t, env.Pool.Submit(log.Func("function")))
		equal(t, "Len", q.Len(), 5)
		release()
		wantCounts(t, env.Pool, 7, 0)
		log.Want(t, "a1 at 0", "function", "b1 at 0", "a2 at 0", "b2 at 0", "a3 at 0")
	})
}

func TestAKeyWaitsForItsCallbacksChildrenAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		q := logged(onPool(t, 2), &log, func(_ *keyedQueue, in *work.Instance, key string, _ int) {
			if key == "a" {
				in.Disassociate()
				task.Attach(in, func(*work.Instance) { time.Sleep(time.Minute) })
			}
		})
		submitTo(t, q, "a", 1, 2)
		time.Sleep(time.Second)
		submitTo(t, q, "b", 1, 2)
		testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
		log.Want(t, "a1 at 0", "b1 at 1", "b2 at 1", "a2 at 60")
	})
}

func TestARetryKeepsItsPlaceAndItsRoomButNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q := logged(env, &log, retrying(t), work.WithKeyCapacity(2))
		submitTo(t, q, "a", 0)
		time.Sleep(time.Second)
		submitTo(t, q, "a", 2)
		testkit.Is(t, q.Submit("a", 9), pool.ErrQueueFull)
		waiting := begin(func() error { return q.SubmitContext(t.Context(), "a", 3) })
		equal(t, "Len", q.Len(), 2)
		equal(t, "queued", env.Pool.Stats().QueuedNormal, 2)
		submitTo(t, q, "b", 5)
		testkit.OK(t, env.Pool.Wait(t.Context()))
		testkit.OK(t, <-waiting)
		wantCounts(t, env.Pool, 5, 0)
		log.Want(t, "a0 at 0", "b5 at 1", "a1 at 60", "a2 at 60", "a3 at 60")
	})
}

func TestEveryCloseEndsAPauseAtOnce(t *testing.T) {
	for name, closeIt := range closers {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			env := grouped(onPool(t, 1))
			q := logged(env, &log, retrying(t))
			submitTo(t, q, "a", 0, 2)
			time.Sleep(time.Second)
			testkit.OK(t, closeIt(q, env))
			wantCounts(t, env.Pool, 3, 0)
			log.Want(t, "a0 at 0", "a1 at 1", "a2 at 1")
		})
	}
}

func TestEveryCancelReachesPausedKeysAndThoseBehindARunningValue(t *testing.T) {
	for name, cancel := range map[string]func(*testing.T, settings, *keyedQueue){
		"TakePending": func(t *testing.T, _ settings, q *keyedQueue) {
			equal(t, "handed back", fmt.Sprint(q.TakePending()), "map[paused:[1 2] running:[6 7]]")
		},
		"CancelPending": func(t *testing.T, env settings, _ *keyedQueue) {
			equal(t, "discarded", testkit.Must(env.Pool.CancelPending()), 4)
		},
		"a cancelling wait": func(t *testing.T, _ settings, q *keyedQueue) {
			testkit.OK(t, q.WaitForCallbacks(t.Context(), true))
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			env := settings{Pool: testkit.Must(onPool(t, 4).Pool.Limited(2))}
			q := logged(env, &log, func(q *keyedQueue, in *work.Instance, key string, v int) {
				if retrying(t)(q, in, key, v); v == 5 {
					time.Sleep(2 * time.Second)
				}
			}, work.WithCapacity(5), work.WithKeyCapacity(3))
			submitTo(t, q, "paused", 0, 2)
			time.Sleep(time.Second)
			submitTo(t, q, "running", 5, 6, 7)
			time.Sleep(time.Second)
			cancel(t, env, q)
			wantCounts(t, env.Pool, 2, 4)
			submitTo(t, q, "paused", 7, 8, 9)
			time.Sleep(time.Hour)
			log.Want(t, "paused0 at 0", "running5 at 1", "paused7 at 3", "paused8 at 3", "paused9 at 3")
		})
	}
}

func TestARetryOnAClosingQueueCancelsTheRestOfItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		q := logged(env, &log, func(q *keyedQueue, in *work.Instance, key string, v int) {
			if time.Sleep(time.Second); key == "a" {
				testkit.Is(t, q.Retry(in, v, 0), pool.ErrClosed)
			}
		})
		submitTo(t, q, "a", 1, 2, 3)
		submitTo(t, q, "b", 1)
		testkit.OK(t, q.Close())
		wantCounts(t, env.Pool, 2, 2)
		log.Want(t, "a1 at 0", "b1 at 1")
	})
}

func TestBadRetriesAndKeysAreInvalid(t *testing.T) {
	env := onPool(t, 1)
	other := testkit.Must(work.NewKeyedQueue(func(*work.Instance, any, int) {}, env))
	q := logged(env, new(testkit.Log), func(q *keyedQueue, in *work.Instance, _ string, v int) {
		if v == 0 {
			wantInvalid(t, other.Retry(in, 1, 0), "Retry", "Instance")
			wantInvalid(t, q.Retry(in, 1, -time.Second), "-1s")
			testkit.Is(t, q.Retry(in, 1, 0), nil)
			wantInvalid(t, q.Retry(in, 2, 0), "second")
		}
	})
	submitTo(t, q, "a", 0)
	wantInvalid(t, other.Submit(math.NaN(), 0), "NaN")
	wantInvalid(t, other.SubmitContext(t.Context(), []int{7}, 0), "[7]")
	wantCounts(t, env.Pool, 2, 0)
}

func TestWaitsThatOnlyTheCallersOwnKeyCouldEndAreDeadlocks(t *testing.T) {
	for _, limit := range []work.QueueOption{work.WithCapacity(2), work.WithKeyCapacity(2)} {
		synctest.Test(t, func(t *testing.T) {
			env := onPool(t, 4)
			q := logged(env, new(testkit.Log), func(q *keyedQueue, in *work.Instance, key string, v int) {
				if v == 0 {
					testkit.Is(t, q.SubmitContext(context.Background(), key, 1), nil)
					testkit.Is(t, q.SubmitContext(context.Background(), key, 2), pool.ErrDeadlock)
					in.Disassociate()
					testkit.Is(t, q.WaitForCallbacks(context.Background(), false), pool.ErrDeadlock)
				}
			}, limit)
			submitTo(t, q, "a", 0)
			wantCounts(t, env.Pool, 2, 0)
		})
	}
}

func TestKeysCostLittleWhileTheyLiveAndNothingAfterwards(t *testing.T) {
	const keys = 200_000
	env := onPool(t, 1)
	q := testkit.Must(work.NewKeyedQueue(func(*work.Instance, int, int) {}, env))
	release := testkit.Hold(t, env.Pool)
	testkit.KeepsNoMemory(t, func() {
		key := 0
		equal(t, "allocations for each key", testing.AllocsPerRun(keys, func() { key++; _ = q.Submit(key, 0) }), 0)
		release()
		testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
	})
	runtime.KeepAlive(q)
}

func TestACancellingCloseStartsNoPausedValue(t *testing.T) {
	for name, cancel := range cancels {
		inBubble(t, name, func(t *testing.T) {
			const keys = 2000
			env := grouped(onPool(t, 4))
			q := logged(env, new(testkit.Log), retrying(t))
			for key := range keys {
				submitTo(t, q, fmt.Sprint(key), 0)
			}
			synctest.Wait()
			testkit.OK(t, cancel(t.Context(), q, env))
			wantCounts(t, env.Pool, keys, keys)
		})
	}
}

func TestRetriesAndAttachedChildrenCountTowardsADeadlockOverRoom(t *testing.T) {
	for keys, want := range map[int]error{1: nil, 2: pool.ErrDeadlock} {
		synctest.Test(t, func(t *testing.T) {
			outcomes := make(chan error, 2*keys)
			env := onPool(t, 8)
			q := logged(env, new(testkit.Log), func(q *keyedQueue, in *work.Instance, key string, v int) {
				if v == 0 {
					time.Sleep(time.Second)
					testkit.Is(t, q.Retry(in, 1, 0), nil)
					for range 2 {
						task.Attach(in, func(*work.Instance) { outcomes <- q.SubmitContext(context.Background(), "other", 1) })
					}
				} else if key == "slow" {
					time.Sleep(time.Hour)
				}
			}, work.WithCapacity(3))
			submitTo(t, q, "a", 0)
			submitTo(t, q, "slow", 2-keys)
			testkit.Is(t, <-outcomes, want)
			testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
		})
	}
}
