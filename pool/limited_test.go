package pool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

func TestLimitedPoolIsBoundByEveryAncestor(t *testing.T) {
	each(t, allKinds, 3, func(t *testing.T, parent *pool.Pool) {
		p := limit(t, parent, 5)
		turnstile(t, p, 10)
		wantRunning(t, p, 3)
		testkit.OK(t, parent.SetMaxWorkers(8))
		wantRunning(t, p, 5)
	})
}

func TestLimitedPoolHasNoMinimum(t *testing.T) {
	p := limited(t, 2)
	wantInvalid(t, p.SetMinWorkers(1), "SetMinWorkers")
	wantBounds(t, p, 0, 2)
}

func TestEveryLimitInATreeHoldsUnderAFlood(t *testing.T) {
	each(t, ownerKinds, 4, func(t *testing.T, root *pool.Pool) {
		var inRoot gauge
		var producers sync.WaitGroup
		for range 2 {
			var inBranch gauge
			branch := limit(t, root, 3)
			for n := range int32(3) {
				var inLeaf gauge
				leaf := limit(t, branch, int(n+1))
				producers.Go(func() {
					for i := range 100 {
						testkit.Is(t, leaf.SubmitPriority(levels[i%3], func() {
							inRoot.around(t, 4, func() { inBranch.around(t, 3, inLeaf.within(t, n+1)) })
						}), nil)
					}
					testkit.Is(t, leaf.Wait(t.Context()), nil)
					wantTotals(t, leaf, 100, 0)
				})
			}
		}
		producers.Wait()
	})
}

func TestLimitOfOneIsAnOrderedQueue(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, parent *pool.Pool) {
		queues := make([]*pool.Pool, 20)
		for q := range queues {
			queues[q] = limit(t, parent, 1)
		}
		next := make([]int, len(queues)) // ordered by the queues alone, as the race detector checks
		for i := range 200 {
			for q, queue := range queues {
				submit(t, queue, 1, func() {
					if next[q] != i {
						t.Errorf("queue %d ran callback %d in place of %d", q, i, next[q])
					}
					next[q]++
				})
			}
		}
		drain(t, parent)
		equal(t, "callbacks run", next, slices.Repeat([]int{200}, len(queues)))
	})
}

func TestLimitedPoolHasOnePlaceALevelInItsParentsLine(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, parent *pool.Pool) {
		var events testkit.Log
		a, b := limit(t, parent, 2), limit(t, parent, 2)
		release := testkit.Hold(t, parent)
		testkit.OK(t, a.SubmitPriority(priority.Low, events.Func("a low")))
		submit(t, a, 3, events.Func("a"))
		submit(t, parent, 2, events.Func("parent"))
		submit(t, b, 2, events.Func("b"))
		testkit.OK(t, b.SubmitPriority(priority.High, events.Func("b high")))
		release()
		drain(t, parent)
		events.Want(t, "b high", "a", "parent", "parent", "b", "a", "b", "a", "a low")
	})
}

func TestFullLimitedPoolIsPassedOver(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, parent *pool.Pool) {
		var events testkit.Log
		p := limit(t, parent, 1)
		release := testkit.Hold(t, p)
		testkit.OK(t, p.SubmitPriority(priority.High, events.Func("limited high")))
		testkit.OK(t, parent.SubmitPriority(priority.Low, events.Func("parent low")))
		synctest.Wait()
		events.Want(t, "parent low")
		release()
		drain(t, parent)
		events.Want(t, "parent low", "limited high")
	})
}

func TestLimitedPoolKeepsItsOwnQueueAndCounters(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, parent *pool.Pool) {
		a, b := limit(t, parent, 1), limit(t, parent, 1)
		release := testkit.Hold(t, parent)
		submit(t, parent, 1, nop)
		submit(t, a, 2, nop)
		submit(t, b, 4, nop)
		equal(t, "callbacks queued in the parent", parent.Stats().QueuedNormal, 1)
		cancelPending(t, parent, 1)
		cancelPending(t, a, 2)
		release()
		drain(t, parent)
		wantTotals(t, parent, 1, 1)
		wantTotals(t, a, 0, 2)
		wantTotals(t, b, 4, 0)
	})
}

func TestEmptiedLimitedPoolNeedsNoWorkerToWaitOrClose(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, parent *pool.Pool) {
		testkit.Hold(t, parent)
		testkit.OK(t, limit(t, parent, 1).Close())

		p := limit(t, parent, 1)
		submit(t, p, 3, nop)
		waited, closed := blocked(t, waitFor(t, p)), blocked(t, p.Close)
		cancelPending(t, p, 3)
		testkit.OK(t, errors.Join(<-waited, <-closed))
	})
}

func TestClosingALimitedPoolLeavesItsParentAndSiblingsOpen(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, parent *pool.Pool) {
		p, sibling := limit(t, parent, 1), limit(t, parent, 1)
		submit(t, p, 1, func() { <-p.Context().Done() })
		testkit.Is(t, p.Shutdown(brief(t)), context.DeadlineExceeded)
		for _, open := range []*pool.Pool{parent, sibling} {
			testkit.OK(t, inside(t, open, open.Context().Err))
		}
	})
}

func TestClosingAParentDrainsAndClosesItsDescendants(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, parent *pool.Pool) {
		idle, child := limit(t, parent, 1), limit(t, parent, 1)
		grandchild := limit(t, child, 1)
		release := testkit.Hold(t, grandchild)
		submit(t, grandchild, 3, nop)
		closed := blocked(t, parent.Close)
		descendants := []*pool.Pool{idle, child, grandchild}
		for _, p := range descendants {
			wantRefusals(t, p)
		}
		release()
		testkit.OK(t, <-closed)
		wantTotals(t, grandchild, 4, 0)
		for _, p := range descendants {
			testkit.Is(t, p.Context().Err(), context.Canceled)
			testkit.OK(t, p.Close())
		}
	})
}

func TestParentsCloseRacingWithSubmissionsLosesNone(t *testing.T) {
	for _, k := range allKinds {
		bubble(t, k.name, func(t *testing.T) {
			for seed := range uint64(20) {
				parent := k.open(t, 2)
				p := limit(t, parent, 2)
				var l ledger
				l.race(t, p, seed, func(*rand.Rand) {
					testkit.Is(t, parent.Close(), nil)
					s := p.Stats()
					equal(t, "callbacks completed as Close returns", s.Completed, s.Submitted)
				})
			}
		})
	}
}

func TestLimitedCallbackIsItsAncestorsOwn(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, parent *pool.Pool) {
		p := limit(t, limit(t, parent, 2), 2)
		testkit.Is(t, inside(t, p, waitFor(t, parent)), pool.ErrDeadlock)
		testkit.OK(t, inside(t, p, parent.Close))
		wantRefusals(t, parent)
	})
}

func TestWaitingForALimitedPoolIsADeadlockOnlyBehindTheCaller(t *testing.T) {
	for maximum, want := range map[int]error{1: pool.ErrDeadlock, 2: nil} {
		t.Run(fmt.Sprint("maximum ", maximum), func(t *testing.T) {
			each(t, allKinds, maximum, func(t *testing.T, parent *pool.Pool) {
				for _, caller := range []*pool.Pool{parent, limit(t, parent, 1)} {
					p := limit(t, parent, 3)
					testkit.OK(t, inside(t, caller, waitFor(t, p)))
					testkit.Is(t, inside(t, caller, func() error {
						testkit.Is(t, p.Submit(func() { time.Sleep(time.Minute) }), nil)
						return p.Wait(t.Context())
					}), want)
					drain(t, p)
					wantTotals(t, p, 1, 0)
				}
			})
		})
	}
}

func TestCloseThatWouldDeadlockChangesNothing(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, parent *pool.Pool) {
		p := limit(t, parent, 1)
		testkit.Is(t, inside(t, parent, func() error { return errors.Join(p.Submit(nop), p.Close()) }), pool.ErrDeadlock)
		meet(t, p, 1, nop)
		wantTotals(t, p, 2, 0)
	})
}

func TestLimitedPoolWhoseDescendantHasRunDryIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := plain(t, 1)
		outer := limit(t, root, 2)
		inner := limit(t, outer, 2)
		release, result := testkit.Hold(t, inner), make(chan error)
		submit(t, inner, 1, func() {
			testkit.Is(t, root.SubmitPriority(priority.High, func() { result <- errors.Join(outer.Wait(t.Context()), outer.Close()) }), nil)
		})
		release()
		testkit.OK(t, <-result)
	})
}

func TestALimitedPoolHasItsOwnOptionsOrElseItsParents(t *testing.T) {
	var events testkit.Log
	own := func(name string) []pool.Option {
		return []pool.Option{
			pool.WithName(name),
			pool.WithPanicHandler(func(*pool.PanicError) { events.Add(name + " handles") }),
			pool.WithObserver(func(o pool.Observation) { events.Add(name + " observes " + o.Pool) }),
		}
	}
	parent := plain(t, 1, own("parent")...)
	child := limit(t, parent, 1, own("child")...)
	for _, p := range []*pool.Pool{limit(t, parent, 1), child, limit(t, child, 1, pool.WithName("grandchild"))} {
		submit(t, p, 1, func() { panic(errBoom) })
		drain(t, p)
		label, _ := pprof.Label(p.Context(), "threadpool")
		equal(t, "the label", label, p.Stats().Name)
	}
	events.Want(t, "parent observes parent", "parent handles", "child observes child", "child handles", "child observes grandchild", "child handles")
}

func TestALimitedPoolRefusesOptionsForWorkers(t *testing.T) {
	p := plain(t, 1)
	for _, opt := range []pool.Option{
		nil, pool.WithMinWorkers(0), pool.WithMaxWorkers(1), pool.WithIdleTimeout(time.Second), pool.WithPinnedThreads(),
		pool.WithThreadInit(succeed), pool.WithThreadExit(nop), pool.WithCPUs(0), pool.WithQueueLimit(-1),
	} {
		_, err := p.Limited(1, pool.WithName("fine"), opt)
		wantInvalid(t, err, "Limited")
	}
}
