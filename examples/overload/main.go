// Overload offers a loopback HTTP server twice the load it can serve, from
// clients that have deadlines, and prints the share of requests answered in time
// under three admission policies. No policy can do much better than half.
package main

import (
	"fmt"
	"log"
	"net/http/httptest"
	"time"
)

const (
	rate     = 2 * capacity // requests a second
	deadline = 200 * time.Millisecond
	requests = 3 * rate // in each trial
)

func main() {
	fmt.Printf("%d requests at %d a second, to a server that can answer %d; clients wait %v.\n\n",
		requests, rate, capacity, deadline)
	for _, policy := range policies {
		handler, err := policy.guard(newBackend())
		if err != nil {
			log.Fatal(err)
		}
		server := httptest.NewServer(handler) // on a free loopback port
		share := offer(requests, deadline, clientOf(server))
		server.Close()
		fmt.Printf("%-24s %3.0f%% answered in time\n", policy.name, 100*share)
	}
}
