package races_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

// A loop that is busy with events needs no wake to find a callback. So the callback can close the
// pool, and the exit hook free the loop, before the callback's submitter has got as far as waking it.
func TestASlowSubmitterDoesNotWakeALoopThatHasBeenFreed(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that a submitter that yields has to wait its turn
	for i := 0; i < 500**rounds && !t.Failed(); i++ {
		var freed atomic.Bool
		p, err := serialpool.New(
			pool.WithThreadExit(func() { freed.Store(true) }),
			serialpool.WithEventLoop(runtime.Gosched, func() {
				if runtime.Gosched(); freed.Load() {
					t.Error("wake was running after the exit hook")
				}
			}))
		testkit.OK(t, err)
		testkit.OK(t, p.Submit(func() { testkit.Is(t, p.Close(), nil) }))
		testkit.OK(t, p.Close())
	}
}
