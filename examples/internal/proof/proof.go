// Package proof holds what the examples' tests share.
package proof

import (
	"os"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/serialpool"
)

// What the examples that use C need, for [Missing].
const (
	EGL = "cgo, -tags egl, and EGL with Mesa (Debian: pkg-config libegl-dev libegl-mesa0 libgl1-mesa-dev libgl1-mesa-dri)"
	Tcl = "cgo, -tags tcl, and Tcl 8.6 (Debian: pkg-config tcl8.6-dev)"
)

// Missing skips the test, naming what it needs. Where every example has to run,
// THREADPOOL_REQUIRE_EXAMPLES=1 turns the skip into a failure.
func Missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("THREADPOOL_REQUIRE_EXAMPLES") == "1" {
		t.Fatalf("THREADPOOL_REQUIRE_EXAMPLES is set, and this example needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// On runs fn on p's thread, and stops the test if it fails.
func On(t *testing.T, p *serialpool.Pool, fn func() error) {
	t.Helper()
	testkit.OK(t, p.Call(t.Context(), fn))
}

// WrongThread is [On] with a new thread, which ends with the test and takes
// along whatever state fn has left on it.
func WrongThread(t *testing.T, fn func() error) {
	t.Helper()
	p, err := serialpool.New()
	testkit.OK(t, err)
	CloseAtEnd(t, p)
	On(t, p, fn)
}

// CloseAtEnd closes c when the test ends, and checks the result.
func CloseAtEnd(t *testing.T, c interface{ Close() error }) {
	t.Cleanup(func() { testkit.Is(t, c.Close(), nil) })
}
