//go:build linux || windows

package osthread_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/osthread"
)

// Pin depends on where the compiler puts points of pre-emption, so every Go version must pass this. It takes
// tens of millions of stray unlocks to show a fault, which is too many to send through a pool.
func TestPinHoldsWhileTheWorldKeepsStopping(t *testing.T) {
	done := make(chan struct{})
	osthread.Go(func() {
		defer close(done)
		var pin osthread.Pin
		home := osthread.ID()
		for begin := time.Now(); time.Since(begin) < 500*time.Millisecond; {
			for range 10_000 {
				pin.Renew()
				runtime.UnlockOSThread()
			}
			if id := osthread.ID(); id != home {
				t.Errorf("moved from thread %d to %d", home, id)
				return
			}
		}
	})
	for {
		select {
		case <-done:
			return
		case <-time.After(20 * time.Microsecond):
			runtime.ReadMemStats(new(runtime.MemStats))
		}
	}
}
