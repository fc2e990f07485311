package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The program's own trial, but with no sockets and on a fake clock, so that the
// outcome does not depend on the machine.
func TestOnlyTheThrottleKeepsAnsweringUnderOverload(t *testing.T) {
	for name, want := range map[string]struct {
		guard    guard
		min, max float64
	}{
		"no limit":     {noLimit, 0.01, 0.2},
		"oldest first": {oldestFirst, 0.01, 0.2},
		"newest first": {newestFirst, 0.45, 0.55},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler, err := want.guard(newBackend())
			testkit.OK(t, err)
			share := offer(requests, deadline, func(ctx context.Context) bool {
				reply := httptest.NewRecorder()
				handler.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
				return reply.Code == http.StatusOK && ctx.Err() == nil
			})
			if share < want.min || share > want.max {
				t.Errorf("%s: %.2f answered in time, want %.2f to %.2f", name, share, want.min, want.max)
			}
		})
	}
}

func TestEveryPolicyAnswersPatientClientsOverLoopback(t *testing.T) {
	for _, policy := range policies {
		handler, err := policy.guard(newBackend())
		testkit.OK(t, err)
		server := httptest.NewServer(handler)
		if share := offer(20, time.Minute, clientOf(server)); share != 1 {
			t.Errorf("%s: %.2f answered, want all", policy.name, share)
		}
		server.Close()
	}
}
