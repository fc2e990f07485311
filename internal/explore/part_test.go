//go:build explore

package explore_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A step submits a function and takes part in running it.
type step func(w *world, fn func()) error

func joinStep(w *world, fn func()) error {
	_, err := task.Run(w.env, func(*work.Instance) (int, error) { fn(); return 0, nil }).Join(nil)
	return err
}

func loopStep(w *world, fn func()) error {
	return task.For(ctx, w.env, 1, func(int) error { fn(); return nil })
}

func groupStep(w *world, fn func()) error {
	g := task.NewGroup(ctx, w.env)
	g.Go(plain(fn))
	return g.Wait()
}

func plain(fn func()) func(context.Context) error {
	return func(context.Context) error { fn(); return nil }
}

func eachStep(t *testing.T, most, runs int, scenario func(*world, step)) {
	for name, run := range map[string]step{"Join": joinStep, "For": loopStep, "Group": groupStep} {
		t.Run(name, func(t *testing.T) { eachPool(t, most, runs, func(w *world) { scenario(w, run) }) })
	}
}

func TestExploreWaitersTakePartWithinTheMaximumAndStrandNothing(t *testing.T) {
	for most := 1; most <= 2; most++ {
		t.Run(fmt.Sprint("maximum ", most), func(t *testing.T) {
			eachStep(t, most, 100, func(w *world, run step) {
				running := 0
				counted := func() {
					running++
					w.Check(running <= most, "%d run at once", running)
					w.body()
					running--
				}
				twice := func() { w.ok(errors.Join(run(w, counted), run(w, counted))) }
				w.Together(twice, twice, func() { w.ok(w.pool.Submit(counted)) }, func() {
					w.ok(w.pool.CallPriority(ctx, priority.Low, func() error { counted(); return nil }))
				})
				w.Settle()
				w.Check(w.ran == 6, "%d of 6 callbacks ran", w.ran)
			})
		})
	}
}

func TestExploreWhatAWaiterMayRunRunsOnceOrIsReported(t *testing.T) {
	eachStep(t, 2, 200, func(w *world, run step) {
		closed := false
		waiter := func() {
			ran := 0
			err := run(w, func() { w.body(); w.Check(!closed, "a function ran after Close"); ran++ })
			reported := errors.Is(err, pool.ErrClosed) || errors.Is(err, pool.ErrCanceled)
			w.Check(err == nil && ran == 1 || reported && ran == 0, "it ran %d times, and gave %v", ran, err)
		}
		w.Together(waiter, waiter, func() { must(w.pool.CancelPending()) }, func() { w.ok(w.root.Close()); closed = true })
	})
}

func TestExploreAWaiterKeepsToTheOrderOfAPoolOfOne(t *testing.T) {
	eachStep(t, 1, 150, func(w *world, run step) {
		w.ok(w.pool.Submit(w.body))
		w.ok(run(w, func() { w.Check(w.ran == 1, "a function was overtaken") }))
		task.Run(w.env, w.task)
		w.ok(run(w, func() { w.Check(w.ran == 2, "a task was overtaken") }))
	})
}

func TestExploreAWaiterStartsNothingWhileUrgentWorkIsQueued(t *testing.T) {
	eachStep(t, 1, 100, func(w *world, run step) {
		w.ok(w.pool.SubmitPriority(priority.High, w.body))
		w.ok(run(w, func() { w.Check(w.ran == 1, "an urgent function was overtaken") }))
	})
}

// The waiter looks at the queues, and only then do the urgent callback and the one that it waits for come.
func TestExploreAWaiterDoesNotRelyOnAnEarlierLook(t *testing.T) {
	eachPool(t, 1, 1500, func(w *world) {
		g := task.NewGroup(ctx, w.env)
		g.Go(plain(func() {}))
		w.Together(func() { w.ok(g.Wait()) }, func() {
			w.ok(w.pool.SubmitPriority(priority.High, w.body))
			g.Go(plain(func() { w.Check(w.ran == 1, "an urgent function was overtaken") }))
		})
	})
}

func TestExploreAWaiterGivesWayToWhatItsFunctionSubmits(t *testing.T) {
	eachPool(t, 1, 200, func(w *world) {
		submitted := uint64(0)
		urge := func() {
			w.Check(w.ran == submitted, "an urgent function was overtaken")
			w.ok(w.pool.SubmitPriority(priority.High, w.body))
			submitted++
		}
		w.ok(task.For(ctx, w.env, 3, func(int) error { urge(); return nil }))
		w.Settle()
		g := task.NewGroup(ctx, w.env)
		for range 3 {
			g.Go(plain(urge))
		}
		w.ok(g.Wait())
	})
}

func TestExploreLoopsThatFollowEachOtherCoverEachIndexAndLeaveThePoolIdle(t *testing.T) {
	eachPool(t, 2, 200, func(w *world) {
		w.Together(func() {
			for range 3 {
				var runs [3]int
				err := task.ForRange(ctx, w.env, len(runs), func(lo, hi int) error {
					for i := lo; i < hi; i++ {
						w.body()
						runs[i]++
					}
					return nil
				})
				w.Check(err == nil && runs == [...]int{1, 1, 1} || errors.Is(err, pool.ErrCanceled) && slices.Max(runs[:]) <= 1, "%v, and %v", runs, err)
			}
		}, func() { must(w.pool.CancelPending()) }, func() { w.ok(w.pool.Wait(ctx)) })
		w.ok(w.pool.Wait(ctx))
	})
}

// solo is the count of indices with which a loop starts solo in this build, and soloTime is how long it stays so.
const (
	solo     = 5
	soloTime = 500 * time.Microsecond
)

func TestExploreASoloLoopThatBlocksGetsWorkers(t *testing.T) {
	eachPool(t, 2, 100, func(w *world) {
		series := func() error {
			for _, pause := range []time.Duration{0, soloTime / 2, soloTime, 0} {
				last, reached := context.WithCancel(ctx)
				w.ok(task.For(ctx, w.env, solo, func(i int) error {
					w.body()
					switch {
					case i == 0 && pause == 0:
						<-last.Done()
					case i == 0:
						time.Sleep(pause) // so that its end races with the timer
					case i == solo-1:
						reached()
					}
					return nil
				}))
			}
			return nil
		}
		w.ok(series())
		must(task.Run(w.env, func(*work.Instance) (int, error) { return 0, series() }).Wait(ctx))
		w.Check(w.ran == 2*4*solo, "%d bodies ran", w.ran)
	})
}

func TestExploreASoloLoopStartsNothingAfterAClose(t *testing.T) {
	eachPool(t, 2, 300, func(w *world) {
		closed := false
		w.Together(func() {
			err := task.For(ctx, w.env, solo, func(int) error { w.body(); w.Check(!closed, "a body ran after Close"); return nil })
			w.Check(err == nil && w.ran == solo || errors.Is(err, pool.ErrClosed) && w.ran == 0, "%d bodies ran, and it gave %v", w.ran, err)
		}, func() { w.ok(w.root.Close()); closed = true })
	})
}

func TestExploreASoloLoopIsNotOvertakenByThePoolsFirstLowCallback(t *testing.T) {
	eachPool(t, 2, 200, func(w *world) {
		began, low := make(chan struct{}), make(chan struct{})
		w.Together(func() {
			w.ok(task.For(ctx, w.env, solo, func(i int) error {
				w.body()
				if i == 0 {
					close(began)
					<-low
				}
				return nil
			}))
		}, func() {
			<-began
			w.ok(w.pool.SubmitPriority(priority.Low, func() {
				w.Check(w.ran == solo, "it started after %d bodies", w.ran)
				close(low)
			}))
		})
	})
}

func TestExploreASoloLoopStartsNothingAfterTerminate(t *testing.T) {
	eachPool(t, 1, 20, func(w *world) {
		err := task.For(ctx, w.env, solo, func(int) error { w.body(); return w.root.Terminate(ctx) })
		w.Check(errors.Is(err, pool.ErrCanceled) && w.ran == 1, "%d bodies ran, and it gave %v", w.ran, err)
	})
}

func TestExploreAFunctionStaysWithItsGroupThoughAWaitRacesWithIt(t *testing.T) {
	eachPool(t, 2, 200, func(w *world) {
		add := func(g *task.Group) {
			g.Go(func(ctx context.Context) error {
				w.Check(ctx == g.Context(), "a function has another group's context")
				w.body()
				return nil
			})
		}
		first := task.NewGroup(ctx, w.env)
		w.Together(func() { add(first); add(first) }, func() {
			w.ok(first.Wait())
			second := task.NewGroup(ctx, w.env)
			add(second)
			w.ok(second.Wait())
		})
		w.ok(first.Wait())
		w.Check(w.ran == 3, "%d of 3 functions ran", w.ran)
	})
}

func TestExploreALoopDoesNotInheritThePositionOfTheLast(t *testing.T) {
	eachPool(t, 2, 300, func(w *world) {
		w.ok(task.ForRange(ctx, w.env, 3, func(int, int) error { w.body(); return nil }))
		release, urgent := make(chan struct{}), environ.CallbackEnviron{Pool: w.pool, Priority: priority.High}
		for range 2 {
			task.Run(urgent, func(*work.Instance) (int, error) { <-release; return 0, nil })
		}
		g, groupRan := task.NewGroup(ctx, w.env), false
		g.Go(plain(func() { groupRan = true }))
		w.Together(func() {
			w.ok(task.ForRange(ctx, w.env, 1, func(int, int) error {
				w.Check(groupRan, "the loop overtook an older Group")
				close(release)
				return nil
			}))
		}, func() {
			w.Settle()
			release <- struct{}{}
		})
		w.ok(g.Wait())
	})
}
