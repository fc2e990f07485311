package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
)

func TestEveryEventIsDeliveredInOrderOrHandedBackOrRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delivered testkit.Log
		failedOnce := false
		s, err := newService(environ.CallbackEnviron{Pool: testkit.Pool(t)}, func(_ context.Context, customer, body string) error {
			if customer == "down" {
				time.Sleep(time.Second)
				return errors.New("timed out")
			}
			if body == "0" && !failedOnce {
				failedOnce = true
				return errors.New("busy")
			}
			delivered.Add(body)
			return nil
		})
		testkit.OK(t, err)
		send := func(customer string, i, want int) {
			reply := httptest.NewRecorder()
			s.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/"+customer, strings.NewReader(fmt.Sprint(i))))
			if reply.Code != want {
				t.Errorf("event %d for %s: status %d, want %d", i, customer, reply.Code, want)
			}
		}
		var accepted []job
		for i := range perCustomer {
			send("down", i, http.StatusAccepted)
			accepted = append(accepted, job{body: fmt.Sprint(i)})
		}
		for i := range 3 {
			send("flaky", i, http.StatusAccepted)
		}
		send("down", perCustomer, http.StatusTooManyRequests)
		left, err := s.stop(t.Context())
		testkit.OK(t, err)
		delivered.Want(t, "0", "1", "2")
		accepted[0].failed = 1
		if diff := cmp.Diff(map[string][]job{"down": accepted}, left, cmp.AllowUnexported(job{})); diff != "" {
			t.Errorf("handed back (-want +got):\n%s", diff)
		}
		send("flaky", 3, http.StatusServiceUnavailable)
	})
}

func TestTheProgramDeliversNothingToACustomerThatIsDown(t *testing.T) {
	var out strings.Builder
	testkit.OK(t, run(t.Context(), &out))
	if !strings.Contains(out.String(), "sound: delivered [0 ") || !strings.Contains(out.String(), "down: delivered [],") {
		t.Errorf("the output is:\n%s", &out)
	}
}
