package serialpool_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
)

// An ending is how a call came back to its caller.
type ending struct {
	returned bool // false after a panic or Goexit
	err      error
	panicked any
}

func endingOf(call func() error) (e ending) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { e.panicked = recover() }()
		e.err = call()
		e.returned = true
	}()
	<-done
	return e
}

func goexit() error { runtime.Goexit(); return nil }

func TestCallEndsAsADirectCallWould(t *testing.T) {
	unwanted := pool.WithPanicHandler(func(e *pool.PanicError) { t.Errorf("the handler got %v", e) })
	each(t, func(t *testing.T, p *serialpool.Pool) {
		id := p.ThreadID()
		queued := func(fn func() error) error { return p.Call(t.Context(), fn) }
		inline := func(fn func() error) error { return queued(func() error { return queued(fn) }) }
		for name, call := range map[string]func(func() error) error{"queued": queued, "inline": inline} {
			end := func(fn func() error) ending { return endingOf(func() error { return call(fn) }) }
			equal(t, name+" success", end(succeed), ending{returned: true})
			equal(t, name+" failure", end(fail), ending{returned: true, err: errBoom})
			equal(t, name+" Goexit", end(goexit), ending{})

			e, ok := end(explode).panicked.(*pool.PanicError)
			if !ok || e.Value != any(errBoom) || !bytes.Contains(e.Stack, []byte("serialpool_test.explode")) {
				t.Errorf("%s panic = %#v, want a *PanicError with the value and its stack", name, e)
			}
		}
		onThread(t, p, func() { equal(t, "thread", p.ThreadID(), id) })
	}, unwanted)
}

func TestCallsPanicNeedsNoHandler(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		if e := endingOf(func() error { return p.Call(t.Context(), explode) }); e.panicked == nil {
			t.Errorf("Call ended with %+v, want a panic", e)
		}
		testkit.OK(t, p.Call(t.Context(), succeed))
	})
}

func TestCallsPanicCrashesACallerThatDoesNotRecover(t *testing.T) {
	output, err := testkit.Subprocess(t, func() { testkit.OK(t, open(t).Call(t.Context(), explode)) })
	if err == nil || !strings.Contains(output, "boom") || !strings.Contains(output, "serialpool_test.explode") {
		t.Errorf("want a crash that shows the function's stack, got %v:\n%s", err, output)
	}
}

func TestEvalReturnsTheValueAndTheError(t *testing.T) {
	p := open(t)
	got, err := serialpool.Eval(t.Context(), p, func() (bool, error) { return p.OnThread(), errBoom })
	testkit.Is(t, err, errBoom)
	equal(t, "value", got, true)

	testkit.OK(t, p.Close())
	got, err = serialpool.Eval(t.Context(), p, func() (bool, error) { return true, nil })
	testkit.Is(t, err, pool.ErrClosed)
	equal(t, "value after Close", got, false)
}

func TestCallOnItsOwnThreadRunsInlineUntilThePoolIsClosing(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		onThread(t, p, func() {
			testkit.Is(t, p.SubmitHigh(events.Func("queued")), nil)
			testkit.Is(t, p.CallPriority(t.Context(), priority.Low, record(&events, "inline")), nil)
			testkit.Is(t, p.Close(), nil)
			testkit.Is(t, p.Call(t.Context(), record(&events, "closing")), pool.ErrClosed)
		})
		testkit.OK(t, p.Close())
		events.Want(t, "inline", "queued")
	}, pool.WithQueueLimit(1))
}

func TestCallWithAnEndedContextNeverStarts(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		try := func() { testkit.Is(t, p.Call(ctx, fail), context.Canceled) }
		for range 100 {
			try()
			onThread(t, p, try)
		}
	})
}

func TestQueuedCallIsAbandonedWhen(t *testing.T) {
	for name, test := range map[string]struct {
		happen func(t *testing.T, p *serialpool.Pool, cancel func())
		want   error
	}{
		"its context ends": {func(_ *testing.T, _ *serialpool.Pool, cancel func()) { cancel() }, context.Canceled},
		"it is discarded": {func(t *testing.T, p *serialpool.Pool, _ func()) {
			n, err := p.CancelPending()
			testkit.OK(t, err)
			equal(t, "callbacks discarded", n, 1)
		}, pool.ErrCanceled},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, p *serialpool.Pool) {
				var events testkit.Log
				release := testkit.Hold(t, p)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				result := start(func() error { return p.Call(ctx, record(&events, "abandoned")) })
				testkit.Is(t, p.Call(t.Context(), succeed), pool.ErrQueueFull)
				test.happen(t, p, cancel)
				testkit.Is(t, <-result, test.want)

				equal(t, "callbacks queued", p.Stats().QueuedNormal, 0)
				testkit.OK(t, p.Submit(events.Func("in its place")))
				release()
				testkit.OK(t, p.Close())
				events.Want(t, "in its place")
				equal(t, "stats", p.Stats(), pool.Stats{
					MinWorkers: 1, MaxWorkers: 1, Submitted: 3, Completed: 2, Canceled: 1, Rejected: 1,
				})
			}, pool.WithQueueLimit(1))
		})
	}
}

func TestStartedCallOutlastsItsContext(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.Is(t, p.Call(ctx, func() error { time.Sleep(time.Hour); return errBoom }), errBoom)
	})
}

func TestCallRanExactlyIfItSaysSoWhateverRaces(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var ran, reported atomic.Uint64
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				for round := range 300 {
					ctx, cancel := context.WithCancel(t.Context())
					switch {
					case caller == 0 && round == 290:
						callers.Go(func() { testkit.Is(t, p.Close(), nil) })
					case round%7 == 0:
						callers.Go(func() { _, err := p.CancelPending(); testkit.Is(t, err, nil) })
					case round%2 == 0:
						callers.Go(cancel)
					}
					finished := false // ordered by Call alone, as the race detector checks
					err := p.Call(ctx, func() error { ran.Add(1); runtime.Gosched(); finished = true; return nil })
					cancel()
					equal(t, fmt.Sprint("finished, with error ", err), finished, err == nil)
					if err == nil {
						reported.Add(1)
					} else if !errors.Is(err, context.Canceled) && !errors.Is(err, pool.ErrCanceled) {
						testkit.Is(t, err, pool.ErrClosed)
					}
				}
			})
		}
		callers.Wait()
		s := p.Stats()
		equal(t, "functions run", ran.Load(), reported.Load())
		equal(t, "callbacks completed", s.Completed, reported.Load())
		equal(t, "callbacks submitted", s.Submitted, s.Completed+s.Canceled)
	})
}

func TestEachCallerGetsItsOwnResult(t *testing.T) {
	p := open(t)
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := range 500 {
				want := [2]int{caller, i}
				got, err := serialpool.Eval(t.Context(), p, func() ([2]int, error) { return want, nil })
				testkit.Is(t, err, nil)
				equal(t, "result", got, want)
			}
		})
	}
	callers.Wait()
}

func TestFinishedCallKeepsNoReference(t *testing.T) {
	p := open(t)
	fn, wantCollected := testkit.Tracked(t)
	onThread(t, p, fn)
	wantCollected()
}

func TestAbandonedCallKeepsNoReference(t *testing.T) {
	p := open(t)
	testkit.Hold(t, p)
	fn, wantCollected := testkit.Tracked(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	testkit.Is(t, p.Call(ctx, func() error { fn(); return nil }), context.DeadlineExceeded)
	wantCollected()
}

// The worker gets to the call before its caller has woken to withdraw it.
func TestCallNeverStartsIfTheCallbackBeforeItEndsItsContext(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		var events testkit.Log
		for range 50 {
			ctx, cancel := context.WithCancel(t.Context())
			release := testkit.Hold(t, p)
			testkit.OK(t, p.Submit(cancel))
			result := start(func() error { return p.Call(ctx, record(&events, "started")) })
			release()
			testkit.Is(t, <-result, context.Canceled)
		}
		events.Want(t)
	})
}

// Calls in quick succession go straight to the spinning worker, and a Goexit ends that spin.
func TestCallOnItsOwnThreadRunsInlineAfterAGoexitAmidQuickCalls(t *testing.T) {
	for range 10 {
		synctest.Test(t, func(t *testing.T) {
			p := open(t)
			callerGone, inline := make(chan struct{}), make(chan error)
			go func() {
				defer close(callerGone)
				for range 100 {
					testkit.Is(t, p.Call(t.Context(), succeed), nil)
				}
				onThread(t, p, func() {
					testkit.Is(t, p.Submit(func() { <-callerGone; inline <- p.Call(t.Context(), fail) }), nil)
					runtime.Goexit()
				})
			}()
			testkit.Is(t, <-inline, errBoom)
		})
	}
}
