//go:build cgo && tcl

package main

import (
	"errors"
	"testing"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/examples/internal/proof"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	main()
	// Output:
	// a callback counted to 1, and Tcl's server says 1
	// a callback counted to 2, and Tcl's server says 2
	// a callback counted to 3, and Tcl's server says 3
}

func start(t *testing.T) (l *loop, port string) {
	t.Helper()
	l, err := newLoop()
	testkit.OK(t, err)
	proof.CloseAtEnd(t, l)
	return l, mustEval(t, l, server)
}

func mustEval(t *testing.T, l *loop, script string) string {
	t.Helper()
	result, err := l.eval(t.Context(), script)
	testkit.OK(t, err)
	return result
}

func mustAsk(t *testing.T, port string, delayMillis int) (count int) {
	t.Helper()
	count, err := ask(port, delayMillis)
	testkit.OK(t, err)
	return count
}

func TestIdleLoopDoesNotPoll(t *testing.T) {
	l, port := start(t)
	mustAsk(t, port, 500)
	// One turn each at most: the wake-up for the script, the connection, the
	// request, the timer, and the wait in progress; and as many again to spare.
	if turns := l.turns.Load(); turns > 10 {
		t.Errorf("the loop turned %d times for one request and half a second of rest", turns)
	}
}

func TestEndlessCallbacksDoNotStarveTcl(t *testing.T) {
	l, port := start(t)
	var again func()
	again = func() {
		if _, err := l.interp.Eval("incr count"); err != nil {
			t.Error(err)
		}
		if err := l.Submit(again); err != nil && !errors.Is(err, pool.ErrClosed) {
			t.Error(err)
		}
	}
	testkit.OK(t, l.Submit(again))
	if first, second := mustAsk(t, port, 5), mustAsk(t, port, 5); second <= first {
		t.Errorf("the count went from %d to %d, want callbacks to run between the answers", first, second)
	}
}

func TestEndlessEventsDoNotStarveCallbacks(t *testing.T) {
	l, _ := start(t)
	mustEval(t, l, "proc again {} { incr ::count; after 0 again }; again")
	testkit.Eventually(t, "a callback sees Tcl's progress", func() bool {
		return mustEval(t, l, "expr {$count > 1000}") == "1"
	})
}

func TestWrongThreadsTimerNeverReachesTheLoop(t *testing.T) {
	l, port := start(t)
	setTimer := func() error {
		_, err := l.interp.Eval("after 0 {incr count}")
		return err
	}
	proof.On(t, l.Pool, setTimer)
	if count := mustAsk(t, port, 5); count != 1 {
		t.Fatalf("count = %d after a timer set on the loop's thread, want 1", count)
	}

	release := testkit.Hold(t, l) // two threads must not be in the interpreter at once
	proof.WrongThread(t, setTimer)
	release()
	if count := mustAsk(t, port, 5); count != 1 {
		t.Errorf("count = %d after a timer set on the wrong thread, want it still 1", count)
	}
}
