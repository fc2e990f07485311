// Webhook runs a delivery service on loopback. Each customer's events arrive in order, a failure is retried with no
// worker held, a full queue pushes back, and stopping hands back what is left. One customer here is sound, one fails
// every other time, and one is down.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/threadpool/threadpool/environ"
)

const events = perCustomer + 2 // for each customer

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	customers := &endpoints{received: map[string][]string{}}
	receiver := httptest.NewServer(customers)
	defer receiver.Close()
	s, err := newService(environ.CallbackEnviron{}, func(ctx context.Context, customer, body string) error {
		return post(ctx, receiver, customer, body)
	})
	if err != nil {
		return err
	}
	front := httptest.NewServer(s)
	refused := map[string]int{}
	names := []string{"sound", "flaky", "down"}
	for _, customer := range names {
		for i := range events {
			if post(ctx, front, customer, fmt.Sprint(i)) != nil {
				refused[customer]++
			}
		}
	}
	front.Close()
	left, err := s.stop(ctx)
	for _, customer := range names {
		_, printErr := fmt.Fprintf(out, "%s: delivered %v, handed back %d, refused %d\n",
			customer, customers.got(customer), len(left[customer]), refused[customer])
		err = errors.Join(err, printErr)
	}
	return err
}

func post(ctx context.Context, to *httptest.Server, customer, body string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+"/"+customer, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := to.Client().Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		err = errors.New(response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// endpoints are the customers' own servers.
type endpoints struct {
	mu       sync.Mutex
	flakes   int
	received map[string][]string
}

func (e *endpoints) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	customer := r.URL.Path[1:]
	body, err := io.ReadAll(r.Body)
	e.mu.Lock()
	defer e.mu.Unlock()
	if customer == "flaky" {
		e.flakes++
	}
	if err != nil || customer == "down" || customer == "flaky" && e.flakes%2 == 1 {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	e.received[customer] = append(e.received[customer], string(body))
}

func (e *endpoints) got(customer string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.received[customer]
}
