package main

import (
	"context"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// serve runs test in a bubble, on a service with the tenants a and b. Whatever is left afterwards is dropped.
func serve(t *testing.T, test func(*testing.T, *service)) {
	synctest.Test(t, func(t *testing.T) {
		s, err := newService(map[string]plan{"a": {share: 1, atOnce: workers}, "b": {share: 1, atOnce: 1}})
		testkit.OK(t, err)
		t.Cleanup(func() { testkit.OK(t, s.stop(t.Context())) })
		test(t, s)
	})
}

// outcomes counts the batch jobs that have run.
type outcomes struct{ finished, interrupted atomic.Uint64 }

func (o *outcomes) done(err error) {
	if err == nil {
		o.finished.Add(1)
	} else {
		o.interrupted.Add(1)
	}
}

// queue queues n batch jobs of a second each.
func queue(t *testing.T, s *service, tenant string, n int) *outcomes {
	t.Helper()
	o := new(outcomes)
	for range n {
		testkit.OK(t, s.batch(tenant, lasting(time.Second), o.done))
	}
	synctest.Wait()
	return o
}

func (o *outcomes) want(t *testing.T, s *service, tenant string, finished, interrupted, dropped uint64) {
	t.Helper()
	got := [...]uint64{o.finished.Load(), o.interrupted.Load(), s.dropped(tenant)}
	if want := [...]uint64{finished, interrupted, dropped}; got != want {
		t.Errorf("finished, interrupted and dropped: %v, want %v", got, want)
	}
}

func TestTenantsGetTheWorkersTimeByShareWhateverTheirJobsLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		testkit.OK(t, run(t.Context(), &out))
		used := map[string]float64{}
		for _, line := range regexp.MustCompile(`(\w+): share .* in (\S+) of`).FindAllStringSubmatch(out.String(), -1) {
			d, err := time.ParseDuration(line[2])
			testkit.OK(t, err)
			used[line[1]] = d.Seconds()
		}
		for name, want := range map[string]float64{"slow": 1, "premium": 2} {
			if ratio := used[name] / used["quick"] / want; !(ratio > 0.7 && ratio < 1.3) {
				t.Errorf("%s should have had %v times as much as quick. The output is:\n%s", name, want, &out)
			}
		}
	})
}

func TestAnInteractiveJobOvertakesEveryTenantsBatchJobs(t *testing.T) {
	for _, tenant := range []string{"a", "b"} {
		serve(t, func(t *testing.T, s *service) {
			queue(t, s, "a", 100)
			queue(t, s, "b", 100)
			began := time.Now()
			testkit.OK(t, s.interactive(t.Context(), tenant, lasting(0)))
			if waited := time.Since(began); waited > time.Second {
				t.Errorf("%s waited %v, want no longer than one batch job takes", tenant, waited)
			}
		})
	}
}

func TestOnlyTheBatchJobsOfTheTenantThatFloodsAreRefused(t *testing.T) {
	serve(t, func(t *testing.T, s *service) {
		o := queue(t, s, "b", 1+queueLimit)
		testkit.Is(t, s.batch("b", lasting(0), o.done), pool.ErrQueueFull)
		testkit.OK(t, s.batch("a", lasting(0), o.done))
		testkit.OK(t, s.interactive(t.Context(), "a", lasting(0)))
		testkit.OK(t, s.interactive(t.Context(), "b", lasting(0)))
	})
}

func TestAnUnknownTenantOrABadPlanIsRefused(t *testing.T) {
	serve(t, func(t *testing.T, s *service) {
		testkit.Is(t, s.batch("c", lasting(0), nil), errNoTenant)
		testkit.Is(t, s.interactive(t.Context(), "c", lasting(0)), errNoTenant)
		_, err := newService(map[string]plan{"c": {share: 0, atOnce: 1}})
		testkit.Is(t, err, pool.ErrInvalid)
	})
}

func TestStoppingFinishesWhatWasAcceptedAndRefusesTheRest(t *testing.T) {
	serve(t, func(t *testing.T, s *service) {
		o := queue(t, s, "a", 20)
		stopped := make(chan error)
		go func() { stopped <- s.stop(t.Context()) }()
		synctest.Wait()
		testkit.Is(t, s.batch("a", lasting(0), o.done), pool.ErrClosed)
		testkit.Is(t, s.interactive(t.Context(), "b", lasting(0)), pool.ErrClosed)
		testkit.OK(t, <-stopped)
		o.want(t, s, "a", 20, 0, 0)
	})
}

func TestAtItsDeadlineStoppingInterruptsWhatRunsAndDropsWhatIsQueued(t *testing.T) {
	serve(t, func(t *testing.T, s *service) {
		o := queue(t, s, "b", 10)
		answer := make(chan error)
		go func() { answer <- s.interactive(t.Context(), "a", lasting(time.Hour)) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		testkit.OK(t, s.stop(ctx))
		testkit.Is(t, <-answer, context.Canceled)
		o.want(t, s, "b", 2, 1, 7)
	})
}
