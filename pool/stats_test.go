package pool_test

import (
	"encoding/json"
	"expvar"
	"log/slog"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// wantTotals checks that p is at rest, with every submission accounted for.
func wantTotals(t *testing.T, p *pool.Pool, completed, canceled uint64) {
	t.Helper()
	got := p.Stats()
	want := got
	want.Running, want.QueuedHigh, want.QueuedNormal, want.QueuedLow = 0, 0, 0, 0
	want.Submitted, want.Completed, want.Canceled = completed+canceled, completed, canceled
	if got != want {
		t.Errorf("stats (-want +got):\n%s", cmp.Diff(want, got))
	}
}

func TestStatsFollowEveryOutcome(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		submit(t, p, 1, explode)
		release := testkit.Hold(t, p)
		for rank, level := range levels {
			for range rank + 1 {
				testkit.OK(t, p.SubmitPriority(level, nop))
			}
		}
		testkit.Is(t, p.Submit(nop), pool.ErrQueueFull)
		want := pool.Stats{
			Name: "images", MinWorkers: 1, MaxWorkers: 1, Workers: 1, Running: 1,
			QueuedHigh: 1, QueuedNormal: 2, QueuedLow: 3,
			Submitted: 8, Completed: 1, Panicked: 1, Rejected: 1,
		}
		equal(t, "stats", p.Stats(), want)

		cancelPending(t, p, 6)
		release()
		testkit.OK(t, p.Close())
		testkit.Is(t, p.Submit(nop), pool.ErrClosed)
		equal(t, "stats after Close", p.Stats(), pool.Stats{
			Name: "images", MinWorkers: 1, MaxWorkers: 1,
			Submitted: 8, Completed: 2, Canceled: 6, Panicked: 1, Rejected: 1,
		})
	}, pool.WithName("images"), pool.WithMinWorkers(1), pool.WithQueueLimit(6), pool.WithPanicHandler(func(*pool.PanicError) {}))
}

func TestStatsStayPlausibleUnderLoad(t *testing.T) {
	each(t, allKinds, 3, func(t *testing.T, p *pool.Pool) {
		const total = 3000
		for i := range total {
			testkit.OK(t, p.SubmitPriority(levels[i%3], nop))
			s := p.Stats()
			if min(s.QueuedHigh, s.QueuedNormal, s.QueuedLow, int64(s.Running)) < 0 || s.Running > 3 || s.Completed > total {
				t.Fatalf("impossible stats: %+v", s)
			}
		}
	})
}

var sampleStats = pool.Stats{
	Name: "images", MinWorkers: 1, MaxWorkers: 2, Workers: 3, Running: 4,
	QueuedHigh: 5, QueuedNormal: 6, QueuedLow: 7,
	Submitted: 8, Completed: 9, Canceled: 10, Panicked: 11, Rejected: 12,
}

func TestStatsSuitExpvar(t *testing.T) {
	var got pool.Stats
	published := expvar.Func(func() any { return sampleStats })
	testkit.OK(t, json.Unmarshal([]byte(published.String()), &got))
	equal(t, "stats read back", got, sampleStats)
}

func TestStatsLogAsAGroupOfEveryField(t *testing.T) {
	var values []string
	for _, attr := range slog.AnyValue(sampleStats).Resolve().Group() {
		values = append(values, attr.Value.String())
	}
	equal(t, "values", strings.Join(values, " "), "images 1 2 3 4 5 6 7 8 9 10 11 12")
}
