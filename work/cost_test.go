package work_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/throttle"
	"github.com/threadpool/threadpool/work/waitable"
)

var crowdSize = flag.Int("crowd", 16, "how many items each of TestCrowd's subtests keeps at once")

// A crowd returns a function that adds one item to the others, which in turn returns one that
// takes that item out again. The pool's only worker is busy meanwhile.
type crowd func(t *testing.T, env settings) (add func() (remove func()))

var crowds = map[string]crowd{
	"Works": func(t *testing.T, env settings) func() func() {
		return func() func() {
			w := testkit.Must(work.New(func(*work.Instance, *work.Work) {}, env))
			testkit.OK(t, w.Submit())
			return func() {
				testkit.OK(t, w.WaitForCallbacks(t.Context(), true))
				testkit.OK(t, w.Close())
			}
		}
	},
	"Timers": func(t *testing.T, env settings) func() func() {
		rng := rand.New(rand.NewPCG(1, 1))
		return func() func() {
			tm := testkit.Must(work.NewTimer(func(*work.Instance, *work.Timer) {}, env))
			set := func() { testkit.Must(tm.Set(work.Schedule{After: time.Hour + time.Duration(rng.Int64N(1e12))})) }
			set()
			return func() { set(); testkit.OK(t, tm.Close()) }
		}
	},
	"Waits": func(t *testing.T, env settings) func() func() {
		event := waitable.NewAutoResetEvent()
		return func() func() {
			w := testkit.Must(work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) {}, env))
			testkit.Must(w.Set(event, time.Hour))
			return func() { testkit.OK(t, w.Close()) }
		}
	},
	"Futures": func(t *testing.T, env settings) func() func() {
		return func() func() {
			f := task.Run(env, func(*work.Instance) (int, error) { return 0, nil })
			return func() { equal(t, "cancelled", f.Cancel(), true) }
		}
	},
	"GroupFunctions": func(_ *testing.T, env settings) func() func() {
		g := task.NewGroup(context.Background(), env)
		return func() func() {
			g.Go(func(context.Context) error { return nil })
			return func() {}
		}
	},
	"NestedGroups": func(t *testing.T, _ settings) func() func() {
		env := onPool(t, 1)
		var down func(n int) error
		down = func(n int) error {
			g := task.NewGroup(context.Background(), env)
			if n > 0 {
				g.Go(func(context.Context) error { return down(n - 1) })
			}
			return g.Wait()
		}
		testkit.OK(t, down(*crowdSize))
		return func() func() { return func() {} }
	},
	"LimitedPools": func(t *testing.T, env settings) func() func() {
		return func() func() {
			p := testkit.Must(env.Pool.Limited(1))
			testkit.OK(t, p.Submit(func() {}))
			return func() {
				equal(t, "callbacks discarded", testkit.Must(p.CancelPending()), 1)
				testkit.OK(t, p.Close())
			}
		}
	},
	"ThrottleWaiters": func(t *testing.T, env settings) func() func() {
		s := testkit.Must(throttle.New(*crowdSize))
		for range *crowdSize {
			testkit.OK(t, s.Acquire(t.Context()))
		}
		return func() func() {
			testkit.OK(t, s.Submit(context.Background(), env, func(*work.Instance, error) {}))
			return s.Release
		}
	},
}

// TestCrowd is the load that TestNoCallIsLinearInTheNumberOfOtherItems measures.
func TestCrowd(t *testing.T) {
	for name, start := range crowds {
		t.Run(name, func(t *testing.T) {
			env := grouped(onPool(t, 1))
			testkit.Hold(t, env.Pool)
			add, removals := start(t, env), make([]func(), *crowdSize)
			for i := range removals {
				removals[i] = add()
			}
			for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(removals)) {
				removals[i]()
			}
			testkit.Must(env.Pool.CancelPending())
			testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
		})
	}
}

// Cost is counted, not timed: a copy of these tests is built with coverage counters, which say how
// many of the module's statements each item took on average. They do not see inside the standard
// library. Among 16 times as many others, a logarithmic cost grows by half and a linear one 16-fold.
func TestNoCallIsLinearInTheNumberOfOtherItems(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a copy of these tests")
	}
	testkit.MayFork(t)
	if _, err := exec.LookPath("go"); err != nil {
		t.Skipf("cannot build with coverage counters: %v", err)
	}
	dir := t.TempDir()
	binary, profile := filepath.Join(dir, "counted.exe"), filepath.Join(dir, "profile")
	run := func(name string, args ...string) {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Env = append(os.Environ(), "GOOS=", "GOARCH=") // for the host, if this is emulated
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
	}
	run("go", "test", "-c", "-o", binary, "-vet=off", "-covermode=atomic", "-coverpkg=./...,../internal/...,../pool,../environ")
	for name := range crowds {
		cost := func(n int) int {
			run(binary, "-test.run=^TestCrowd$/^"+name+"$", "-test.cpu=1", "-test.timeout=1m", "-test.coverprofile="+profile, fmt.Sprint("-crowd=", n))
			return statementsRun(t, profile) / n
		}
		if few, many := cost(256), cost(4096); few == 0 || many > few*3/2 {
			t.Errorf("%s: an item takes %d statements among 256, and %d among 4,096", name, few, many)
		}
	}
}

// statementsRun adds up a coverage profile.
func statementsRun(t *testing.T, profile string) (total int) {
	t.Helper()
	_, blocks, _ := strings.Cut(string(testkit.Must(os.ReadFile(profile))), "\n")
	for line := range strings.Lines(blocks) {
		var position string
		var statements, times int
		testkit.OK(t, errOf(fmt.Sscan(line, &position, &statements, &times)))
		total += statements * times
	}
	return total
}
