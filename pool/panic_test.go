package pool_test

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// explode has a name to look for in stacks.
func explode() { panic(errBoom) }

func TestHandlerGetsThePanicBeforeWaitersWake(t *testing.T) {
	for _, k := range allKinds {
		bubble(t, k.name, func(t *testing.T) {
			var caught []*pool.PanicError
			p := k.open(t, 1, pool.WithPanicHandler(func(e *pool.PanicError) {
				time.Sleep(time.Minute)
				caught = append(caught, e)
			}))
			submit(t, p, 2, explode)
			submit(t, p, 1, nop)
			drain(t, p)

			equal(t, "panics handled", len(caught), 2)
			for _, e := range caught {
				equal(t, "value", fmt.Sprintf("%p", e.Value), fmt.Sprintf("%p", errBoom))
				if !strings.Contains(e.Error(), "boom") || !bytes.Contains(e.Stack, []byte("pool_test.explode")) {
					t.Errorf("the cause is missing from %q or its stack:\n%s", e, e.Stack)
				}
			}
			equal(t, "panics counted", p.Stats().Panicked, 2)
			wantTotals(t, p, 3, 0)
		})
	}
}

func TestAbruptEndsCostNoWorker(t *testing.T) {
	for name, test := range map[string]struct {
		callback, handler func()
		panics            uint64
	}{
		"panic":                 {explode, nop, 200},
		"panic with nil":        {func() { panic(nil) }, nop, 200},
		"Goexit":                {runtime.Goexit, nop, 0},
		"panic during a Goexit": {func() { defer explode(); runtime.Goexit() }, nop, 200},
		"Goexit in the handler": {explode, runtime.Goexit, 200},
	} {
		for _, k := range allKinds {
			bubble(t, name+"/"+k.name, func(t *testing.T) {
				var handled atomic.Uint64
				p := k.open(t, 3, pool.WithPanicHandler(func(*pool.PanicError) { handled.Add(1); test.handler() }))
				var g gauge
				for range 200 {
					submit(t, p, 1, test.callback)
					submit(t, p, 1, g.within(t, 3))
				}
				meet(t, p, 3, nop)
				wantTotals(t, p, 403, 0)
				equal(t, "panics handled", handled.Load(), test.panics)
				equal(t, "panics counted", p.Stats().Panicked, test.panics)
			})
		}
	}
}

func TestGoexitKeepsTheMinimumAndDoesNotStallAClose(t *testing.T) {
	each(t, ownerKinds, 2, func(t *testing.T, p *pool.Pool) {
		meet(t, p, 2, runtime.Goexit)
		wantWorkers(t, p, time.Hour, 2)
		submit(t, p, 50, runtime.Goexit)
		testkit.OK(t, p.Close())
		wantTotals(t, p, 52, 0)
	}, pool.WithMinWorkers(2))
}

// wantCrash runs the callbacks on a pool in a subprocess, which explode must
// bring down before a waiter wakes.
func wantCrash(t *testing.T, open func() *pool.Pool, callbacks ...func()) {
	t.Helper()
	output, err := testkit.Subprocess(t, func() {
		p := open()
		release := testkit.Hold(t, p)
		for _, fn := range callbacks {
			submit(t, p, 1, fn)
		}
		release()
		drain(t, p)
		fmt.Println("the waiter woke")
	})
	if err == nil || strings.Contains(output, "the waiter woke") ||
		!strings.Contains(output, "boom") || !strings.Contains(output, "pool_test.explode") {
		t.Errorf("want a crash that shows the panic and its stack, got %v:\n%s", err, output)
	}
}

func TestUnhandledPanicCrashes(t *testing.T) {
	wantCrash(t, func() *pool.Pool { return plain(t, 1) }, explode)
}

func TestUnhandledPanicCrashesTheDefaultPool(t *testing.T) {
	wantCrash(t, pool.Default, explode)
}

func TestUnhandledPanicCrashesALimitedPool(t *testing.T) {
	wantCrash(t, func() *pool.Pool { return nested(t, 1) }, explode)
}

func TestUnhandledPanicCrashesAThreadThatSurvivedGoexit(t *testing.T) {
	wantCrash(t, func() *pool.Pool { return pinned(t, 1) }, runtime.Goexit, runtime.Goexit, explode)
}

func TestUnhandledPanicDuringGoexitCrashes(t *testing.T) {
	wantCrash(t, func() *pool.Pool { return pinned(t, 1) }, func() { defer explode(); runtime.Goexit() })
}

func TestPanicInTheHandlerCrashes(t *testing.T) {
	handler := pool.WithPanicHandler(func(*pool.PanicError) { explode() })
	wantCrash(t, func() *pool.Pool { return plain(t, 1, handler) }, func() { panic("first") })
}
