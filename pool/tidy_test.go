package pool_test

import (
	"context"
	"io"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

func TestNoGoroutineBeforeTheFirstCallbackOrAfterClose(t *testing.T) {
	p := plain(t, 8)
	view := limit(t, p, 8)
	goleak.VerifyNone(t)
	meet(t, view, 8, nop)
	testkit.OK(t, p.Close())
	goleak.VerifyNone(t)
}

// A bubble's clock stands still while anything spins, and stops at every timer.
// So a century passes in no time only for a pool that neither spins nor polls.
func TestIdlePoolUsesNoCPU(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, p *pool.Pool) {
		const century = 100 * 365 * 24 * time.Hour
		meet(t, p, 4, nop)
		time.Sleep(century)

		for range 4 {
			testkit.Hold(t, p)
		}
		submit(t, p, 1, nop)
		time.Sleep(century)
		wantRunning(t, p, 4)
	}, pool.WithMinWorkers(2))
}

func TestPoolsLeaveNothingForTheNextBubble(t *testing.T) {
	use := func(t *testing.T) {
		for _, k := range allKinds {
			p := k.open(t, 2)
			submit(t, p, 2000, nop)
			submit(t, p, 2, func() { time.Sleep(time.Microsecond) })
			drain(t, p)
			testkit.OK(t, p.Shutdown(t.Context()))
			wantTotals(t, p, 2002, 0)
		}
	}
	for range 3 {
		synctest.Test(t, use)
		t.Run("real time", use)
	}
}

func TestFunctionIsCollectedOnceIt(t *testing.T) {
	for name, finish := range map[string]func(*testing.T, *pool.Pool, func()){
		"has run": func(t *testing.T, p *pool.Pool, fn func()) { submit(t, p, 1, fn) },
		"has run and its worker has moved on": func(t *testing.T, p *pool.Pool, fn func()) {
			submit(t, p, 1, fn)
			testkit.Hold(t, p)
		},
		"has panicked":      func(t *testing.T, p *pool.Pool, fn func()) { submit(t, p, 1, func() { panic(fn) }) },
		"has called Goexit": func(t *testing.T, p *pool.Pool, fn func()) { submit(t, p, 1, func() { fn(); runtime.Goexit() }) },
		"is discarded": func(t *testing.T, p *pool.Pool, fn func()) {
			testkit.Hold(t, p)
			submit(t, p, 1, fn)
			cancelPending(t, p, 1)
		},
		"is refused": func(t *testing.T, p *pool.Pool, fn func()) {
			testkit.OK(t, p.Close())
			testkit.Is(t, p.Submit(fn), pool.ErrClosed)
		},
	} {
		for _, k := range allKinds {
			t.Run(name+"/"+k.name, func(t *testing.T) {
				p := k.open(t, 1, pool.WithMinWorkers(1), pool.WithPanicHandler(func(*pool.PanicError) {}))
				fn, wantCollected := testkit.Tracked(t)
				finish(t, p, fn)
				wantCollected()
				runtime.KeepAlive(p)
			})
		}
	}
}

func TestMemoryIsGivenBackAfterABurst(t *testing.T) {
	const burst = 100_000
	for name, end := range map[string]func(t *testing.T, p *pool.Pool, release func()){
		"run":       func(_ *testing.T, _ *pool.Pool, release func()) { release() },
		"discarded": func(t *testing.T, p *pool.Pool, _ func()) { cancelPending(t, p, burst) },
	} {
		for _, k := range []kind{{"plain", plain}, {"limited", limited}} {
			t.Run(name+"/"+k.name, func(t *testing.T) {
				p := k.open(t, 1, pool.WithMinWorkers(1))
				release := testkit.Hold(t, p)
				before := testkit.LiveMemory()
				submit(t, p, burst, nop)
				grown := testkit.LiveMemory() - before
				end(t, p, release)
				testkit.Eventually(t, "the queue's memory is free", func() bool { return testkit.LiveMemory()-before < grown/4 })
				runtime.KeepAlive(p)
			})
		}
	}
}

func TestDroppedPoolIsCollected(t *testing.T) {
	parent := plain(t, 2, pool.WithMinWorkers(2))
	for name, open := range map[string]func() (*pool.Pool, error){
		"private": func() (*pool.Pool, error) { return pool.New(pool.WithIdleTimeout(time.Millisecond)) },
		"limited": func() (*pool.Pool, error) { return parent.Limited(2) },
	} {
		t.Run(name, func(t *testing.T) {
			p, err := open()
			testkit.OK(t, err)
			meet(t, p, 2, nop)
			testkit.OK(t, p.Context().Err())
			ref := weak.Make(p)
			testkit.Eventually(t, "the pool is collected", func() bool {
				runtime.GC()
				return ref.Value() == nil
			})
		})
	}
}

func TestDroppedLimitedPoolLeavesNothingInItsParent(t *testing.T) {
	parent := limited(t, 1)
	testkit.KeepsNoMemory(t, func() {
		for range 20_000 {
			ctx := limit(t, parent, 1).Context()
			ctx.Done()
			_, cancel := context.WithCancel(ctx)
			cancel()
		}
	})
}

func TestWhatIsKeptOfADroppedPoolsContextStillEnds(t *testing.T) {
	parent := plain(t, 1)
	dropped := func() context.Context { return limit(t, limit(t, parent, 1), 1).Context() }
	derived, cancel := context.WithCancel(dropped())
	defer cancel()
	ctx, channels := dropped(), []<-chan struct{}{dropped().Done(), derived.Done()}
	for range 3 {
		runtime.GC()
	}
	testkit.OK(t, parent.Close())
	testkit.Is(t, ctx.Err(), context.Canceled)
	for i, done := range append(channels, ctx.Done()) {
		select {
		case <-done:
		default:
			t.Errorf("channel %d is open", i)
		}
	}
}

func TestStuckWorkersMakeOneEntryInAProfile(t *testing.T) {
	each(t, allKinds, 20, func(t *testing.T, p *pool.Pool) {
		gate := make(chan struct{})
		defer close(gate)
		stuck := func() { stuckAt(gate) }
		for _, fn := range []func(){nop, nop, stuck} { // one goes straight to an idle worker
			submit(t, p, 1, fn)
			synctest.Wait()
		}
		for range 19 { // some are first in a streak, and some are not
			submit(t, p, 3, nop)
			submit(t, p, 1, stuck)
		}
		synctest.Wait()
		var profile strings.Builder
		testkit.OK(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		equal(t, "entries", strings.Count(profile.String(), "stuckAt"), 1)
	})
}

func stuckAt(gate <-chan struct{}) { <-gate }

// The profile takes whoever waits on a channel that is held only weakly for leaked, and waking that goroutine is fatal.
func TestWaitersOnDroppedContextsWakeAfterAGoroutineLeakProfile(t *testing.T) {
	profile := pprof.Lookup("goroutineleak")
	out, err := testkit.Subprocess(t, func() {
		p := plain(t, 1)
		var waiters sync.WaitGroup
		watch := func(ctx context.Context) { waiters.Go(func() { <-ctx.Done() }) }
		watch(limit(t, p, 1).Context())
		watch(limit(t, limit(t, p, 1), 1).Context())
		env := environ.CallbackEnviron{Pool: p, CleanupGroup: new(environ.CleanupGroup)}
		testkit.OK(t, work.Submit(func(in *work.Instance) { watch(in.Context()) }, env))
		testkit.Eventually(t, "the profile has marked the waiters", func() bool {
			return profile.WriteTo(io.Discard, 1) == nil && profile.Count() >= 2
		})
		testkit.OK(t, p.Close())
		waiters.Wait()
	})
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
