package task_test

import (
	"bytes"
	"context"
	"regexp"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

type requestKey struct{}

// runContextLoop runs one task after another, in the shape of For.
func runContextLoop(ctx context.Context, env settings, n int, fn func(int) error, _ ...task.Option) error {
	for i := range n {
		if err := errOf(task.RunContext(ctx, env, func(*work.Instance) (int, error) { return 0, fn(i) }).Wait(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// contextTakers are the calls that run functions on behalf of a context.
var contextTakers = map[string]loop{
	"For": task.For, "ForRange": rangeLoop, "Map": mapLoop, "Group": plainGroupLoop, "RunContext": runContextLoop,
}

func untilItsContextEnds(in *work.Instance) (int, error) {
	<-in.Context().Done()
	return 0, in.Context().Err()
}

func TestRunContextGivesItsValuesToItsTaskAndNoOther(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		value := func(in *work.Instance) (int, error) {
			n, _ := in.Context().Value(requestKey{}).(int)
			return n, in.Context().Err()
		}
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), requestKey{}, 7))
		wantValue(t, task.RunContext(ctx, env, value), 7)
		inside(t, env, func(in *work.Instance) {
			n, err := task.RunContext(ctx, env, value).Join(in)
			testkit.Is(t, err, nil)
			same(t, "the value in a joined task", n, 7)
			same(t, "the value in its joiner", in.Context().Value(requestKey{}), nil)
		})
		cancel()
		wantValue(t, task.Run(env, value), 0)
	})
}

func TestRunContextsTaskSeesItsDeadline(t *testing.T) {
	eachShape(t, 1, func(t *testing.T, env settings) {
		deadline := time.Now().Add(time.Minute)
		ctx, cancel := context.WithDeadlineCause(t.Context(), deadline, errBoom)
		defer cancel()
		wantValue(t, task.RunContext(ctx, env, func(in *work.Instance) (int, error) {
			got, _ := in.Context().Deadline()
			same(t, "it has the deadline", got.Equal(deadline), true)
			testkit.Is(t, errOf(untilItsContextEnds(in)), context.DeadlineExceeded)
			testkit.Is(t, context.Cause(in.Context()), errBoom)
			same(t, "time left", time.Until(deadline), 0)
			return 1, nil
		}), 1)
	})
}

func TestRunContextsTaskStillHearsOfAForcedShutdown(t *testing.T) {
	for name, force := range map[string]func(context.Context, settings) error{
		"Terminate":    func(ctx context.Context, env settings) error { return env.Pool.Terminate(ctx) },
		"CloseMembers": func(ctx context.Context, env settings) error { return env.CleanupGroup.CloseMembers(ctx, true) },
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, 1, func(t *testing.T, env settings) {
				env.CleanupGroup = new(environ.CleanupGroup)
				f := task.RunContext(t.Context(), env, untilItsContextEnds)
				synctest.Wait()
				testkit.OK(t, force(t.Context(), env))
				wantError(t, f, context.Canceled)
			})
		})
	}
}

var requestLabelPattern = regexp.MustCompile(`"request":"(\w+)"`)

// profiledRequest returns the label "request" that a profile shows for the calling goroutine. Only one may call it at a time.
func profiledRequest(t *testing.T) string {
	var profile bytes.Buffer
	testkit.Is(t, pprof.Lookup("goroutine").WriteTo(&profile, 1), nil)
	for stack := range bytes.SplitSeq(profile.Bytes(), []byte("\n\n")) {
		if m := requestLabelPattern.FindSubmatch(stack); m != nil && bytes.Contains(stack, []byte(".profiledRequest+")) {
			return string(m[1])
		}
	}
	return ""
}

func TestFunctionsHaveTheirContextsLabelsAndLeaveNoneBehind(t *testing.T) {
	for name, run := range contextTakers {
		for kind, opts := range map[string][]pool.Option{"unnamed": nil, "named": {pool.WithName("labelled")}} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				env := sized(t, 1, opts...)
				for _, request := range []string{"first", "second", ""} {
					ctx := t.Context()
					if request != "" {
						ctx = pprof.WithLabels(ctx, pprof.Labels("request", request))
					}
					check := func(int) error {
						same(t, "the function's label", profiledRequest(t), request)
						return nil
					}
					testkit.OK(t, aloof(t, func() error { return run(ctx, env, 2, check) }))
					inside(t, env, func(*work.Instance) { same(t, "the next callback's label", profiledRequest(t), "") })
				}
			})
		}
	}
}

func TestLabelsThatAGroupsFunctionSetsEndWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := sized(t, 2)
		g := task.NewGroup(pprof.WithLabels(t.Context(), pprof.Labels("request", "group")), env)
		testkit.Hold(t, env.Pool)
		release := testkit.Hold(t, env.Pool)
		for range 3 {
			g.Go(func(ctx context.Context) error {
				same(t, "the label", profiledRequest(t), "group")
				pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("request", "own")))
				return nil
			})
		}
		release()
		testkit.OK(t, g.Wait())
	})
}

func TestACallbackThatTakesPartKeepsItsLabels(t *testing.T) {
	for name, run := range optionTakers {
		t.Run(name, func(t *testing.T) {
			env := sized(t, 1)
			outer := pprof.WithLabels(t.Context(), pprof.Labels("request", "outer"))
			inner := pprof.WithLabels(t.Context(), pprof.Labels("request", "inner"))
			wantValue(t, task.RunContext(outer, env, doing(func() {
				testkit.Is(t, run(inner, env, 3, func(int) error { return nil }), nil)
				same(t, "the label afterwards", profiledRequest(t), "outer")
			})), 1)
		})
	}
}
