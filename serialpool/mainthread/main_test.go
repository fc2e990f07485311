package mainthread_test

import (
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
)

// Tests run on goroutines of their own, and examples on the one that calls
// m.Run. So this process keeps its main goroutine for the examples, and each test
// starts a copy in which the main goroutine serves that test instead.
const serveMain = "THREADPOOL_SERVE_MAIN"

var mainJobs = make(chan func())

func TestMain(m *testing.M) {
	if os.Getenv(serveMain) == "" {
		goleak.VerifyTestMain(m)
	}
	go func() { os.Exit(m.Run()) }()
	for job := range mainJobs {
		job()
	}
}

// asMain runs body on the main goroutine of a subprocess, and returns the
// output and how the process ended. Body may fail the test, but not stop it.
func asMain(t *testing.T, body func()) (output string, err error) {
	t.Helper()
	t.Setenv(serveMain, "1")
	t.Setenv("GORACE", "atexit_sleep_ms=0") // the race detector would linger for a second
	return testkit.Subprocess(t, func() {
		done := make(chan struct{})
		mainJobs <- func() {
			before := goleak.IgnoreCurrent()
			body()
			goleak.VerifyNone(t, before)
			close(done)
		}
		<-done
	})
}

// passAsMain is asMain for a body that must succeed.
func passAsMain(t *testing.T, body func()) {
	t.Helper()
	if output, err := asMain(t, body); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

// crashAsMain is asMain for a body that must crash, with each of the mentions in its output.
func crashAsMain(t *testing.T, body func(), mentions ...string) {
	t.Helper()
	output, err := asMain(t, body)
	for _, want := range append(mentions, "panic: ") {
		if err == nil || !strings.Contains(output, want) {
			t.Errorf("want a crash that shows %q, got %v:\n%s", want, err, output)
		}
	}
}
