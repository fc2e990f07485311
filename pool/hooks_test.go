package pool_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// logInit is an init hook that records an event and returns err.
func logInit(events *testkit.Log, event string, err error) pool.Option {
	return pool.WithThreadInit(func() error { events.Add(event); return err })
}

// A faultyInit is an init hook that a test can break and mend.
type faultyInit struct {
	broken   atomic.Bool
	failures atomic.Int32
	threads  atomic.Int32 // that have passed init and not yet exited
}

func (f *faultyInit) options() []pool.Option {
	return []pool.Option{
		pool.WithThreadInit(func() error {
			if f.broken.Load() {
				f.failures.Add(1)
				return errBoom
			}
			f.threads.Add(1)
			return nil
		}),
		pool.WithThreadExit(func() { f.threads.Add(-1) }),
	}
}

func TestInitsRunInOrderAndExitsInReverse(t *testing.T) {
	var events testkit.Log
	p := plain(t, 1,
		logInit(&events, "init 1", nil), pool.WithThreadExit(events.Func("exit 1")),
		logInit(&events, "init 2", nil), pool.WithThreadExit(events.Func("exit 2")))
	events.Want(t, "init 1", "init 2")
	submit(t, p, 1, events.Func("callback"))
	testkit.OK(t, p.Close())
	events.Want(t, "init 1", "init 2", "callback", "exit 2", "exit 1")
}

func TestNewReportsAFailedInitAndRunsNoExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events testkit.Log
		_, err := pool.New(
			logInit(&events, "init 1", nil), pool.WithThreadExit(events.Func("exit")),
			logInit(&events, "init 2", errBoom), logInit(&events, "init 3", nil))
		testkit.Is(t, err, errBoom)
		time.Sleep(time.Hour)
		events.Want(t, "init 1", "init 2")
	})
}

func TestFailedNewEndsTheWorkersThatItStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f faultyInit
		var attempts atomic.Int32
		breakThird := pool.WithThreadInit(func() error {
			if attempts.Add(1) == 3 {
				return errBoom
			}
			return nil
		})
		_, err := pool.New(append([]pool.Option{breakThird, pool.WithMinWorkers(5)}, f.options()...)...)
		testkit.Is(t, err, errBoom)
		equal(t, "threads that never ran their exit", f.threads.Load(), 0)
	})
}

func TestGoexitInAHookHangsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := pool.New(pool.WithThreadInit(func() error { runtime.Goexit(); return nil }))
		testkit.Is(t, err, pool.ErrGoexit)

		var events testkit.Log
		p := plain(t, 1, pool.WithThreadExit(events.Func("exit")), pool.WithThreadExit(runtime.Goexit))
		testkit.OK(t, p.Close())
		events.Want(t, "exit")
	})
}

func TestRaisingTheMinimumReportsAFailedInit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f faultyInit
		p := plain(t, 2, f.options()...)
		f.broken.Store(true)
		testkit.Is(t, p.SetMinWorkers(3), errBoom)
		wantWorkers(t, p, time.Second, 1)
		meet(t, p, 1, nop)

		f.broken.Store(false)
		testkit.OK(t, p.SetMinWorkers(3))
		equal(t, "threads ready as the call returns", f.threads.Load(), 3)
	})
}

func TestPinnedPoolKeepsOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f faultyInit
		p := plain(t, 3, append(f.options(), pool.WithMinWorkers(3), pool.WithIdleTimeout(time.Second))...)
		testkit.OK(t, p.SetMinWorkers(0))
		wantBounds(t, p, 1, 3)
		wantWorkers(t, p, time.Hour, 1)
		equal(t, "threads that have not run their exit", f.threads.Load(), 1)
	})
}

func TestWorkWaitsForASoundWorkerWithoutABusyLoop(t *testing.T) {
	for name, remedy := range map[string]func(f *faultyInit, release func()){
		"the busy one finishes": func(_ *faultyInit, release func()) { release() },
		"init works again":      func(f *faultyInit, _ func()) { f.broken.Store(false) },
	} {
		bubble(t, name, func(t *testing.T) {
			var f faultyInit
			p := plain(t, 8, f.options()...)
			release := testkit.Hold(t, p)
			f.broken.Store(true)

			var ran atomic.Int32
			for range 100 {
				submit(t, p, 1, func() { ran.Add(1) })
				time.Sleep(time.Millisecond)
			}
			equal(t, "callbacks run", ran.Load(), 0)
			if n := f.failures.Load(); n < 1 || n > 11 {
				t.Errorf("%d attempts to start a worker in 100 ms, want them at least 10 ms apart", n)
			}

			remedy(&f, release)
			time.Sleep(time.Minute)
			equal(t, "callbacks run", ran.Load(), 100)
		})
	}
}

func TestSlowInitHoldsUpNeitherSubmitNorOtherWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := plain(t, 2, pool.WithThreadInit(func() error { time.Sleep(time.Hour); return nil }))
		start := time.Now()
		submit(t, p, 5, func() { time.Sleep(time.Second) })
		drain(t, p)
		equal(t, "time taken", time.Since(start), 5*time.Second)
	})
}

func TestCloseWaitsForEveryExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for round := range 50 {
			var f faultyInit
			slowExit := pool.WithThreadExit(func() { time.Sleep(time.Minute) })
			p := plain(t, 4, append(f.options(), slowExit, pool.WithIdleTimeout(time.Second))...)
			meet(t, p, 3, nop)
			time.Sleep(time.Duration(round%3) * time.Second) // some are idle, about to retire, or retiring
			submit(t, p, round%5, runtime.Gosched)
			testkit.OK(t, p.Close())
			equal(t, "threads that have not run their exit", f.threads.Load(), 0)
		}
	})
}

func TestThreadLimitIsSharedByAllPools(t *testing.T) {
	const limit = 4096
	if testing.Short() {
		t.Skip("starts thousands of threads")
	}
	output, err := testkit.Subprocess(t, func() {
		_, err := pool.New(pool.WithPinnedThreads(), pool.WithMinWorkers(20_000))
		testkit.Is(t, err, pool.ErrThreadLimit)
		_, err = pool.New(pool.WithThreadInit(func() error { return errBoom }))
		testkit.Is(t, err, errBoom)

		// Neither failure has kept a thread, so exactly this many are left.
		big, small, last := pinned(t, limit, pool.WithMinWorkers(limit-2)), pinned(t, 2), pinned(t, 2)
		_, err = pool.New(pool.WithPinnedThreads())
		testkit.Is(t, err, pool.ErrThreadLimit)
		testkit.Is(t, big.SetMinWorkers(limit-1), pool.ErrThreadLimit)
		meet(t, plain(t, 2), 2, nop)

		release := testkit.Hold(t, last)
		ran := make(chan struct{})
		submit(t, last, 1, func() { close(ran) })
		testkit.OK(t, small.Close())
		<-ran

		// The thread that was started on demand is given back too.
		release()
		testkit.OK(t, last.Close())
		pinned(t, 2, pool.WithMinWorkers(2))
	})
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestCloseFromAnExitHookDoesNotWaitForItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *pool.Pool
		result := make(chan error, 1)
		p = plain(t, 1, pool.WithThreadExit(func() { result <- p.Close() }))
		testkit.OK(t, p.Close())
		testkit.OK(t, <-result)
	})
}
