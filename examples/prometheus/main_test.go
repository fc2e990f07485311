package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestScrapeSeesWorkDoneAfterRegistration(t *testing.T) {
	var out strings.Builder
	testkit.OK(t, run(&out))
	for _, want := range []string{
		`threadpool_completed_total{pool="thumbnails"} 100`,
		`threadpool_queue_wait_seconds_count{pool="thumbnails",priority="normal"} 100`,
		`threadpool_run_time_seconds_count{pool="thumbnails",priority="normal"} 100`,
		`pool "thumbnails": 0 running, of at most 500`,
	} {
		if !strings.Contains(out.String(), want+"\n") {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}

func scrape(w io.Writer, registry prometheus.Gatherer) error {
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	_, err := io.Copy(w, response.Body)
	return err
}

func TestEveryStatisticHasItsMetric(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	testkit.OK(t, registry.Register(newCollector(func() pool.Stats {
		return pool.Stats{
			Name: "p", MinWorkers: 1, MaxWorkers: 2, Workers: 3, Running: 4,
			QueuedHigh: 5, QueuedNormal: 6, QueuedLow: 7,
			Submitted: 8, Completed: 9, Canceled: 10, Panicked: 11, Rejected: 12,
		}
	})))
	var out strings.Builder
	testkit.OK(t, scrape(&out, registry))
	samples := slices.DeleteFunc(strings.Split(strings.TrimSpace(out.String()), "\n"),
		func(line string) bool { return strings.HasPrefix(line, "#") })
	want := []string{
		`threadpool_canceled_total{pool="p"} 10`,
		`threadpool_completed_total{pool="p"} 9`,
		`threadpool_max_workers{pool="p"} 2`,
		`threadpool_min_workers{pool="p"} 1`,
		`threadpool_panicked_total{pool="p"} 11`,
		`threadpool_queued_callbacks{pool="p",priority="high"} 5`,
		`threadpool_queued_callbacks{pool="p",priority="low"} 7`,
		`threadpool_queued_callbacks{pool="p",priority="normal"} 6`,
		`threadpool_rejected_total{pool="p"} 12`,
		`threadpool_running_callbacks{pool="p"} 4`,
		`threadpool_submitted_total{pool="p"} 8`,
		`threadpool_workers{pool="p"} 3`,
	}
	if diff := cmp.Diff(want, samples); diff != "" {
		t.Errorf("samples (-want +got):\n%s", diff)
	}
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus's linter found %v, error %v", problems, err)
	}
}

func TestPoolsShareARegistryOnlyUnderDifferentNames(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	register := func(name string) error {
		return registry.Register(newCollector(testkit.Pool(t, pool.WithName(name)).Stats))
	}
	testkit.OK(t, register("a"))
	testkit.OK(t, register("b"))
	if err := register("a"); !errors.As(err, new(prometheus.AlreadyRegisteredError)) {
		t.Errorf("a second pool named a: error = %v, want a refusal", err)
	}
	if n, err := testutil.GatherAndCount(registry, "threadpool_workers"); n != 2 || err != nil {
		t.Errorf("%d pools exported, error %v; want 2", n, err)
	}
}
