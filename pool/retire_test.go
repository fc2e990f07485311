package pool_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func TestIdleWorkersRetireToTheMinimum(t *testing.T) {
	minute := pool.WithIdleTimeout(time.Minute)
	for name, test := range map[string]struct {
		opts    []pool.Option
		timeout time.Duration
		left    int
	}{
		"by default":          {nil, 10 * time.Second, 0},
		"with a minimum":      {[]pool.Option{minute, pool.WithMinWorkers(2)}, time.Minute, 2},
		"pinned, if asked to": {[]pool.Option{minute, pool.WithPinnedThreads()}, time.Minute, 1},
		"pinned, not unasked": {[]pool.Option{pool.WithPinnedThreads()}, time.Hour, 5},
	} {
		bubble(t, name, func(t *testing.T) {
			p := plain(t, 5, test.opts...)
			for range 2 {
				meet(t, p, 5, nop)
				wantWorkers(t, p, test.timeout-time.Millisecond, 5)
				wantWorkers(t, p, time.Second, test.left)
				wantWorkers(t, p, time.Hour, test.left)
			}
		})
	}
}

func TestLoweredMinimumLetsLongIdleWorkersRetire(t *testing.T) {
	each(t, ownerKinds, 4, func(t *testing.T, p *pool.Pool) {
		testkit.OK(t, p.SetMinWorkers(4))
		wantWorkers(t, p, time.Hour, 4)
		testkit.OK(t, p.SetMinWorkers(1))
		wantWorkers(t, p, 2*time.Second, 1)
	}, pool.WithIdleTimeout(time.Second))
}

func TestTrickleOfWorkDoesNotKeepEveryWorker(t *testing.T) {
	each(t, ownerKinds, 16, func(t *testing.T, p *pool.Pool) {
		meet(t, p, 16, nop)
		for range 200 {
			submit(t, p, 1, nop)
			time.Sleep(20 * time.Millisecond)
		}
		if n := p.Stats().Workers; n > 2 {
			t.Errorf("%d workers stayed for one callback at a time", n)
		}
	}, pool.WithIdleTimeout(time.Second))
}

func TestSubmissionAtTheInstantOfRetirementRuns(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		for round := range 300 {
			time.Sleep(time.Second)
			start := time.Now()
			meet(t, p, 1+round%2, nop)
			equal(t, "time spent queued", time.Since(start), 0)
		}
	}, pool.WithIdleTimeout(time.Second))
}

func TestAWorkerRetiresOnTimeThoughAnotherBecameIdleLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := plain(t, 2, pool.WithIdleTimeout(10*time.Second))
		for _, fn := range []func(){func() { time.Sleep(9 * time.Second) }, nop, nop, nop} {
			testkit.OK(t, p.Submit(fn))
			synctest.Wait()
		}
		time.Sleep(11 * time.Second)
		equal(t, "workers", p.Stats().Workers, 1)
	})
}
