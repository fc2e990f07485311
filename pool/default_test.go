package pool_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func TestDefaultPoolIsSharedAndKeepsNoIdleWorker(t *testing.T) {
	before := pool.Default().Stats().Completed
	meet(t, pool.Default(), 20, nop)
	equal(t, "callbacks completed", pool.Default().Stats().Completed-before, 20)
	goleak.VerifyNone(t)
}

func TestDefaultPoolCannotBeDisturbed(t *testing.T) {
	p := pool.Default()
	_, err := p.CancelPending()
	wantInvalid(t, err, "CancelPending")
	wantInvalid(t, p.SetMinWorkers(1), "SetMinWorkers")
	wantInvalid(t, p.SetMaxWorkers(1), "SetMaxWorkers")
	wantInvalid(t, p.Close(), "Close")
	wantInvalid(t, p.Shutdown(t.Context()), "Shutdown")

	wantBounds(t, p, 0, 500)
	testkit.Is(t, p.Context().Err(), nil)
	meet(t, p, 2, nop)
}

func TestLimitedViewOfDefaultPoolIsTheCallersOwn(t *testing.T) {
	p := limit(t, pool.Default(), 2)
	testkit.OK(t, p.SetMaxWorkers(1))
	release := testkit.Hold(t, p)
	submit(t, p, 3, nop)
	cancelPending(t, p, 3)
	release()
	testkit.OK(t, p.Close())
	meet(t, pool.Default(), 2, nop)
}

// The default pool's workers leave whenever they find nothing, so each of these
// submissions races with a departure.
func TestDefaultPoolLosesNothingToDepartingWorkers(t *testing.T) {
	for i := range 5000 {
		if got := inside(t, pool.Default(), func() int { return i }); got != i {
			t.Fatalf("callback %d answered %d", i, got)
		}
	}
}
