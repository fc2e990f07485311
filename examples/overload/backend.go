package main

import (
	"net/http"
	"time"
)

const (
	cores            = 4
	slicesPerRequest = 4
	timeSlice        = 5 * time.Millisecond

	capacity = cores * int(time.Second/timeSlice) / slicesPerRequest // requests a second
)

// newBackend models a service whose requests take turns on a few cores, so the
// more it admits the slower each gets. Like most, it finishes what it has begun
// even if the client has gone. It sleeps instead of computing, to have much the
// same capacity on any machine.
func newBackend() http.Handler {
	busy := make(chan struct{}, cores)
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		for range slicesPerRequest {
			busy <- struct{}{}
			time.Sleep(timeSlice)
			<-busy
		}
	})
}
