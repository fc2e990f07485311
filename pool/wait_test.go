package pool_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// waitFor returns a call of p.Wait.
func waitFor(t *testing.T, p *pool.Pool) func() error {
	return func() error { return p.Wait(t.Context()) }
}

func TestWaitCoversRunningAndQueuedCallbacks(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		drain(t, p)
		pass := turnstile(t, p, 2)
		first, second := blocked(t, waitFor(t, p)), blocked(t, waitFor(t, p))
		pass <- struct{}{}
		stillBlocked(t, first)
		pass <- struct{}{}
		testkit.OK(t, errors.Join(<-first, <-second))
	})
}

func TestWaitCoversWhatCallbacksSubmit(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, p *pool.Pool) {
		var leaves atomic.Int32
		var grow func(depth int)
		grow = func(depth int) {
			if depth == 0 {
				leaves.Add(1)
				return
			}
			for _, level := range levels {
				testkit.Is(t, p.SubmitPriority(level, func() { grow(depth - 1) }), nil)
			}
		}
		for range 50 {
			grow(4)
			drain(t, p)
			equal(t, "leaves", leaves.Swap(0), 81)
		}
	})
}

func TestWaitEndsWithItsContextAndChangesNothing(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		release := testkit.Hold(t, p)
		submit(t, p, 1, nop)
		testkit.Is(t, p.Wait(brief(t)), context.DeadlineExceeded)
		testkit.Is(t, p.Context().Err(), nil)
		release()
		drain(t, p)
		wantTotals(t, p, 2, 0)
	})
}

func TestRacingWaitersEachSeeTheirCallbacksWrites(t *testing.T) {
	each(t, allKinds, 3, func(t *testing.T, p *pool.Pool) {
		var waiters sync.WaitGroup
		for _, level := range levels {
			waiters.Go(func() {
				written := 0 // ordered by the pool alone, as the race detector checks
				for round := 1; round <= 300; round++ {
					testkit.Is(t, p.SubmitPriority(level, func() { written++ }), nil)
					testkit.Is(t, p.Wait(t.Context()), nil)
					if written != round {
						t.Errorf("Wait returned after %d of %d callbacks", written, round)
						return
					}
				}
			})
		}
		waiters.Wait()
	})
}

func TestWaitingForOnesOwnPoolIsADeadlock(t *testing.T) {
	each(t, allKinds, 4, func(t *testing.T, p *pool.Pool) {
		meet(t, p, 4, func() { testkit.Is(t, p.Wait(t.Context()), pool.ErrDeadlock) })
		wantTotals(t, p, 4, 0)
	})
}

func TestWaitThatCanEndIsNoDeadlock(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		slow := func() { time.Sleep(time.Minute) }

		other := plain(t, 1)
		submit(t, other, 2, slow)
		testkit.Is(t, inside(t, p, waitFor(t, other)), nil)

		fromGoroutine := make(chan error)
		submit(t, p, 1, func() {
			go func() { fromGoroutine <- p.Wait(t.Context()) }()
			slow()
		})
		testkit.Is(t, <-fromGoroutine, nil)
	})
}
