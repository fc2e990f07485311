package main

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// newCollector exports a pool of any kind, given its Stats method. The pool's
// name becomes the label "pool", so a registry refuses two pools of one name.
func newCollector(stats func() pool.Stats) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		s := stats() // one snapshot for the whole scrape
		emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
			labels["pool"] = s.Name
			desc := prometheus.NewDesc("threadpool_"+name, help, nil, labels)
			metric, err := prometheus.NewConstMetric(desc, kind, value)
			if err != nil {
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			out <- metric
		}
		gauge := func(name, help string, value int) {
			emit(prometheus.GaugeValue, name, help, float64(value), prometheus.Labels{})
		}
		queued := func(level priority.Level, value int64) {
			emit(prometheus.GaugeValue, "queued_callbacks", "Callbacks waiting for a worker.",
				float64(value), prometheus.Labels{"priority": level.String()})
		}
		counter := func(name, help string, value uint64) {
			emit(prometheus.CounterValue, name+"_total", help, float64(value), prometheus.Labels{})
		}

		gauge("min_workers", "Workers that are kept when idle.", s.MinWorkers)
		gauge("max_workers", "Most callbacks that may run at once.", s.MaxWorkers)
		gauge("workers", "Workers alive.", s.Workers)
		gauge("running_callbacks", "Callbacks running.", s.Running)
		queued(priority.High, s.QueuedHigh)
		queued(priority.Normal, s.QueuedNormal)
		queued(priority.Low, s.QueuedLow)
		counter("submitted", "Callbacks accepted.", s.Submitted)
		counter("completed", "Callbacks that have run.", s.Completed)
		counter("canceled", "Callbacks discarded before they started.", s.Canceled)
		counter("panicked", "Completed callbacks that panicked.", s.Panicked)
		counter("rejected", "Submissions refused because the queue was full.", s.Rejected)
	})
}
