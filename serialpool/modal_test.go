package serialpool_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/internal/testkit"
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
