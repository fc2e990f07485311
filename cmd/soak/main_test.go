package main

import (
	"context"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// expect runs the command, and checks its status and that its output has the text.
func expect(ctx context.Context, t *testing.T, load []activity, status int, text string, args ...string) {
	t.Helper()
	var out strings.Builder
	if got := run(ctx, args, &out, &out, load); got != status || !strings.Contains(out.String(), text) {
		t.Errorf("soak %q exits with %d, want %d and %q in the output:\n%s", args, got, status, text, out.String())
	}
}

func TestAShortSoakFindsNothing(t *testing.T) {
	expect(t.Context(), t, mixedLoad, exitOK, "no loss and no growth", "-duration=1s")
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, arg := range []string{"-duration=0", "-duration=soon", "-patience=-1s", "-unknown", "extra"} {
		expect(t.Context(), t, mixedLoad, exitUsage, "soak", arg)
	}
	expect(t.Context(), t, mixedLoad, exitOK, "-duration", "-h")
}

func TestAnInterruptEndsALongSoak(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	load := []activity{functions, func(*site, *rand.Rand) error { interrupt(); return nil }}
	expect(ctx, t, load, exitInterrupted, "elapsed", "-duration=1h")
}

func TestALostCallbackFails(t *testing.T) {
	lose := func(s *site, _ *rand.Rand) error { return s.book(1, nil) }
	expect(t.Context(), t, []activity{lose}, exitFailure, "loss: ", "-duration=1h")
}

func TestAHangFails(t *testing.T) {
	released := make(chan struct{})
	defer close(released)
	err := finishWithin(1, func() error { <-released; return nil })
	if err == nil || !strings.Contains(err.Error(), t.Name()) {
		t.Errorf("error = %v, want the goroutines' stacks", err)
	}
}

func TestEveryKindOfLeakFails(t *testing.T) {
	leaks := map[string]func(t *testing.T){
		"heap bytes": func(t *testing.T) {
			kept := make([]byte, 64<<10)
			t.Cleanup(func() { runtime.KeepAlive(kept) })
		},
		"goroutines": func(t *testing.T) { go func() { <-t.Context().Done() }() },
		"threads": func(t *testing.T) {
			for range 1 + runtime.GOMAXPROCS(0)/8 { // as the slack grows
				go func() { runtime.LockOSThread(); <-t.Context().Done() }()
			}
		},
		"descriptors": func(t *testing.T) {
			f, err := os.Open(os.DevNull)
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { _ = f.Close() })
		},
	}
	for _, g := range gauges {
		t.Run(g.name, func(t *testing.T) {
			if g.read() == unknown {
				t.Skip("this system does not count them")
			}
			// A burst this short is one visit by each driver. Each leaks on its passing pool.
			var seen sync.Map
			leak := func(s *site, _ *rand.Rand) error {
				if _, again := seen.LoadOrStore(s, true); !again {
					leaks[g.name](t)
				}
				return nil
			}
			expect(t.Context(), t, []activity{leak}, exitFailure, "growth: "+g.name, "-duration=1ns")
		})
	}
}
