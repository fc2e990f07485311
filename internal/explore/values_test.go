//go:build explore

package explore_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestExploreAValueRunsOnceOrIsHandedBack(t *testing.T) {
	eachPool(t, 2, 2500, func(w *world) {
		var seen [9]int
		q := must(work.NewQueue(func(_ *work.Instance, v int) { w.body(); seen[v]++ }, w.env, work.WithCapacity(8)))
		w.ok(q.SubmitAll([]int{0, 1, 2, 3, 4, 5, 6}))
		w.accepted = 9
		w.Together(func() {
			w.ok(errors.Join(q.SubmitContext(ctx, 7), q.SubmitContext(ctx, 8), q.WaitForCallbacks(ctx, false)))
			w.Check(q.Len() == 0 && w.stats().Completed == w.ran, "the wait returned early")
		}, func() {
			taken := q.TakePending()
			for _, v := range taken {
				seen[v]++
			}
			w.Check(slices.IsSorted(taken), "handed back as %v", taken)
		})
		w.ok(w.pool.Wait(ctx))
		w.Check(seen == [...]int{1, 1, 1, 1, 1, 1, 1, 1, 1}, "seen: %v", seen)
		w.wantOnceOrCanceled()
	})
}

func TestExploreAKeyKeepsItsOrderThroughRetriesCancelsAndCloses(t *testing.T) {
	eachPool(t, 2, 2500, func(w *world) {
		var closeErr error
		var last [2]int
		var running [2]bool
		var q *work.KeyedQueue[int, int]
		q = must(work.NewKeyedQueue(func(in *work.Instance, key, v int) {
			w.Check(!running[key] && v > last[key], "key %d: %d after %d", key, v, last[key])
			running[key], last[key] = true, v
			if w.body(); v == 10 {
				w.count(q.Retry(in, 11, time.Duration(key)*time.Second))
			}
			running[key] = false
		}, w.env, work.WithKeyCapacity(2)))
		for key := range 2 {
			w.count(q.Submit(key, 10))
		}
		w.Together(func() {
			for v := 20; v < 24; v++ {
				w.count(q.SubmitContext(ctx, v%2, v))
			}
		}, func() { must(w.pool.CancelPending()) }, func() { closeErr = w.root.Close() })
		kept := q.TakePending()
		w.Check(closeErr == nil || errors.Is(closeErr, pool.ErrCanceled) && len(kept) > 0, "the close gave %v, and kept %v", closeErr, kept)
		w.Check(q.Len() == 0, "%d values are left", q.Len())
		w.wantOnceOrCanceled()
	})
}

func TestExploreCallsKeepToTheMaximumAndLoseNoPermit(t *testing.T) {
	eachPool(t, 1, 2500, func(w *world) {
		running := false
		fn := func() error {
			w.Check(!running, "two run at once")
			running = true
			w.body()
			running = false
			return nil
		}
		call := func() { w.count(w.pool.Call(ctx, fn)) }
		w.Together(call, func() {
			w.count(w.pool.Submit(func() { _ = fn() }))
			call()
		}, func() {
			if w.middle != nil {
				_ = w.middle.Call(ctx, func() error { call(); return nil }) // it may have closed
			}
		}, func() { call(); w.ok(w.root.Close()) })
		w.wantOnceOrCanceled()
	})
}

func TestExploreNoRoomIsLostOrOverdrawn(t *testing.T) {
	eachPool(t, 2, 1500, func(w *world) {
		w.pool = must(w.pool.Limited(1, pool.WithQueueLimit(0)))
		w.env.Pool, w.before = w.pool, 0
		impatient, giveUp := context.WithCancel(ctx)
		alone := func() {
			w.body()
			w.Check(w.pool.Stats().QueuedNormal == 0, "a callback is queued")
		}
		w.Together(func() { w.count(w.pool.SubmitContext(ctx, priority.Normal, alone)) },
			func() { w.count(w.pool.SubmitContext(impatient, priority.Normal, alone)) },
			func() { giveUp(); w.count(w.pool.SubmitContext(ctx, priority.Normal, alone)) })
		w.ok(w.pool.Wait(ctx))
		w.count(w.pool.Submit(w.body))
		w.ok(w.pool.Wait(ctx))
		w.Check(w.pool.Stats().Rejected == 0, "an idle pool had no room")
		w.wantOnceOrCanceled()
	})
}

func TestExploreAContinuationOutlastsACloseButNotTerminate(t *testing.T) {
	for _, terminate := range []bool{false, true} {
		eachPool(t, 2, 1000, func(w *world) {
			first := task.Run(w.env, w.task)
			next := task.Then(first, w.env, func(in *work.Instance, _ int, _ error) (int, error) { return task.Spawn(in, w.task).Join(in) })
			w.Together(func() { first.Cancel() }, func() { w.ok(w.pool.Close()) }, func() {
				if terminate {
					w.ok(w.root.Terminate(ctx))
				} else {
					w.ok(w.root.Close())
				}
			})
			_, err := next.Wait(ctx)
			w.Check(err == nil || terminate && errors.Is(err, pool.ErrCanceled), "the continuation got %v", err)
		})
	}
}

func TestExploreAMapYieldsInOrderUntilItSaysWhyNot(t *testing.T) {
	eachPool(t, 2, 2000, func(w *world) {
		w.Together(func() {
			next, why := 0, error(nil)
			double := func(_ context.Context, i int) (int, error) { w.body(); return 2 * i, nil }
			for v, err := range task.Map(ctx, w.env, slices.Values([]int{0, 1, 2, 3}), 2, double) {
				if why = err; err == nil {
					w.Check(v == 2*next, "result %d is %d", next, v)
					next++
				}
			}
			w.Check(next == 4 && why == nil || errors.Is(why, pool.ErrCanceled), "%d results, and then %v", next, why)
		}, func() { must(w.pool.CancelPending()) })
	})
}

func TestExploreAClosedOpsResultReachesTheCallbackOrDiscard(t *testing.T) {
	eachPool(t, 1, 2000, func(w *world) {
		seen := 0
		o := must(work.NewOp(func(*work.Instance, *work.Op[int], int, error) { w.body(); seen++ }, func(int) { seen++ }, w.env))
		for range 2 {
			w.ok(o.Start(ctx, func(context.Context) (int, error) { return 0, nil }))
		}
		w.ok(errors.Join(o.Close(), o.WaitForCallbacks(ctx, true)))
		w.Check(seen == 2, "%d of 2 results were seen", seen)
	})
}

func TestExploreNothingStartsOnceACloseHasReturned(t *testing.T) {
	for _, call := range []bool{false, true} {
		eachPool(t, 1, 1500, func(w *world) {
			closed := false
			fn := func() error { w.body(); w.Check(!closed, "it ran after the close"); return nil }
			w.Together(func() {
				if call {
					w.count(w.pool.Call(ctx, fn))
				} else {
					w.count(w.pool.Submit(func() { _ = fn() }))
				}
			}, func() { w.ok(w.root.Close()); closed = true })
			w.wantOnceOrCanceled()
		})
	}
}

func TestExploreAValueInARunIsNotBothRunAndHandedBack(t *testing.T) {
	eachPool(t, 1, 1000, func(w *world) {
		inRun := make(chan struct{})
		q := must(work.NewQueue(func(_ *work.Instance, v int) {
			if w.body(); v == 2 { // the first of a run of four
				close(inRun)
			}
		}, w.env))
		w.ok(q.SubmitAll([]int{0, 1, 2, 3, 4, 5}))
		<-inRun
		taken := len(q.TakePending())
		w.ok(w.pool.Wait(ctx))
		w.Check(int(w.ran)+taken == 6, "%d ran and %d were handed back", w.ran, taken)
	})
}

func TestExploreAClosingPoolRefusesAFunctionThoughAWorkerIsDozing(t *testing.T) {
	eachPool(t, 2, 20, func(w *world) {
		gate := make(chan struct{})
		op := must(work.NewOp(func(*work.Instance, *work.Op[int], int, error) {}, nil, w.env))
		w.ok(op.Start(ctx, func(context.Context) (int, error) { <-gate; return 0, nil })) // holds up the close, and no worker
		w.warmUp()
		w.Together(func() { w.ok(w.root.Close()) }, func() {
			defer close(gate)
			for w.pool.Call(ctx, func() error { return nil }) == nil {
				xsync.Yield()
			}
			w.Check(errors.Is(w.pool.Submit(w.body), pool.ErrClosed), "a closing pool took a function")
		})
	})
}
