// Package testkit holds what the tests of several packages need. It uses the
// library only through its public API.
package testkit

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/threadpool/threadpool/pool"
)

// patience bounds waits on real time. Only a failing test uses it up.
const patience = 30 * time.Second

// OK stops the test unless err is nil.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Is fails the test unless err matches want.
func Is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("error = %v, want %v", err, want)
	}
}

// Pool returns a new pool that is closed when the test ends.
func Pool(t testing.TB, opts ...pool.Option) *pool.Pool {
	t.Helper()
	p, err := pool.New(opts...)
	OK(t, err)
	t.Cleanup(func() { Is(t, p.Close(), nil) })
	return p
}

// Hold occupies one worker of p until release is called or the test ends.
func Hold(t testing.TB, p interface{ Submit(func()) error }) (release func()) {
	t.Helper()
	started, gate := make(chan struct{}), make(chan struct{})
	OK(t, p.Submit(func() { close(started); <-gate }))
	<-started
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return release
}

// Log records events from any goroutine, in order.
type Log struct {
	mu     sync.Mutex
	events []string
}

// Add records an event.
func (l *Log) Add(event string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event)
}

// Func returns a function that records the event.
func (l *Log) Func(event string) func() { return func() { l.Add(event) } }

// Want fails the test unless exactly these events have been recorded.
func (l *Log) Want(t testing.TB, events ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.events, events) {
		t.Errorf("events = %q, want %q", l.events, events)
	}
}

// Eventually polls for a state that announces itself through no event, such as
// the end of an OS thread.
func Eventually(t testing.TB, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Tracked returns a function that owns some memory, and a check that fails the
// test unless that memory can be collected.
func Tracked(t testing.TB) (fn, wantCollected func()) {
	payload := new([256]byte)
	ref := weak.Make(payload)
	return func() { runtime.KeepAlive(payload) }, func() {
		t.Helper()
		Eventually(t, "the function is collected", func() bool {
			runtime.GC()
			return ref.Value() == nil
		})
	}
}

// LiveMemory returns the bytes of heap that are in use after a collection. Stacks are left out, since the
// runtime keeps some for new goroutines.
func LiveMemory() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// KeepsNoMemory fails the test if load leaves more than a megabyte in use.
func KeepsNoMemory(t testing.TB, load func()) {
	t.Helper()
	before := LiveMemory()
	load()
	Eventually(t, "the memory is given back", func() bool { return LiveMemory()-before < 1<<20 })
}

// MayFork skips the test if THREADPOOL_NO_FORK is set. QEMU's user mode needs that: it cannot run
// the child, and sometimes deadlocks in the attempt.
func MayFork(t testing.TB) {
	t.Helper()
	if os.Getenv("THREADPOOL_NO_FORK") != "" {
		t.Skip("THREADPOOL_NO_FORK is set")
	}
}

// Subprocess runs body in a copy of the test binary, for tests that crash or
// exhaust a process, and returns its output and how it ended. Call it first, and
// once, in a top-level test.
func Subprocess(t *testing.T, body func()) (output string, err error) {
	t.Helper()
	const marker = "THREADPOOL_SUBPROCESS"
	if os.Getenv(marker) == t.Name() {
		body()
		if t.Failed() {
			t.FailNow()
		}
		os.Exit(0)
	}
	MayFork(t)
	self, err := os.Executable()
	OK(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), marker+"="+t.Name())
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Skipf("cannot start a subprocess here: %v", err)
	}
	return string(out), err
}

// Must returns v, and panics if err is not nil.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
