package serialpool_test

import (
	"context"
	"math"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work/task"
)

func TestRunPendingCountsNoBacklogTwice(t *testing.T) {
	eachBacklog(t, 5, 0, func(t *testing.T, p *serialpool.Pool, _ *int) {
		testkit.Is(t, p.Submit(func() {
			for range 5 {
				testkit.Is(t, p.Submit(nop), nil)
			}
		}), nil)
		runPending(t, p, 6)
	})
}

func TestRunPendingForMovesALoopOfAnyLength(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		start(func() error {
			return task.For(context.Background(), p.Environ(priority.Normal), math.MaxInt, func(int) error { return errBoom })
		})
		runPendingFor(t, p, 0, 1)
	})
}
