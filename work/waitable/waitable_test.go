package waitable_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// childMarker makes the test binary a process that exits when its input ends.
const childMarker = "THREADPOOL_WAITED_FOR"

func TestMain(m *testing.M) {
	if os.Getenv(childMarker) != "" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	goleak.VerifyTestMain(m)
}

// A source makes an unsignalled waitable, and the call that signals it.
type source struct {
	open     func(t *testing.T) (w waitable.Waitable, signal func())
	consumed bool // by the wait that it satisfies
}

// sources gains those of the OS from the other files.
var sources = map[string]source{
	"auto-reset event": {consumed: true, open: func(*testing.T) (waitable.Waitable, func()) {
		e := waitable.NewAutoResetEvent()
		return e, e.Set
	}},
	"manual-reset event": {open: func(*testing.T) (waitable.Waitable, func()) {
		e := waitable.NewManualResetEvent()
		return e, e.Set
	}},
	"semaphore": {consumed: true, open: func(t *testing.T) (waitable.Waitable, func()) {
		s, err := waitable.NewSemaphore(0, 1)
		testkit.OK(t, err)
		return s, func() { testkit.Is(t, s.Release(1), nil) }
	}},
	"context": {open: func(t *testing.T) (waitable.Waitable, func()) {
		ctx, cancel := context.WithCancel(t.Context())
		return waitable.Context(ctx), cancel
	}},
	"channel": {consumed: true, open: func(*testing.T) (waitable.Waitable, func()) {
		ch := make(chan struct{}, 1)
		return waitable.Chan(ch), func() { ch <- struct{}{} }
	}},
	"closed channel": {open: func(*testing.T) (waitable.Waitable, func()) {
		ch := make(chan struct{})
		return waitable.Chan(ch), func() { close(ch) }
	}},
}

// probe is a Wait that reports its results.
type probe struct {
	*work.Wait
	t       *testing.T
	results chan work.WaitResult
}

func newProbe(t *testing.T) probe {
	t.Helper()
	results := make(chan work.WaitResult, 1)
	w, err := work.NewWait(func(_ *work.Instance, _ *work.Wait, r work.WaitResult) { results <- r },
		environ.CallbackEnviron{Pool: testkit.Pool(t)})
	testkit.OK(t, err)
	return probe{w, t, results}
}

func (p probe) set(on waitable.Waitable, timeout time.Duration) {
	p.t.Helper()
	_, err := p.Set(on, timeout)
	testkit.OK(p.t, err)
}

func (p probe) want(when string, want work.WaitResult) {
	p.t.Helper()
	if got := <-p.results; got != want {
		p.t.Errorf("%s: %v, want %v", when, got, want)
	}
}

func eachSource(t *testing.T, test func(*testing.T, source)) {
	t.Helper()
	for name, s := range sources {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

func TestAWaitTimesOutUntilTheSignalComes(t *testing.T) {
	eachSource(t, func(t *testing.T, s source) {
		on, signal := s.open(t)
		p := newProbe(t)
		for _, timeout := range []time.Duration{0, time.Millisecond} {
			p.set(on, timeout)
			p.want("before the signal", work.TimedOut)
		}
		p.set(on, work.Infinite)
		signal()
		p.want("at the signal", work.Signaled)

		if p.set(on, 0); s.consumed {
			p.want("once it is consumed", work.TimedOut)
			signal()
			p.set(on, 0)
		}
		p.want("with a signal there and no time to wait", work.Signaled)
	})
}

// With one processor, and that kept busy until the timeout is due, the timeout is handled before any goroutine that
// watches for the signal has run. A round in which the signal itself came late proves nothing.
func TestASignalThatCameInTimeNeverTimesOut(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const timeout = 2 * time.Millisecond
	eachSource(t, func(t *testing.T, s source) {
		p := newProbe(t)
		for range 20 {
			on, signal := s.open(t)
			start := time.Now()
			p.set(on, timeout)
			signal()
			inTime := time.Since(start) < timeout
			for time.Since(start) < 2*timeout {
				continue
			}
			if got := <-p.results; inTime && got != work.Signaled {
				t.Fatalf("signalled in time: %v", got)
			}
			if inTime && s.consumed {
				p.set(on, 0)
				p.want("once it is consumed", work.TimedOut)
			}
		}
	})
}

// overdue is a context whose deadline comes before its end, as any does in a busy process.
type overdue struct {
	context.Context
	deadline time.Time
}

func (c overdue) Deadline() (time.Time, bool) { return c.deadline, true }

func TestAContextWhoseDeadlineCameInTimeIsGivenAMomentToEnd(t *testing.T) {
	for lag, want := range map[time.Duration]work.WaitResult{2 * time.Millisecond: work.Signaled, time.Hour: work.TimedOut} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second+lag)
			defer cancel()
			p := newProbe(t)
			p.set(waitable.Context(overdue{ctx, time.Now().Add(time.Second)}), time.Second+time.Millisecond)
			p.want("ending "+lag.String()+" after its deadline", want)
		})
	}
}

func TestASignalThatRacesWithStopIsEitherReportedOrLeft(t *testing.T) {
	eachSource(t, func(t *testing.T, s source) {
		p := newProbe(t)
		for round := range 100 {
			on, signal := s.open(t)
			p.set(on, work.Infinite)
			sent := make(chan struct{})
			go func() { signal(); close(sent) }()
			for range round % 5 {
				runtime.Gosched()
			}
			prevented := p.Stop()
			if <-sent; prevented {
				p.set(on, time.Minute)
			}
			p.want("after the race", work.Signaled)
			testkit.OK(t, p.WaitForCallbacks(t.Context(), false))
			if len(p.results) != 0 {
				t.Fatal("one signal was reported twice")
			}
		}
	})
}

// TestMain finds any goroutine that is left.
func TestClosingThePoolEndsAnArmedWait(t *testing.T) {
	eachSource(t, func(t *testing.T, s source) {
		on, signal := s.open(t)
		p := testkit.Pool(t)
		w, err := work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { t.Error("it fired") }, environ.CallbackEnviron{Pool: p})
		testkit.OK(t, err)
		probe{Wait: w, t: t}.set(on, work.Infinite)
		testkit.OK(t, p.Close())
		signal()
		other := newProbe(t)
		other.set(on, time.Minute)
		other.want("for the next waiter", work.Signaled)
	})
}

func TestANilWaitableIsRefusedAndLeavesTheWaitArmed(t *testing.T) {
	p := newProbe(t)
	p.set(waitable.NewAutoResetEvent(), work.Infinite)
	var noContext context.Context
	for _, on := range []waitable.Waitable{
		nil, (*waitable.Event)(nil), new(waitable.Semaphore), waitable.Context(noContext), waitable.Chan(nil), waitable.Process(nil),
	} {
		_, err := p.Set(on, 0)
		testkit.Is(t, err, pool.ErrInvalid)
	}
	if !p.Stop() {
		t.Error("a refused Set disarmed the wait")
	}
}

func TestAProcessIsSignalledFromItsExitOnAndIsNotReaped(t *testing.T) {
	testkit.MayFork(t)
	self, err := os.Executable()
	testkit.OK(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), childMarker+"=1")
	input, err := cmd.StdinPipe()
	testkit.OK(t, err)
	if err := cmd.Start(); err != nil {
		t.Skipf("cannot start a subprocess here: %v", err)
	}
	on, p := waitable.Process(cmd.Process), newProbe(t)
	p.set(on, time.Millisecond)
	p.want("while it runs", work.TimedOut)
	p.set(on, work.Infinite)
	testkit.OK(t, input.Close())
	p.want("at its exit", work.Signaled)
	p.set(on, 0)
	p.want("before it is reaped", work.Signaled)
	testkit.OK(t, cmd.Wait())
	p.set(on, 0)
	p.want("after it is reaped", work.Signaled)
}
