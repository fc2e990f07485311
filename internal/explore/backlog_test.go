//go:build explore

package explore_test

import (
	"context"
	"errors"
	"testing"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestExploreEveryShareIsServedAsOthersComeAndGo(t *testing.T) {
	eachPool(t, 2, 800, func(w *world) {
		tenant := must(w.pool.Limited(1, pool.WithShare(3)))
		q := must(work.NewQueue(func(*work.Instance, int) { w.body() }, w.env))
		g := task.NewGroup(ctx, w.env)
		w.Together(func() {
			w.ok(errors.Join(tenant.Submit(w.body), tenant.Submit(w.body), tenant.Wait(ctx)))
		}, func() {
			w.ok(errors.Join(q.SubmitAll([]int{1, 2}), q.Submit(3), q.WaitForCallbacks(ctx, false)))
		}, func() {
			g.Go(w.function)
			g.Go(w.function)
			w.ok(g.Wait())
		}, func() { w.ok(w.pool.Submit(w.body)) })
		w.ok(w.pool.Wait(ctx))
		w.Check(w.ran == 8, "%d of 8 callbacks ran", w.ran)
	})
}

func (w *world) function(context.Context) error { w.body(); return nil }

func TestExploreProducersThatFillThePoolLendToTheirConsumer(t *testing.T) {
	// Each returns how to submit to a backlog that has room for one.
	for name, consumer := range map[string]func(*world) func() error{
		"queue": func(w *world) func() error {
			q := must(work.NewQueue(func(*work.Instance, int) { w.body() }, w.env, work.WithCapacity(1)))
			return func() error { return q.SubmitContext(ctx, 0) }
		},
		"key": func(w *world) func() error {
			q := must(work.NewKeyedQueue(func(*work.Instance, int, int) { w.body() }, w.env, work.WithKeyCapacity(1)))
			return func() error { return q.SubmitContext(ctx, 0, 0) }
		},
		"limited pool": func(w *world) func() error {
			p := must(w.pool.Limited(1, pool.WithQueueLimit(0)))
			return func() error { return p.SubmitContext(ctx, priority.Normal, w.body) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachPool(t, 2, 400, func(w *world) {
				submit := consumer(w)
				for range 3 {
					w.ok(w.pool.Submit(func() { w.ok(errors.Join(submit(), submit())) }))
				}
				w.ok(w.pool.Wait(ctx))
				w.Check(w.ran == 6, "%d of 6 values ran", w.ran)
			})
		})
	}
}

func TestExploreWhatIsLentToMayWaitForTheSameRoom(t *testing.T) {
	eachPool(t, 2, 800, func(w *world) {
		var q *work.Queue[int]
		submit := func(v int) { // the values can fill the room and then wait for it, which is a true cycle
			err := q.SubmitContext(ctx, v)
			w.Check(err == nil || errors.Is(err, pool.ErrDeadlock), "unexpected error: %v", err)
			w.count(err)
		}
		q = must(work.NewQueue(func(_ *work.Instance, v int) {
			if w.body(); v > 0 {
				submit(v - 1)
			}
		}, w.env, work.WithCapacity(2)))
		for range 2 {
			w.ok(w.pool.Submit(func() {
				submit(1)
				submit(0)
			}))
		}
		w.ok(w.pool.Wait(ctx))
		w.Check(w.ran == w.accepted && w.ran >= 2, "accepted %d and ran %d", w.accepted, w.ran)
	})
}

func TestExploreAGroupAtItsLimitRunsEveryFunction(t *testing.T) {
	for most := 1; most <= 2; most++ {
		eachPool(t, most, 400, func(w *world) {
			for range 2 {
				w.ok(w.pool.Submit(func() {
					g := task.NewGroup(ctx, environ.CallbackEnviron{Pool: w.pool}, task.WithLimit(1))
					g.Go(w.function)
					g.Go(w.function)
					w.ok(g.Wait())
				}))
			}
			w.ok(w.pool.Wait(ctx))
			w.Check(w.ran == 4, "%d of 4 functions ran", w.ran)
		})
	}
}

func TestExploreAMergedValueIsSeenOnce(t *testing.T) {
	eachPool(t, 2, 800, func(w *world) {
		total := 0
		sum := work.WithMerge(func(older, newer int) int { return older + newer })
		q := must(work.NewKeyedQueue(func(_ *work.Instance, _, v int) { w.body(); total += v }, w.env, sum))
		w.Together(func() { w.ok(errors.Join(q.Submit(0, 1), q.Submit(0, 10))) },
			func() { w.ok(errors.Join(q.Submit(0, 100), q.SubmitContext(ctx, 0, 1000))) })
		w.ok(q.WaitForCallbacks(ctx, false))
		w.Check(total == 1111, "the values add up to %d", total)
	})
}

func TestExploreALoanKeepsToAGroupsLimit(t *testing.T) {
	eachPool(t, 2, 600, func(w *world) {
		g, running := task.NewGroup(ctx, w.env, task.WithLimit(1)), false
		add := func() {
			g.Go(func(context.Context) error {
				w.Check(!running, "two run at once")
				running = true
				w.body()
				running = false
				return nil
			})
		}
		for range 3 {
			w.ok(w.pool.Submit(add))
		}
		w.Together(add, add)
		w.ok(errors.Join(w.pool.Wait(ctx), g.Wait()))
		w.Check(w.ran == 5, "%d of 5 functions ran", w.ran)
	})
}

func TestExploreLendersTakeTurnsAtALimitedPoolsPermit(t *testing.T) {
	eachPool(t, 3, 200, func(w *world) {
		narrow := must(w.pool.Limited(1))
		q := must(work.NewQueue(func(*work.Instance, int) { w.body() }, environ.CallbackEnviron{Pool: narrow}, work.WithCapacity(1)))
		free, end := make(chan struct{}), make(chan struct{})
		w.ok(w.pool.Submit(func() {
			w.ok(narrow.Call(ctx, func() error { <-free; return nil }))
			<-end
		}))
		w.Settle()
		w.ok(q.Submit(0))
		for range 2 {
			w.ok(w.pool.Submit(func() { w.ok(q.SubmitContext(ctx, 0)) }))
		}
		w.Settle()
		close(free)
		w.Settle()
		close(end)
		w.ok(w.pool.Wait(ctx))
		w.Check(w.ran == 3, "%d of 3 values ran", w.ran)
	})
}

func TestExploreAValueThatCouldMergeIsNotRefusedRoom(t *testing.T) {
	eachPool(t, 1, 300, func(w *world) {
		latest := work.WithMerge(func(_, newer int) int { return newer })
		q := must(work.NewKeyedQueue(func(*work.Instance, int, int) { w.body() }, w.env, latest, work.WithKeyCapacity(2)))
		submit := func() { w.ok(q.Submit(0, 0)) }
		w.Together(submit, submit, submit)
	})
}

func TestExploreALoanDoesNotUseUpThePoolsRoom(t *testing.T) {
	eachPool(t, 3, 150, func(w *world) {
		env := environ.CallbackEnviron{Pool: must(w.pool.Limited(3, pool.WithQueueLimit(0)))}
		var grow func(depth int) error
		grow = func(depth int) error {
			if depth == 0 {
				return w.function(ctx)
			}
			g := task.NewGroup(ctx, env)
			for range 2 {
				g.Go(func(context.Context) error { return grow(depth - 1) })
			}
			return g.Wait()
		}
		w.ok(grow(3))
		w.Check(w.ran == 8, "%d of 8 leaves ran", w.ran)
	})
}

// The pool has a worker for each unit of the limit besides the caller's, so a loan is never needed. One to the function that waits for
// the caller would hang.
func TestExploreNobodyLendsWhileAWorkerIsBetweenCallbacks(t *testing.T) {
	eachPool(t, 3, 300, func(w *world) {
		w.ok(w.pool.Submit(func() {
			g, fed := task.NewGroup(ctx, w.env, task.WithLimit(2)), make(chan struct{})
			for _, fn := range []func(){w.body, w.body, func() { <-fed }, w.body, w.body} {
				g.Go(plain(fn))
			}
			close(fed)
			w.ok(g.Wait())
		}))
		w.ok(w.pool.Wait(ctx))
	})
}
