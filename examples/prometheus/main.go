// Prometheus exports a pool's statistics and two histograms on /metrics, and serves
// its report on /debug/threadpool. It does some work, fetches both over loopback and
// prints them.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/threadpool/threadpool/pool"
)

// newService returns a pool, and the handler that shows it.
func newService(name string) (*pool.Pool, http.Handler, error) {
	times := newHistograms()
	p, err := pool.New(pool.WithName(name), pool.WithObserver(times.observe))
	if err != nil {
		return nil, nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(newCollector(p.Stats), times.waited, times.ran)

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	// The report has stacks and stops the world, so keep it as private as /debug/pprof.
	mux.HandleFunc("GET /debug/threadpool", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, p.Snapshot().String()) // fails only if the client has gone
	})
	return p, mux, nil
}

func fetch(w io.Writer, server *httptest.Server, path string) error {
	response, err := server.Client().Get(server.URL + path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, response.Body)
	return errors.Join(err, response.Body.Close())
}

func run(w io.Writer) (err error) {
	p, handler, err := newService("thumbnails")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	server := httptest.NewServer(handler)
	defer server.Close()

	for range 100 {
		if err := p.Submit(func() {}); err != nil {
			return err
		}
	}
	if err := p.Wait(context.Background()); err != nil {
		return err
	}
	return errors.Join(fetch(w, server, "/metrics"), fetch(w, server, "/debug/threadpool"))
}

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
