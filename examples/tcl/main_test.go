//go:build cgo && tcl

package main

import (
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/examples/internal/proof"
	"github.com/threadpool/threadpool/examples/internal/tcl"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	main()
	// Output:
	// 0 squared is 0
	// 1 squared is 1
	// 2 squared is 4
	// 3 squared is 9
	// 4 squared is 16
	// 5 squared is 25
}

func start(t *testing.T, n int) *pool.Pool {
	t.Helper()
	workers, err := newWorkers(n)
	testkit.OK(t, err)
	proof.CloseAtEnd(t, workers)
	return workers
}

// onEachWorker runs a script on n workers at once, checks its results, and
// returns one of the interpreters.
func onEachWorker(t *testing.T, workers *pool.Pool, n int, script, want string) (interp *tcl.Interp) {
	t.Helper()
	var all sync.WaitGroup
	all.Add(n)
	futures := make([]*task.Future[*tcl.Interp], n)
	for i := range futures {
		futures[i] = task.Run(environ.CallbackEnviron{Pool: workers}, func(inst *work.Instance) (*tcl.Interp, error) {
			all.Done()
			all.Wait()
			own, err := interps.Get(inst)
			if err == nil {
				wantEval(t, own, script, want)
			}
			return own, err
		})
	}
	for _, future := range futures {
		var err error
		interp, err = future.Wait(t.Context())
		testkit.OK(t, err)
	}
	return interp
}

func wantEval(t *testing.T, interp *tcl.Interp, script, want string) {
	t.Helper()
	if got, err := interp.Eval(script); err != nil || got != want {
		t.Errorf("%s = %q, error %v; want %q", script, got, err, want)
	}
}

// One callback sets a timer, and a later one on the same thread fires it.
const (
	setTimer  = "set fired no; after 0 {set fired yes}; set fired"
	fireTimer = "update; set fired"
)

func TestEachWorkerKeepsItsOwnInterpreterAndTimers(t *testing.T) {
	const n = 4
	workers := start(t, n)
	onEachWorker(t, workers, n, "incr visits", "1")
	onEachWorker(t, workers, n, "incr visits", "2")
	for range 20 {
		onEachWorker(t, workers, n, setTimer, "no")
		onEachWorker(t, workers, n, fireTimer, "yes")
	}
}

func TestWrongThreadComputesButLosesItsTimer(t *testing.T) {
	workers := start(t, 1)
	interp := onEachWorker(t, workers, 1, "expr {6 * 7}", "42")
	proof.WrongThread(t, func() error {
		wantEval(t, interp, "expr {6 * 7}", "42")
		wantEval(t, interp, setTimer, "no")
		return nil
	})
	onEachWorker(t, workers, 1, fireTimer, "no")
}

func TestWrongThreadCannotDeleteAnInterpreter(t *testing.T) {
	output, err := testkit.Subprocess(t, func() {
		interp := onEachWorker(t, start(t, 1), 1, "expr {6 * 7}", "42")
		proof.WrongThread(t, func() error { interp.Delete(); return nil })
	})
	if err == nil || !strings.Contains(output, "deleted by the wrong thread") {
		t.Errorf("the process ended with %v, want Tcl to abort it; output:\n%s", err, output)
	}
}
