package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"
)

// A client makes one request, and reports whether it was answered before ctx ended.
type client func(ctx context.Context) (answered bool)

// offer starts n requests at a steady rate, however slow the answers are, and
// returns the share of them that were answered within patience.
func offer(n int, patience time.Duration, request client) (share float64) {
	var clients sync.WaitGroup
	var answered atomic.Int64
	start := time.Now()
	for i := range n {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(rate))))
		clients.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			if request(ctx) {
				answered.Add(1)
			}
		})
	}
	clients.Wait()
	return float64(answered.Load()) / float64(n)
}

func clientOf(server *httptest.Server) client {
	return func(ctx context.Context) bool {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		if err != nil {
			return false
		}
		resp, err := server.Client().Do(req)
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	}
}
