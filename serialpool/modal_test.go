package serialpool_test

import (
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
)

// In a bubble the clock stands still, so every race that the worker loses looks to it like a
// crowd to step aside from.
func TestRunPendingStillRunsAfterRacingWithCancelPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := serialpool.New()
		testkit.OK(t, err)
		defer func() { testkit.OK(t, p.Close()) }()
		testkit.OK(t, p.Call(t.Context(), func() error {
			var stop atomic.Bool
			stopped := make(chan struct{})
			go func() {
				defer close(stopped)
				for !stop.Load() {
					_, err := p.CancelPending()
					testkit.Is(t, err, nil)
					runtime.Gosched()
				}
			}()
			for range 500 {
				for range 100 {
					testkit.Is(t, p.Submit(func() {}), nil)
				}
				_, err := p.RunPending()
				testkit.Is(t, err, nil)
			}
			stop.Store(true)
			<-stopped

			testkit.Is(t, p.Submit(func() {}), nil)
			ran, err := p.RunPending()
			if ran == 0 {
				t.Error("RunPending left a queued callback, with nothing in its way")
			}
			return err
		}))
	})
}

// modal returns a callback that runs a modal loop, and one that ends it. If a wake is lost the bubble deadlocks.
func (l *loop) modal(t *testing.T, p *serialpool.Pool) (show, dismiss func()) {
	dismissed := false
	return func() {
		for !dismissed {
			l.wait()
			_, err := p.RunPending()
			testkit.Is(t, err, nil)
		}
	}, func() { dismissed = true }
}

func TestModalLoopsHearOfSubmissionsFromTheFirstCallbackOnAndWhenNested(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		showOuter, dismissOuter := l.modal(t, p)
		showInner, dismissInner := l.modal(t, p)
		for _, fn := range []func(){showOuter, showInner, dismissInner, dismissOuter} {
			testkit.OK(t, p.Submit(fn))
			synctest.Wait()
		}
		testkit.OK(t, p.Wait(t.Context()))
	})
}

func TestModalLoopHearsOfWhatIsBehindItInALimitedPool(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		limited, err := p.Environ(priority.Normal).Pool.Limited(2)
		testkit.OK(t, err)
		show, dismiss := l.modal(t, p)
		onThread(t, p, func() {
			testkit.Is(t, errors.Join(limited.Submit(show), limited.Submit(dismiss)), nil)
			time.Sleep(time.Second) // so that the worker visits the loop, which uses up the wake
		})
		testkit.OK(t, p.Wait(t.Context()))
	})
}

func TestWaitFromAHandlerBetweenCallbacksIsADeadlock(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		result := make(chan error, 1)
		onThread(t, p, func() {
			l.events <- func() { result <- p.Wait(t.Context()) }
			time.Sleep(time.Second)
		})
		testkit.Is(t, <-result, pool.ErrDeadlock)
	})
}

func TestWaitCoversACallFromAHandler(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		var log testkit.Log
		l.events <- func() { onThread(t, p, func() { time.Sleep(time.Second); log.Add("called") }) }
		synctest.Wait()
		testkit.OK(t, p.Wait(t.Context()))
		log.Want(t, "called")
	})
}

func sleepAnHour() { time.Sleep(time.Hour) }

func TestSnapshotNamesACallbackThatTheLoopsHandlerRuns(t *testing.T) {
	withLoop(t, func(t *testing.T, p *serialpool.Pool, l *loop) {
		l.events <- func() {
			testkit.Is(t, p.Submit(sleepAnHour), nil)
			_, err := p.RunPending()
			testkit.Is(t, err, nil)
		}
		synctest.Wait()
		if running := p.Snapshot().Running; len(running) != 1 || !strings.HasSuffix(running[0].Func, "sleepAnHour") {
			t.Errorf("running = %+v", running)
		}
	})
}
