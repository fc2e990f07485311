package races_test

import (
	"io"
	"math"
	"sync/atomic"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

// A worker takes a Work out of line to claim one callback, and then puts it back. These races
// check that the rest of its backlog counts as queued meanwhile.

// backlog submits a new Work n times, at high priority.
func (a *arena) backlog(n int, fn func()) *work.Work {
	w, err := work.New(func(*work.Instance, *work.Work) { fn() }, a.at(priority.High))
	testkit.OK(a.t, err)
	a.ok(w.SubmitN(n))
	return w
}

func TestNothingOvertakesAnEarlierBacklogOfHigherPriority(t *testing.T) {
	race(t, 30, 3, func(a *arena) {
		const each = 20
		var started atomic.Int32
		for range 1 + a.roll(2) {
			started.Add(-each)
			a.backlog(each, func() { started.Add(1) })
		}
		a.insist(routes[0], a.at(priority.Low), func() {
			// Each of the other workers may have taken one, and not yet started it.
			if left := -int(started.Load()); left >= a.limit {
				t.Errorf("a low callback started ahead of %d high ones", left)
			}
		})
	})
}

func TestCancelPendingMissesNoBacklogAndLetsNothingLowerStart(t *testing.T) {
	race(t, 10, 1, func(a *arena) {
		var ran atomic.Int32
		endless := func() *work.Work { return a.backlog(math.MaxInt32, func() { ran.Add(1); a.dawdle() }) }
		works := []*work.Work{endless(), endless()}
		for range 100 {
			a.refused(a.pool.SubmitPriority(priority.Low, func() { t.Error("a low callback started in place of the high ones") }))
		}
		spinUntil(func() bool { return ran.Load() > 2 })
		_, err := a.pool.CancelPending()
		a.ok(err)
		if s := a.pool.Stats(); s.QueuedHigh > 1000 { // not exact while a callback may be running
			t.Errorf("a backlog escaped: %+v", s)
		}
		for _, w := range works {
			a.ok(w.WaitForCallbacks(t.Context(), true))
		}
	})
}

func TestACompletionThatCancelPendingSparesStillGetsAWorker(t *testing.T) {
	race(t, 1, 2, func(a *arena) {
		delivered := make(chan struct{})
		o, err := work.NewIO(io.Discard, func(*work.Instance, *work.IO, work.Completion) { delivered <- struct{}{} }, a.env())
		testkit.OK(t, err)
		during(func() {
			for range 16 {
				_, err := a.pool.CancelPending()
				a.ok(err)
			}
		}, func() {
			for range 30 {
				a.ok(o.Write([]byte("x"), nil))
				<-delivered
			}
		})
	})
}
