//go:build explore

package explore_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/explore"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/waitable"
)

var ctx = context.Background()

// world is one pool under test. The explorer runs one goroutine at a time, so its counts need no lock.
type world struct {
	*explore.Run
	root, middle, pool    *pool.Pool
	env                   environ.CallbackEnviron
	before, accepted, ran uint64
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// eachPool explores a scenario on a plain pool, on one whose worker is dozing, and on a nested limited pool. Then it
// closes the pool, and checks that everything that was accepted is accounted for.
func eachPool(t *testing.T, most, runs int, scenario func(*world)) {
	for name, depth := range map[string]int{"plain": 0, "warm": 0, "limited": 2} {
		warm := name == "warm"
		t.Run(name, func(t *testing.T) {
			explore.Random(t, runs, func(r *explore.Run) {
				w := &world{Run: r, root: must(pool.New(pool.WithMaxWorkers(most + depth)))}
				w.pool = w.root
				for range depth {
					w.middle, w.pool = w.pool, must(w.pool.Limited(most))
				}
				if w.env.Pool = w.pool; warm {
					w.warmUp()
				}
				scenario(w)
				w.ok(w.root.Close())
				s := w.pool.Stats()
				w.Check(s.Submitted == s.Completed+s.Canceled && s.QueuedHigh+s.QueuedNormal+s.QueuedLow == 0 && s.Running == 0, "at rest: %+v", s)
			})
		})
	}
}

func (w *world) warmUp() {
	for range 2 {
		w.ok(w.pool.Submit(func() {}))
		w.Settle()
	}
	w.before = 2
}

// stats leaves out the warming up.
func (w *world) stats() pool.Stats {
	s := w.pool.Stats()
	s.Submitted, s.Completed = s.Submitted-w.before, s.Completed-w.before
	return s
}

func (w *world) ok(err error) { w.Check(err == nil, "unexpected error: %v", err) }

func (w *world) count(err error) {
	if err == nil {
		w.accepted++
	}
}

// body is a callback that takes a step, so that others can overtake it.
func (w *world) body() {
	new(xsync.Bool).Load()
	w.ran++
}

func (w *world) task(*work.Instance) (int, error) { w.body(); return 0, nil }

func (w *world) newWork() *work.Work {
	return must(work.New(func(*work.Instance, *work.Work) { w.body() }, w.env))
}

func (w *world) wantOnceOrCanceled() {
	s := w.stats()
	w.Check(s.Submitted == w.accepted && s.Completed == w.ran && w.ran+s.Canceled == w.accepted, "accepted %d and ran %d: %+v", w.accepted, w.ran, s)
}

func TestExploreACallbackRunsOnceOrIsCanceledWhateverRaces(t *testing.T) {
	eachPool(t, 2, 6000, func(w *world) {
		o := w.newWork()
		w.Together(func() {
			for range 3 {
				w.count(w.pool.Submit(w.body))
			}
		}, func() {
			for range 4 {
				w.count(o.Submit())
			}
		}, func() {
			f := task.Run(w.env, w.task)
			f.Cancel()
			if _, err := f.Wait(ctx); !errors.Is(err, pool.ErrClosed) {
				w.accepted++
			}
		}, func() { must(w.pool.CancelPending()) }, func() { w.ok(w.root.Close()) })
		w.wantOnceOrCanceled()
	})
}

func TestExploreAWaitCoversWhatCameBeforeIt(t *testing.T) {
	eachPool(t, 2, 6000, func(w *world) {
		o, functions := w.newWork(), 0
		w.Together(func() {
			for want := uint64(3); want <= 6; want += 3 {
				w.ok(errors.Join(o.SubmitN(2), o.Submit(), o.WaitForCallbacks(ctx, false)))
				w.Check(w.ran == want, "%d of %d have run", w.ran, want)
			}
		}, func() {
			w.ok(w.pool.Submit(func() { w.ok(w.pool.Submit(func() { functions++ })) }))
			w.ok(w.pool.Wait(ctx))
			w.Check(functions == 1, "Wait returned early")
		})
	})
}

func TestExploreNothingRunsAfterACancellingWait(t *testing.T) {
	eachPool(t, 2, 4000, func(w *world) {
		o := must(work.New(func(_ *work.Instance, o *work.Work) { w.body(); w.count(o.Submit()) }, w.env))
		w.ok(o.SubmitN(4))
		w.accepted += 4
		w.ok(o.WaitForCallbacks(ctx, true))
		ran := w.ran
		w.Settle()
		w.Check(w.ran == ran, "a callback ran after the wait")
		w.wantOnceOrCanceled()
	})
}

func TestExploreAsManyCallbacksAsTheMaximumMeet(t *testing.T) {
	eachPool(t, 2, 4000, func(w *world) {
		var barrier sync.WaitGroup
		barrier.Add(3)
		meet := func() { barrier.Done(); barrier.Wait() }
		w.Together(func() {
			must(task.Run(w.env, func(in *work.Instance) (int, error) {
				task.Attach(in, func(*work.Instance) { meet() })
				meet()
				return 0, nil
			}).Wait(ctx))
		}, func() { w.ok(w.pool.SubmitPriority(priority.Low, meet)) }, func() {
			w.ok(errors.Join(w.root.SetMaxWorkers(3), w.pool.SetMaxWorkers(3)))
			if w.pool != w.root {
				w.ok(w.middle.SetMaxWorkers(3))
			}
		})
	})
}

func TestExploreStatsNeverFall(t *testing.T) {
	eachPool(t, 2, 2000, func(w *world) {
		a, b := w.newWork(), w.newWork()
		w.Together(func() {
			w.ok(errors.Join(a.SubmitN(2), b.SubmitN(2), task.For(ctx, w.env, 2, func(int) error { return nil })))
			w.ok(w.root.SetMaxWorkers(1))
		}, func() {
			var last pool.Stats
			for range 8 {
				s := w.pool.Stats()
				w.Check(s.Submitted >= last.Submitted && s.Completed >= last.Completed && s.Canceled >= last.Canceled, "%+v after %+v", s, last)
				last = s
				xsync.Yield()
			}
		})
	})
}

func TestExploreJoinsGroupsAndContinuationsEnd(t *testing.T) {
	for most := 1; most <= 2; most++ {
		t.Run(fmt.Sprint("maximum ", most), func(t *testing.T) {
			eachPool(t, most, 2000, func(w *world) {
				first := task.Run(w.env, func(in *work.Instance) (int, error) {
					task.Attach(in, func(*work.Instance) { w.body() })
					return task.Spawn(in, w.task).Join(in)
				})
				next := task.Then(first, w.env, func(*work.Instance, int, error) (int, error) { return w.task(nil) })
				joiner := task.Run(w.env, func(in *work.Instance) (int, error) {
					g := task.NewGroup(ctx, w.env)
					g.Go(func(context.Context) error { w.body(); return nil })
					w.ok(g.Wait())
					return next.Join(in)
				})
				<-first.Done()
				must(joiner.Wait(ctx))
				w.Check(w.ran == 4, "%d of 4 have run", w.ran)
			})
		})
	}
}

func TestExploreACancellingGroupCloseCoversEveryMember(t *testing.T) {
	eachPool(t, 1, 4000, func(w *world) {
		canceled := uint64(0)
		w.env.CleanupGroup = new(environ.CleanupGroup)
		o := w.newWork()
		w.env.OnCancel = func() { canceled++ }
		futures := []*task.Future[int]{task.Run(w.env, w.task), task.Run(w.env, w.task)}
		closeMembers := func() { w.ok(w.env.CleanupGroup.CloseMembers(ctx, true)) }
		w.Together(closeMembers, closeMembers, func() { _ = o.SubmitN(2) }) // it may be too late
		ran := w.ran
		for _, f := range futures {
			if _, err := f.Wait(ctx); err != nil {
				canceled--
			}
		}
		w.Settle()
		w.Check(canceled == 0 && w.ran == ran, "OnCancel is off by %d, and %d ran late", canceled, w.ran-ran)
	})
}

func TestExploreAnArmedObjectFiresOrIsPrevented(t *testing.T) {
	eachPool(t, 2, 3000, func(w *world) {
		timer := must(work.NewTimer(func(*work.Instance, *work.Timer) { w.body() }, w.env))
		wait := must(work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { w.body() }, w.env))
		event := waitable.NewAutoResetEvent()
		must(timer.Set(work.Schedule{After: time.Second}))
		must(wait.Set(event, time.Second))
		time.Sleep(time.Second)
		stop := func(stop func() bool) func() {
			return func() {
				if !stop() {
					w.accepted++
				}
			}
		}
		w.Together(stop(timer.Stop), stop(wait.Stop), event.Set)
		w.ok(w.pool.Wait(ctx))
		w.wantOnceOrCanceled()
	})
}

func TestExploreClosingEndsTheContextsBelow(t *testing.T) {
	eachPool(t, 1, 2000, func(w *world) {
		timer := must(work.NewTimer(func(*work.Instance, *work.Timer) {}, w.env))
		var below context.Context
		w.Together(func() { w.ok(w.root.Close()) }, func() { below = w.pool.Context() }, func() {
			_, _ = timer.Set(work.Schedule{After: time.Hour}) // it may be too late
		})
		w.Check(below.Err() != nil && !timer.Stop(), "the context or the timer outlived the pool")
	})
}

func TestExploreAWaiterForRoomIsServedOrRefused(t *testing.T) {
	explore.Random(t, 4000, func(r *explore.Run) {
		w := &world{Run: r, pool: must(pool.New(pool.WithMaxWorkers(1), pool.WithQueueLimit(1)))}
		submit := func() {
			for range 2 {
				w.count(w.pool.SubmitContext(ctx, priority.Normal, w.body))
			}
		}
		w.Together(submit, submit, func() { submit(); w.ok(w.pool.Close()) })
		w.wantOnceOrCanceled()
	})
}

func TestExploreOneCallbackStartsNoSecondThread(t *testing.T) {
	explore.Random(t, 800, func(r *explore.Run) {
		w, threads := &world{Run: r}, 0
		p := must(pool.New(pool.WithThreadInit(func() error { threads++; return nil })))
		gate := make(chan struct{})
		w.ok(p.Submit(func() { <-gate }))
		w.Settle()
		w.Check(threads == 1, "there is not just one thread for one callback")
		close(gate)
		w.ok(p.Close())
	})
}

func TestExploreASerialPoolAnswersEachCall(t *testing.T) {
	for _, withLoop := range []bool{false, true} {
		t.Run(fmt.Sprint("event loop ", withLoop), func(t *testing.T) {
			explore.Random(t, 1600, func(r *explore.Run) {
				var opts []pool.Option
				if woken := make(chan struct{}, 16); withLoop {
					opts = append(opts, serialpool.WithEventLoop(func() { <-woken }, func() { woken <- struct{}{} }))
				}
				w, p := &world{Run: r}, must(serialpool.New(opts...))
				caller := func() {
					for range 2 {
						mine, before := errors.New("mine"), false
						w.ok(p.Submit(func() { before = true }))
						err := p.Call(ctx, func() error { w.Check(before, "a call overtook a function"); return mine })
						w.Check(errors.Is(err, mine), "Call returned %v", err)
					}
				}
				w.Together(caller, caller)
				w.ok(p.Close())
			})
		})
	}
}

// Each of these could look like a deadlock for a moment, and none is one.
func TestExploreNoLegalNestedWaitIsRefused(t *testing.T) {
	eachPool(t, 2, 3000, func(w *world) {
		other := environ.CallbackEnviron{Pool: must(pool.New(pool.WithMaxWorkers(1)))}
		o, view := w.newWork(), environ.CallbackEnviron{Pool: must(w.pool.Limited(1))}
		leaf := task.Run(w.env, func(*work.Instance) (int, error) {
			return 0, task.For(ctx, view, 2, func(int) error { w.body(); return nil })
		})
		across := task.Run(other, func(*work.Instance) (int, error) { return leaf.Wait(ctx) })
		must(task.Run(w.env, func(in *work.Instance) (int, error) {
			must(task.Run(view, w.task).Join(in))
			must(across.Wait(ctx))
			return 0, errors.Join(o.Submit(), o.WaitForCallbacks(ctx, false), other.Pool.Close())
		}).Wait(ctx))
	})
}

func TestExploreExactlyOneWaitOfACycleIsRefused(t *testing.T) {
	eachPool(t, 2, 3000, func(w *world) {
		var started sync.WaitGroup
		started.Add(2)
		refusals := 0
		waiter := func() {
			o := w.newWork()
			_, err := task.Run(w.env, func(*work.Instance) (int, error) {
				started.Done()
				started.Wait()
				return 0, errors.Join(o.Submit(), o.WaitForCallbacks(ctx, false))
			}).Wait(ctx)
			if errors.Is(err, pool.ErrDeadlock) {
				refusals++
			}
		}
		w.Together(waiter, waiter)
		w.Check(refusals == 1, "%d waits were refused", refusals)
	})
}

func TestExploreHelpersOfAFullLimitedPoolMissNoPermit(t *testing.T) {
	eachPool(t, 2, 3000, func(w *world) {
		view := environ.CallbackEnviron{Pool: must(w.pool.Limited(1))}
		var joined sync.WaitGroup
		joined.Add(2)
		joiner := func() {
			must(task.Run(w.env, func(in *work.Instance) (int, error) {
				defer joined.Wait() // so that this worker does not take the other's task
				defer joined.Done()
				return task.Run(view, w.task).Join(in)
			}).Wait(ctx))
		}
		w.Together(joiner, joiner)
	})
}

func TestExploreACycleThatANewFunctionOfAGroupCompletesIsCut(t *testing.T) {
	eachPool(t, 1, 3000, func(w *world) {
		other := environ.CallbackEnviron{Pool: must(pool.New(pool.WithMaxWorkers(1)))}
		g, held := task.NewGroup(ctx, w.env), make(chan struct{})
		waiter := task.Run(other, func(*work.Instance) (int, error) { <-held; return 0, g.Wait() })
		w.ok(w.pool.Submit(func() { close(held); _, _ = waiter.Wait(ctx) })) // it may be refused
		<-held
		g.Go(func(context.Context) error { return nil })
		must(waiter.Wait(ctx))
		w.ok(other.Pool.Close())
	})
}
