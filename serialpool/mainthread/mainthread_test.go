package mainthread_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/serialpool/mainthread"
)

var errBoom = errors.New("boom")

func succeed(*serialpool.Pool) error { return nil }

// explode has a name to look for in stacks.
func explode() { panic(errBoom) }

// unwanted is a function that Run must not start.
func unwanted(t *testing.T) func(*serialpool.Pool) error {
	return func(*serialpool.Pool) error { t.Error("Run started its function"); return nil }
}

func TestRunOffTheMainThreadIsInvalid(t *testing.T) {
	testkit.Is(t, mainthread.Run(unwanted(t)), pool.ErrInvalid)
}

func TestRefusedRunLeavesTheMainThreadUsable(t *testing.T) {
	passAsMain(t, func() {
		testkit.Is(t, mainthread.Run(nil), pool.ErrInvalid)
		testkit.Is(t, mainthread.Run(unwanted(t), pool.WithMaxWorkers(2)), pool.ErrInvalid)
		testkit.Is(t, mainthread.Run(unwanted(t),
			pool.WithThreadInit(func() error { return errBoom }),
			pool.WithThreadExit(func() { t.Error("exit ran after a failed init") }),
		), errBoom)
		testkit.Is(t, mainthread.Run(succeed), nil)
	})
}

func TestRunInsideRunIsInvalid(t *testing.T) {
	passAsMain(t, func() {
		testkit.Is(t, mainthread.Run(func(p *serialpool.Pool) error {
			return p.Call(t.Context(), func() error { return mainthread.Run(unwanted(t)) })
		}), pool.ErrInvalid)
	})
}

func TestRunDrainsClosesAndReturnsTheFunctionsError(t *testing.T) {
	passAsMain(t, func() {
		for range 20 {
			var events testkit.Log
			var kept *serialpool.Pool
			testkit.Is(t, mainthread.Run(func(p *serialpool.Pool) error {
				kept = p
				events.Add(fmt.Sprint("function on thread: ", p.OnThread()))
				testkit.Is(t, p.Submit(func() { events.Add(fmt.Sprint("callback on thread: ", p.OnThread())) }), nil)
				return errBoom
			},
				pool.WithThreadInit(func() error { events.Add("init"); return nil }),
				pool.WithThreadExit(events.Func("exit")),
			), errBoom)
			events.Want(t, "init", "function on thread: false", "callback on thread: true", "exit")
			testkit.Is(t, kept.Context().Err(), context.Canceled)

			// This is still the thread, but no longer the pool's.
			testkit.Is(t, kept.Call(t.Context(), func() error { return nil }), pool.ErrClosed)
			if kept.OnThread() {
				t.Error("OnThread is true after Run has returned")
			}
		}
	})
}

func TestRunAwaitsAFunctionThatClosesThePoolEarly(t *testing.T) {
	passAsMain(t, func() {
		testkit.Is(t, mainthread.Run(func(p *serialpool.Pool) error {
			testkit.Is(t, p.Close(), nil)
			return p.Submit(explode)
		}), pool.ErrClosed)
	})
}

func TestMainThreadIdlesInTheEventLoop(t *testing.T) {
	passAsMain(t, func() {
		events, woken := make(chan func()), make(chan func(), 1)
		wait := func() {
			select {
			case handle := <-events:
				handle()
			case <-woken:
			}
		}
		wake := func() {
			select {
			case woken <- nil:
			default:
			}
		}
		testkit.Is(t, mainthread.Run(func(p *serialpool.Pool) error {
			onThread := make(chan bool)
			events <- func() { onThread <- p.OnThread() }
			if !<-onThread {
				t.Error("the event was handled on another thread")
			}
			return p.Call(t.Context(), func() error { return errBoom })
		}, serialpool.WithEventLoop(wait, wake)), errBoom)
	})
}

func TestGoexitInTheFunctionStillEndsRun(t *testing.T) {
	passAsMain(t, func() {
		testkit.Is(t, mainthread.Run(func(*serialpool.Pool) error { runtime.Goexit(); return nil }), pool.ErrGoexit)
	})
}

func TestAfterGoexitInACallbackRunServesOnThenPanics(t *testing.T) {
	crashAsMain(t, func() {
		fmt.Println(mainthread.Run(func(p *serialpool.Pool) error {
			return errors.Join(p.Submit(runtime.Goexit), p.Submit(func() { fmt.Println("on thread:", p.OnThread()) }))
		}, pool.WithThreadExit(func() { fmt.Println("exit ran") })))
	}, "on thread: true", "exit ran", "Goexit")
}

func TestPanicInACallbackCrashes(t *testing.T) {
	crashAsMain(t, func() {
		fmt.Println(mainthread.Run(func(p *serialpool.Pool) error { return p.Submit(explode) }))
	}, "boom", "mainthread_test.explode")
}

func TestPanicInTheFunctionCrashes(t *testing.T) {
	crashAsMain(t, func() {
		fmt.Println(mainthread.Run(func(*serialpool.Pool) error { explode(); return nil }))
	}, "boom", "mainthread_test.explode")
}

func TestPullIteratorWorksBeforeInsideAndAfterRun(t *testing.T) {
	passAsMain(t, func() {
		next, stop := iter.Pull(slices.Values([]int{1, 2, 3}))
		defer stop()
		var got []int
		pull := func() {
			n, _ := next()
			got = append(got, n)
		}
		pull()
		testkit.Is(t, mainthread.Run(func(p *serialpool.Pool) error { return p.Submit(pull) }), nil)
		if pull(); !slices.Equal(got, []int{1, 2, 3}) {
			t.Errorf("pulled %v", got)
		}
	})
}
