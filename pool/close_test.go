package pool_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// wantRefusals checks the calls that a closing or closed pool refuses.
func wantRefusals(t *testing.T, p *pool.Pool) {
	t.Helper()
	_, err := p.Limited(1)
	testkit.Is(t, err, pool.ErrClosed)
	testkit.Is(t, p.Submit(nop), pool.ErrClosed)
	testkit.Is(t, p.SubmitPriority(priority.High, nop), pool.ErrClosed)
	testkit.Is(t, p.SubmitContext(t.Context(), priority.Low, nop), pool.ErrClosed)
	testkit.Is(t, p.SetMaxWorkers(2), pool.ErrClosed)
}

func TestCloseRefusesNewWorkAndRunsWhatWasAccepted(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		release := testkit.Hold(t, p)
		submit(t, p, 2, func() {
			wantRefusals(t, p)
			testkit.Is(t, p.Context().Err(), nil)
		})
		first, second := blocked(t, p.Close), blocked(t, p.Close)
		wantRefusals(t, p)
		release()
		testkit.OK(t, errors.Join(<-first, <-second))
		wantTotals(t, p, 3, 0)
	})
}

func TestCloseIsFinalAndIdempotent(t *testing.T) {
	each(t, allKinds, 3, func(t *testing.T, p *pool.Pool) {
		meet(t, p, 3, nop)
		testkit.OK(t, p.Close())
		testkit.Is(t, p.Context().Err(), context.Canceled)
		equal(t, "workers", p.Stats().Workers, 0)
		wantRefusals(t, p)

		testkit.OK(t, errors.Join(p.Close(), p.Shutdown(t.Context()), p.Wait(t.Context())))
		cancelPending(t, p, 0)
		wantTotals(t, p, 3, 0)
	})
}

func TestClosingPoolStillGrowsToDrain(t *testing.T) {
	for _, k := range allKinds {
		bubble(t, k.name, func(t *testing.T) {
			for range 30 {
				p := k.open(t, 4)
				var barrier sync.WaitGroup
				barrier.Add(4)
				submit(t, p, 4, func() { barrier.Done(); barrier.Wait() })
				testkit.OK(t, p.Close())
				wantTotals(t, p, 4, 0)
			}
		})
	}
}

func TestCancelPendingShortensAClose(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		release := testkit.Hold(t, p)
		submit(t, p, 5, nop)
		closed := blocked(t, p.Close)
		cancelPending(t, p, 5)
		stillBlocked(t, closed)
		release()
		testkit.OK(t, <-closed)
		wantTotals(t, p, 1, 5)
	})
}

func TestCallbackCanStartItsPoolsClose(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		testkit.OK(t, inside(t, p, func() error { return errors.Join(p.Submit(nop), p.Close(), p.Shutdown(t.Context())) }))
		wantRefusals(t, p)
		<-p.Context().Done()
		wantTotals(t, p, 2, 0)
	})
}

func TestShutdownInTimeIsAClose(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		submit(t, p, 3, func() { time.Sleep(100 * time.Millisecond) })
		testkit.OK(t, p.Shutdown(brief(t)))
		wantTotals(t, p, 3, 0)
		wantRefusals(t, p)
	})
}

func TestShutdownThatGivesUpEndsTheContextAndTheDrainGoesOn(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		start := time.Now()
		submit(t, p, 3, func() {
			<-p.Context().Done()
			time.Sleep(time.Minute)
		})
		testkit.Is(t, p.Shutdown(brief(t)), context.DeadlineExceeded)
		equal(t, "time until Shutdown gives up", time.Since(start), time.Second)
		wantRefusals(t, p)
		testkit.OK(t, p.Close())
		wantTotals(t, p, 3, 0)
	})
}

func TestCloseRacingWithARaisedMinimumLeavesNoWorker(t *testing.T) {
	for _, k := range ownerKinds {
		bubble(t, k.name, func(t *testing.T) {
			for range 100 {
				p := k.open(t, 2)
				raised := make(chan error)
				go func() { raised <- p.SetMinWorkers(4) }()
				runtime.Gosched()
				testkit.OK(t, p.Close())
				equal(t, "workers", p.Stats().Workers, 0)
				if err := <-raised; err != nil {
					testkit.Is(t, err, pool.ErrClosed)
				}
				testkit.Is(t, p.SetMinWorkers(1), pool.ErrClosed)
			}
		})
	}
}
