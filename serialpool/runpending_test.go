package serialpool_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
)

// runPending calls RunPending, which must run n callbacks.
func runPending(t *testing.T, p *serialpool.Pool, n int) {
	t.Helper()
	got, err := p.RunPending()
	testkit.Is(t, err, nil)
	equal(t, "callbacks run", got, n)
}

// modal runs test from each place where a modal loop can start.
func modal(t *testing.T, test func(*testing.T, *serialpool.Pool), opts ...pool.Option) {
	settled := func(t *testing.T, p *serialpool.Pool) {
		testkit.OK(t, p.Wait(t.Context()))
		s := p.Stats()
		equal(t, "callbacks running afterwards", s.Running, 0)
		equal(t, "callbacks submitted", s.Submitted, s.Completed+s.Canceled)
	}
	t.Run("in a callback", func(t *testing.T) {
		each(t, func(t *testing.T, p *serialpool.Pool) {
			onThread(t, p, func() { test(t, p) })
			settled(t, p)
		}, opts...)
	})
	t.Run("in an event handler", func(t *testing.T) {
		withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
			l.handle(func() { test(t, p) })
			settled(t, p)
		}, opts...)
	})
}

func TestRunPendingOffTheThreadIsInvalid(t *testing.T) {
	p := open(t)
	testkit.Hold(t, p)
	testkit.OK(t, p.Submit(nop))
	try := func() {
		n, err := p.RunPending()
		testkit.Is(t, err, pool.ErrInvalid)
		equal(t, "callbacks run", n, 0)
	}
	try()
	onThread(t, open(t), try)
	equal(t, "callbacks queued", p.Stats().QueuedNormal, 1)
}

func TestRunPendingRunsTheQueueInPriorityOrder(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		runPending(t, p, 0)
		var events testkit.Log
		for _, level := range []priority.Level{priority.Low, priority.High, priority.Normal} {
			testkit.Is(t, p.SubmitPriority(level, events.Func(level.String())), nil)
		}
		runPending(t, p, 3)
		events.Want(t, "high", "normal", "low")
	})
}

func TestRunPendingRunsNoMoreThanWereQueued(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		testkit.Is(t, p.Submit(func() { testkit.Is(t, p.SubmitHigh(events.Func("newcomer")), nil) }), nil)
		testkit.Is(t, p.Submit(events.Func("overtaken")), nil)
		runPending(t, p, 2)
		events.Want(t, "newcomer")
		runPending(t, p, 1)
		events.Want(t, "newcomer", "overtaken")
	})
}

func TestRunPendingReachesWorksAndLimitedPools(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		env := p.Environ(priority.Normal)
		w, workErr := work.New(func(*work.Instance, *work.Work) { events.Add("work") }, env)
		view, viewErr := env.Pool.Limited(1)
		testkit.Is(t, errors.Join(workErr, viewErr), nil)
		testkit.Is(t, errors.Join(w.SubmitN(2), view.Submit(events.Func("view")), view.Submit(events.Func("view"))), nil)
		for ran := 1; ran > 0; {
			var err error
			ran, err = p.RunPending()
			testkit.Is(t, err, nil)
		}
		events.Want(t, "work", "view", "work", "view")
	})
}

func TestRunPendingNests(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		testkit.Is(t, p.Submit(func() {
			runPending(t, p, 1)
			testkit.Is(t, p.Wait(t.Context()), pool.ErrDeadlock)
			events.Add("dialog closed")
		}), nil)
		testkit.Is(t, p.Submit(events.Func("inner")), nil)
		runPending(t, p, 1)
		events.Want(t, "inner", "dialog closed")
	})
}

func TestRunPendingServesCallsFromOtherGoroutines(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		result := start(func() error { return p.Call(t.Context(), fail) })
		runPending(t, p, 1)
		testkit.Is(t, <-result, errBoom)
	})
}

func TestRunPendingCarriesOnAfterAHandledPanic(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		testkit.Is(t, errors.Join(p.Submit(func() { panic(errBoom) }), p.Submit(nop)), nil)
		runPending(t, p, 2)
		equal(t, "panics", p.Stats().Panicked, 1)
	}, pool.WithPanicHandler(func(*pool.PanicError) {}))
}

func TestRunPendingHelpsAClosingPoolDrain(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		testkit.Is(t, errors.Join(p.Submit(nop), p.Close()), nil)
		runPending(t, p, 1)
	})
}

func TestRunPendingKeepsTheEnclosingCallbackRunning(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		testkit.OK(t, work.Submit(func(outer *work.Instance) {
			outer.OnReturn(events.Func("outer returned"))
			testkit.Is(t, work.Submit(func(inner *work.Instance) {
				inner.OnReturn(events.Func("inner returned"))
			}, p.Environ(priority.Normal)), nil)
			runPending(t, p, 1)
			time.Sleep(time.Minute)
			outer.OnReturn(events.Func("outer still usable"))
		}, p.Environ(priority.Normal)))
		testkit.OK(t, p.Wait(t.Context()))
		events.Want(t, "inner returned", "outer still usable", "outer returned")
	})
}

func TestGoexitUnderRunPendingEndsTheEnclosingCallbackToo(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		testkit.OK(t, p.Submit(func() {
			defer events.Add("outer ended")
			testkit.Is(t, errors.Join(p.Submit(runtime.Goexit), p.Submit(events.Func("next"))), nil)
			n, err := p.RunPending()
			t.Errorf("RunPending returned %d, %v", n, err)
		}))
		testkit.OK(t, p.Wait(t.Context()))
		events.Want(t, "outer ended", "next")
		equal(t, "callbacks completed", p.Stats().Completed, 3)
	})
}

func TestModalLoopCannotRecoverAnotherCallbacksPanic(t *testing.T) {
	output, err := testkit.Subprocess(t, func() {
		p := open(t)
		onThread(t, p, func() {
			defer func() { fmt.Println("swallowed:", recover() != nil) }()
			testkit.Is(t, p.Submit(func() { testkit.Is(t, explode(), nil) }), nil)
			runPending(t, p, 1)
		})
	})
	if err == nil || strings.Contains(output, "swallowed") || !strings.Contains(output, "serialpool_test.explode") {
		t.Errorf("want a crash with the callback's stack, got %v:\n%s", err, output)
	}
}
