package pool_test

import (
	"cmp"
	"context"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/petermattis/goid"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// unpinnedKinds are those on which a Call runs on the caller's goroutine.
var unpinnedKinds = allKinds[:3]

// eachWait runs test for a Call that starts at once, and for one that has to wait its turn.
func eachWait(t *testing.T, kinds []kind, test func(*testing.T, *pool.Pool), opts ...pool.Option) {
	t.Run("at once", func(t *testing.T) { each(t, kinds, 1, test, opts...) })
	t.Run("queued", func(t *testing.T) {
		each(t, kinds, 1, func(t *testing.T, p *pool.Pool) {
			time.AfterFunc(time.Second, testkit.Hold(t, p))
			test(t, p)
		}, opts...)
	})
}

func TestCallRunsOnTheCallersGoroutineAndCountsAsRunning(t *testing.T) {
	eachWait(t, unpinnedKinds, func(t *testing.T, p *pool.Pool) {
		caller, before := goid.Get(), p.Stats().Submitted
		err := p.Call(t.Context(), func() error {
			equal(t, "the goroutine", goid.Get(), caller)
			equal(t, "running", p.Stats().Running, 1)
			if before == 0 {
				equal(t, "workers", p.Stats().Workers, 0)
			}
			return errBoom
		})
		equal(t, "fn's error, unwrapped", err == errBoom, true) //nolint:errorlint // that is the point
		wantTotals(t, p, before+1, 0)
	})
}

func TestCallOnAPinnedPoolRunsOnAWorkerAndRepeatsItsPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pinned(t, 1)
		worker := inside(t, p, goid.Get)
		for _, p := range []*pool.Pool{p, limit(t, p, 1)} {
			pe, _ := panicOf(func() { _ = p.Call(t.Context(), func() error { panic(goid.Get()) }) }).(*pool.PanicError)
			equal(t, "the goroutine that panicked", pe.Value, any(worker))
		}
	})
}

func panicOf(fn func()) (value any) {
	defer func() { value = recover() }()
	fn()
	return nil
}

func TestCallsPanicAndGoexitPassThroughAndFreeTheirPlace(t *testing.T) {
	eachWait(t, unpinnedKinds, func(t *testing.T, p *pool.Pool) {
		for _, value := range []any{"boom", &pool.PanicError{Value: "relayed"}} {
			got := panicOf(func() { _ = p.Call(t.Context(), func() error { panic(value) }) })
			equal(t, "the very value", got == value, true)
		}
		var exited sync.WaitGroup
		exited.Go(func() {
			_ = p.Call(t.Context(), func() error { runtime.Goexit(); return nil })
			t.Error("Call returned after Goexit")
		})
		exited.Wait()
		drain(t, p)
		equal(t, "panicked", p.Stats().Panicked, 2)
	}, pool.WithPanicHandler(func(pe *pool.PanicError) { t.Errorf("the handler got %v", pe.Value) }))
}

func TestCallsKeepToTheMaximumBesideOtherCallbacks(t *testing.T) {
	each(t, allKinds, 3, func(t *testing.T, p *pool.Pool) {
		fn := new(gauge).within(t, 3)
		var callers sync.WaitGroup
		for i := range 12 {
			callers.Go(func() {
				for range 200 {
					if i%4 == 0 {
						testkit.Is(t, p.Submit(fn), nil)
					}
					testkit.Is(t, p.CallPriority(t.Context(), levels[i%3], func() error { fn(); return nil }), nil)
				}
			})
		}
		callers.Wait()
		drain(t, p)
		wantTotals(t, p, 15*200, 0)
	})
}

func TestCallsTakeTheirTurnByPriority(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		var events testkit.Log
		call := func(level priority.Level, name string) {
			blocked(t, func() error {
				return p.CallPriority(t.Context(), level, func() error { events.Add(name); return nil })
			})
		}
		release := testkit.Hold(t, p)
		call(priority.Low, "low call")
		call(priority.Normal, "first call")
		submit(t, p, 1, events.Func("function"))
		call(priority.Normal, "second call")
		call(priority.Normal, "third call")
		call(priority.High, "high call")
		release()
		drain(t, p)
		events.Want(t, "high call", "first call", "function", "second call", "third call", "low call")
	})
}

func TestAQueuedCallNeverStartsIfItIsGivenUpOrDiscarded(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		release := testkit.Hold(t, p)
		never := func() error { t.Error("it ran"); return nil }
		testkit.Is(t, p.Call(brief(t), never), context.DeadlineExceeded)
		result := blocked(t, func() error { return p.Call(t.Context(), never) })
		cancelPending(t, p, 1)
		testkit.Is(t, <-result, pool.ErrCanceled)
		release()
		drain(t, p)
		wantTotals(t, p, 1, 2)
	})
}

func TestClosingWaitsForACallAndRefusesTheNext(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		var closing <-chan error
		testkit.OK(t, p.Call(t.Context(), func() error {
			testkit.Is(t, p.Wait(t.Context()), pool.ErrDeadlock)
			closing = blocked(t, p.Close)
			return p.Close()
		}))
		testkit.OK(t, <-closing)
		testkit.Is(t, p.Call(t.Context(), succeed), pool.ErrClosed)
	})
}

func TestCallNeedsOnlyThePermitsThatTheCallerLacks(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		other, left, right := plain(t, 1), limit(t, p, 1), limit(t, p, 1, pool.WithQueueLimit(0))
		var enter func(pools ...*pool.Pool) error
		enter = func(pools ...*pool.Pool) error {
			if len(pools) == 0 {
				equal(t, "running", [3]int{p.Stats().Running, left.Stats().Running, right.Stats().Running}, [3]int{1, 1, 1})
				return errBoom
			}
			return pools[0].Call(t.Context(), func() error { return enter(pools[1:]...) })
		}
		testkit.Is(t, enter(p, left, left, right, p, right, other, left, p), errBoom)
		testkit.Is(t, inside(t, left, func() error { return enter(p, other, right) }), errBoom)
	})
}

func TestACallFromAParentWaitsForItsLimitedPool(t *testing.T) {
	each(t, ownerKinds, 3, func(t *testing.T, p *pool.Pool) {
		child, fn := limit(t, p, 1), new(gauge).within(t, 1)
		submit(t, p, 200, func() {
			testkit.Is(t, child.Submit(fn), nil)
			testkit.Is(t, child.Call(t.Context(), func() error { fn(); return nil }), nil)
		})
		drain(t, p)
		wantTotals(t, child, 400, 0)
		meet(t, p, 3, nop) // no permit has been lost
	})
}

func TestOneOfTwoCallsThatWaitForEachOthersPoolIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := plain(t, 1, pool.WithName("a")), plain(t, 1, pool.WithName("b"))
		results := make(chan error)
		cross := func(from, to *pool.Pool, after time.Duration) {
			results <- from.Call(t.Context(), func() error { time.Sleep(after); return to.Call(t.Context(), succeed) })
		}
		go cross(a, b, time.Second)
		go cross(b, a, 2*time.Second)
		first, second := <-results, <-results
		err := cmp.Or(first, second)
		testkit.Is(t, err, pool.ErrDeadlock)
		equal(t, "one succeeded", first == nil || second == nil, true)
		equal(t, "it names both", strings.Contains(err.Error(), `"a"`) && strings.Contains(err.Error(), `"b"`), true)
	})
}

func TestACallHelpsItsPoolAndClosesTheLocalsThatThatOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events testkit.Log
		p := plain(t, 1)
		local := work.NewLocal(func() (int, error) { return 0, nil }, func(int) { events.Add("closed") })
		wantOutcome(t, task.Run(environ.CallbackEnviron{Pool: plain(t, 1)}, func(in *work.Instance) (int, error) {
			return 0, p.Call(t.Context(), func() error {
				defer events.Add("waited")
				_, err := task.Run(environ.CallbackEnviron{Pool: p}, local.Get).Join(in)
				return err
			})
		}), nil)
		events.Want(t, "waited", "closed")
	})
}

func TestACallIsObservedAndInASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []pool.Observation
		outer := plain(t, 1)
		p := limit(t, plain(t, 1), 1, pool.WithName("inner"), pool.WithObserver(func(o pool.Observation) { seen = append(seen, o) }))
		result := blocked(t, func() error {
			return outer.Call(t.Context(), func() error { return p.CallPriority(t.Context(), priority.Low, sleepForAMinute) })
		})
		running := p.Snapshot().Running
		equal(t, "callbacks", len(running), 1)
		equal(t, "its function", strings.HasSuffix(running[0].Func, ".sleepForAMinute"), true)
		equal(t, "its pool and age", running[0].Pool == "inner" && running[0].Age > 0, true)
		testkit.OK(t, <-result)
		equal(t, "observed", seen, []pool.Observation{{Pool: "inner", Priority: priority.Low, Ran: time.Minute}})
	})
}

func sleepForAMinute() error { time.Sleep(time.Minute); return nil }

func TestCallRefusesBadArguments(t *testing.T) {
	var noContext context.Context
	p := plain(t, 1)
	wantInvalid(t, p.Call(t.Context(), nil), "Call nil")
	wantInvalid(t, p.Call(noContext, succeed), "Call nil")
	wantInvalid(t, p.CallPriority(t.Context(), 7, succeed), "CallPriority 7")
	wantInvalid(t, new(pool.Pool).Call(t.Context(), succeed), "Call zero")
}

func TestACallFromAParentOvertakesNothingThatAnotherWorkerCanStart(t *testing.T) {
	each(t, ownerKinds, 8, func(t *testing.T, p *pool.Pool) {
		child := limit(t, p, 1)
		for range 100 {
			var events testkit.Log
			testkit.OK(t, inside(t, p, func() error {
				submit(t, child, 1, events.Func("function"))
				return child.Call(t.Context(), func() error { events.Add("call"); return nil })
			}))
			drain(t, p)
			events.Want(t, "function", "call")
		}
	})
}
