package main

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/threadpool/threadpool/pool"
)

// histograms are fed by a pool's observer. Several pools can share them.
type histograms struct{ waited, ran *prometheus.HistogramVec }

func newHistograms() histograms {
	histogram := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "threadpool_" + name + "_seconds", Help: help,
			Buckets: prometheus.ExponentialBuckets(1e-5, 10, 7), // 10 µs to 10 s
		}, []string{"pool", "priority"})
	}
	return histograms{
		waited: histogram("queue_wait", "How long callbacks were queued."),
		ran:    histogram("run_time", "How long callbacks ran."),
	}
}

func (h histograms) observe(o pool.Observation) {
	h.waited.WithLabelValues(o.Pool, o.Priority.String()).Observe(o.Waited.Seconds())
	h.ran.WithLabelValues(o.Pool, o.Priority.String()).Observe(o.Ran.Seconds())
}
