// Prometheus exports a pool's statistics as metrics, and prints one scrape. A
// service would hand the registry to promhttp.HandlerFor instead.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/threadpool/threadpool/pool"
)

func scrape(w io.Writer, registry prometheus.Gatherer) error {
	families, err := registry.Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}

func run(w io.Writer) (err error) {
	p, err := pool.New(pool.WithName("thumbnails"), pool.WithMinWorkers(2), pool.WithMaxWorkers(2))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	registry := prometheus.NewRegistry()
	if err := registry.Register(newCollector(p.Stats)); err != nil {
		return err
	}

	for range 100 {
		if err := p.Submit(func() {}); err != nil {
			return err
		}
	}
	if err := p.Wait(context.Background()); err != nil {
		return err
	}
	return scrape(w, registry)
}

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
