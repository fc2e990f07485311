package pool_test

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func wantBounds(t *testing.T, p *pool.Pool, minimum, maximum int) {
	t.Helper()
	s := p.Stats()
	equal(t, "minimum and maximum", [2]int{s.MinWorkers, s.MaxWorkers}, [2]int{minimum, maximum})
}

// wantRunning lets the bubble settle, then checks how many callbacks are running.
func wantRunning(t *testing.T, p *pool.Pool, n int) {
	t.Helper()
	synctest.Wait()
	equal(t, "callbacks running", p.Stats().Running, n)
}

// wantWorkers lets some of the bubble's time pass, then counts the workers.
func wantWorkers(t *testing.T, p *pool.Pool, after time.Duration, n int) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	equal(t, "workers", p.Stats().Workers, n)
}

// turnstile submits n callbacks, and returns a channel on which each send lets one finish.
func turnstile(t *testing.T, p *pool.Pool, n int) chan<- struct{} {
	pass := make(chan struct{})
	t.Cleanup(func() { close(pass) })
	submit(t, p, n, func() { <-pass })
	return pass
}

func TestNewStartsTheMinimum(t *testing.T) {
	for name, test := range map[string]struct {
		opts             []pool.Option
		minimum, maximum int
	}{
		"defaults":                  {nil, 0, 500},
		"both":                      {[]pool.Option{pool.WithMinWorkers(2), pool.WithMaxWorkers(3)}, 2, 3},
		"largest maximum":           {[]pool.Option{pool.WithMaxWorkers(mostWorkers)}, 0, mostWorkers},
		"above the default maximum": {[]pool.Option{pool.WithMinWorkers(501)}, 501, 501},
		"pinned":                    {[]pool.Option{pool.WithPinnedThreads(), pool.WithMinWorkers(0)}, 1, 500},
		"pinned by an init":         {[]pool.Option{pool.WithThreadInit(func() error { return nil })}, 1, 500},
		"pinned by an exit":         {[]pool.Option{pool.WithThreadExit(nop)}, 1, 500},
	} {
		bubble(t, name, func(t *testing.T) {
			want := pool.Stats{MinWorkers: test.minimum, MaxWorkers: test.maximum, Workers: test.minimum}
			equal(t, "stats", testkit.Pool(t, test.opts...).Stats(), want)
		})
	}
}

func TestLaterSetterWins(t *testing.T) {
	each(t, ownerKinds, 2, func(t *testing.T, p *pool.Pool) {
		testkit.OK(t, p.SetMinWorkers(5))
		equal(t, "workers as the call returns", p.Stats().Workers, 5)
		wantBounds(t, p, 5, 5)
		testkit.OK(t, p.SetMaxWorkers(3))
		wantBounds(t, p, 3, 3)
		testkit.OK(t, p.SetMaxWorkers(7))
		wantBounds(t, p, 3, 7)
		testkit.OK(t, p.SetMinWorkers(1))
		wantBounds(t, p, 1, 7)
	})
}

func TestRaisedMaximumStartsQueuedWork(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		turnstile(t, p, 10)
		wantRunning(t, p, 2)
		testkit.OK(t, p.SetMaxWorkers(6))
		wantRunning(t, p, 6)
	})
}

func TestRaisedMinimumStartsQueuedWork(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		turnstile(t, p, 10)
		wantRunning(t, p, 1)
		testkit.OK(t, p.SetMinWorkers(4))
		wantRunning(t, p, 4)
	})
}

func TestLoweredMaximumAppliesAtTheNextDispatch(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, p *pool.Pool) {
		pass := turnstile(t, p, 10)
		wantRunning(t, p, 4)
		testkit.OK(t, p.SetMaxWorkers(2))
		for _, running := range []int{3, 2, 2, 2} {
			pass <- struct{}{}
			wantRunning(t, p, running)
		}
	})
}

func TestLoweredMaximumAppliesToIdleWorkers(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, p *pool.Pool) {
		meet(t, p, 4, nop)
		testkit.OK(t, p.SetMaxWorkers(1))
		turnstile(t, p, 4)
		wantRunning(t, p, 1)
	})
}

func TestMaximumHoldsUnderAFlood(t *testing.T) {
	each(t, allKinds, 3, func(t *testing.T, p *pool.Pool) {
		var g gauge
		var producers sync.WaitGroup
		for _, level := range levels {
			producers.Go(func() {
				for range 300 {
					testkit.Is(t, p.SubmitPriority(level, g.within(t, 3)), nil)
				}
			})
		}
		producers.Wait()
		drain(t, p)
	})
}

func TestMaximumHoldsWhenLoweredAmidDispatches(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, p *pool.Pool) {
		var g gauge
		for round := range 100 {
			testkit.OK(t, p.SetMaxWorkers(4))
			submit(t, p, round%8, g.within(t, 4))
			runtime.Gosched()
			testkit.OK(t, p.SetMaxWorkers(1))
			submit(t, p, 4, g.within(t, 1))
			drain(t, p)
		}
	})
}

func TestBlockedCallbacksStarveNoneBelowTheMaximum(t *testing.T) {
	each(t, allKinds, 64, func(t *testing.T, p *pool.Pool) {
		start := time.Now()
		for n := 1; n <= 64; n += 3 {
			submit(t, p, n, nop) // so that workers are busy, searching or parking as the rest arrive
			meet(t, p, n, nop)
		}
		if waited := time.Since(start); waited > 10*time.Millisecond {
			t.Errorf("callbacks waited %v for workers", waited)
		}
	})
}

func TestCallbackCanBlockOnOneThatItSubmits(t *testing.T) {
	each(t, allKinds, 20, func(t *testing.T, p *pool.Pool) {
		var depth func(n int) int
		depth = func(n int) int {
			if n == 0 {
				return 0
			}
			return inside(t, p, func() int { return 1 + depth(n-1) })
		}
		for range 10 {
			equal(t, "depth", depth(20), 20)
		}
	})
}
