package serialpool_test

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

// A loop stands for a native event loop. Its events are functions.
type loop struct {
	events chan func()
	woken  chan struct{}
	waits  atomic.Int32
}

func newLoop() *loop { return &loop{events: make(chan func(), 1), woken: make(chan struct{}, 1)} }

// wait handles one event, or returns for a wake.
func (l *loop) wait() {
	l.waits.Add(1)
	if len(l.events) > 0 {
		(<-l.events)()
		return
	}
	select {
	case handle := <-l.events:
		handle()
	case <-l.woken:
	}
}

func (l *loop) wake() {
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

// handle posts an event, and returns once its handler has ended.
func (l *loop) handle(handler func()) {
	done := make(chan struct{})
	l.events <- func() { defer close(done); handler() }
	<-done
}

// withLoop runs test in a synctest bubble, on a pool that idles in a loop.
func withLoop(t *testing.T, test func(*testing.T, *serialpool.Pool, *loop), opts ...pool.Option) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop()
		test(t, open(t, append(opts, serialpool.WithEventLoop(l.wait, l.wake))...), l)
	})
}

func TestEventLoopNeedsASerialPoolAndBothFunctions(t *testing.T) {
	_, err := pool.New(pool.WithMaxWorkers(1), pool.WithPinnedThreads(), serialpool.WithEventLoop(nop, nop))
	testkit.Is(t, err, pool.ErrInvalid)
	_, err = serialpool.New(serialpool.WithEventLoop(nil, nop))
	testkit.Is(t, err, pool.ErrInvalid)
	_, err = serialpool.New(serialpool.WithEventLoop(nop, nil))
	testkit.Is(t, err, pool.ErrInvalid)
}

func TestIdleWorkerStaysInWaitWithoutPolling(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		onThread(t, p, nop)
		synctest.Wait()
		before := l.waits.Load()
		time.Sleep(time.Hour)
		equal(t, "waits begun while idle", l.waits.Load()-before, 0)
		equal(t, "callbacks running", p.Stats().Running, 0)
		testkit.OK(t, p.Wait(t.Context()))
		l.handle(func() { equal(t, "OnThread in a handler", p.OnThread(), true) })
	})
}

func TestNoWakeIsLostAmongEventsAndCallbacks(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		begin := time.Now()
		count := 0 // only the thread touches it
		var sources sync.WaitGroup
		for _, run := range []func(func()){l.handle, func(fn func()) { onThread(t, p, fn) }} {
			sources.Go(func() {
				for range 1000 {
					run(func() { count++ })
				}
			})
		}
		sources.Wait()
		equal(t, "events and callbacks", count, 2000)
		equal(t, "time spent waiting", time.Since(begin), 0)
	})
}

func TestBacklogOfSlowCallbacksDelaysEventsOnlyBriefly(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		begin := time.Now()
		for range 500 {
			testkit.OK(t, p.SubmitHigh(func() { time.Sleep(time.Millisecond) }))
		}
		for range 10 {
			posted := time.Now()
			l.handle(nop)
			if waited := time.Since(posted); waited > 10*time.Millisecond {
				t.Errorf("an event waited for %v", waited)
			}
		}
		// The visits that follow find no event, and must not block for one.
		testkit.OK(t, p.Wait(t.Context()))
		equal(t, "time taken by the backlog", time.Since(begin), 500*time.Millisecond)
	})
}

func TestEndlessQuickCallbacksDoNotStarveEvents(t *testing.T) {
	l := newLoop()
	p := open(t, serialpool.WithEventLoop(l.wait, l.wake))
	handled := false
	var again func()
	again = func() {
		if !handled {
			testkit.Is(t, p.SubmitHigh(again), nil)
		}
	}
	onThread(t, p, again)
	l.handle(func() { handled = true })
	testkit.OK(t, p.Wait(t.Context()))
}

func TestEndlessEventsDoNotStarveCallbacks(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		called := false
		var again func()
		again = func() {
			if !called {
				l.events <- again
			}
		}
		l.handle(again)
		onThread(t, p, func() { called = true })
	})
}

func TestHandlerInsideWaitIsOnTheThread(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		var events testkit.Log
		l.handle(func() {
			testkit.Is(t, p.Submit(events.Func("submitted")), nil)
			testkit.Is(t, p.Call(t.Context(), record(&events, "called")), nil)
			testkit.Is(t, p.Wait(t.Context()), pool.ErrDeadlock)
		})
		synctest.Wait()
		events.Want(t, "called", "submitted")

		l.handle(func() { testkit.Is(t, p.Close(), nil) })
		<-p.Context().Done()
	})
}

func TestEventLoopSurvivesGoexit(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		l.handle(runtime.Goexit)
		onThread(t, p, func() { equal(t, "OnThread", p.OnThread(), true) })
		l.handle(func() { equal(t, "OnThread in a handler", p.OnThread(), true) })
	})
}

// wantCrashInWait has a pool with a panic handler come to an event whose handler panics.
func wantCrashInWait(t *testing.T, post func(p *serialpool.Pool, l *loop, event func())) {
	output, err := testkit.Subprocess(t, func() {
		l := newLoop()
		p := open(t, serialpool.WithEventLoop(l.wait, l.wake), pool.WithPanicHandler(func(*pool.PanicError) { os.Exit(0) }))
		post(p, l, func() { testkit.Is(t, explode(), nil) })
		time.Sleep(time.Minute) // until the process ends, one way or the other
	})
	if err == nil || !strings.Contains(output, "panic: boom") || !strings.Contains(output, "serialpool_test.explode") {
		t.Errorf("want a crash with the event handler's stack, got %v:\n%s", err, output)
	}
}

func TestPanicOutOfAnIdleWaitCrashesDespiteAHandler(t *testing.T) {
	wantCrashInWait(t, func(_ *serialpool.Pool, l *loop, event func()) { l.events <- event })
}

func TestPanicOutOfAWaitBetweenCallbacksCrashesDespiteAHandler(t *testing.T) {
	wantCrashInWait(t, func(p *serialpool.Pool, l *loop, event func()) {
		var again func()
		again = func() { testkit.Is(t, p.Submit(again), nil) }
		onThread(t, p, func() { l.events <- event; again() })
	})
}

// Init makes a native loop and exit frees it, so using it at any other time is a crash.
func TestLoopIsUsedOnlyBetweenInitAndExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 200 {
			var alive atomic.Bool
			whileAlive := func(name string, fn func()) func() {
				return func() {
					runtime.Gosched()
					equal(t, "the loop exists at "+name, alive.Load(), true)
					fn()
				}
			}
			l := newLoop()
			p := open(t,
				serialpool.WithEventLoop(whileAlive("wait", l.wait), whileAlive("wake", l.wake)),
				pool.WithThreadInit(func() error { alive.Store(true); return nil }),
				pool.WithThreadExit(func() { alive.Store(false) }))
			submitted := make(chan error)
			go func() { submitted <- p.Submit(nop) }()
			l.events <- nop
			testkit.OK(t, p.Close())
			if err := <-submitted; err != nil {
				testkit.Is(t, err, pool.ErrClosed)
			}
		}
	})
}
