package serialpool_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A filler queues n callbacks that call fn. It may wait for them.
type filler func(env environ.CallbackEnviron, n int, fn func()) error

func fillLine(env environ.CallbackEnviron, n int, fn func()) (err error) {
	for ; n > 0 && err == nil; n-- {
		err = env.Pool.Submit(fn)
	}
	return err
}

func fillLoop(env environ.CallbackEnviron, n int, fn func()) error {
	return task.For(context.Background(), env, n, func(int) error { fn(); return nil })
}

func (fill filler) inLimited(env environ.CallbackEnviron, n int, fn func()) (err error) {
	if env.Pool, err = env.Pool.Limited(1); err != nil {
		return err
	}
	return fill(env, n, fn)
}

var fillers = map[string]filler{
	"functions":      fillLine,
	"Limited":        filler(fillLine).inLimited,
	"For":            fillLoop,
	"For in Limited": filler(fillLoop).inLimited,
	"Work": func(env environ.CallbackEnviron, n int, fn func()) error {
		w, err := work.New(func(*work.Instance, *work.Work) { fn() }, env)
		if err != nil {
			return err
		}
		return w.SubmitN(n)
	},
	"Queue": func(env environ.CallbackEnviron, n int, fn func()) error {
		q, err := work.NewQueue(func(*work.Instance, int) { fn() }, env)
		if err != nil {
			return err
		}
		return q.SubmitAll(make([]int, n))
	},
	"KeyedQueue": func(env environ.CallbackEnviron, n int, fn func()) error {
		q, err := work.NewKeyedQueue(func(*work.Instance, int, int) { fn() }, env)
		for ; n > 0 && err == nil; n-- {
			err = q.Submit(n%2, n)
		}
		return err
	},
	"Group": func(env environ.CallbackEnviron, n int, fn func()) error {
		g := task.NewGroup(context.Background(), env)
		for range n {
			g.Go(func(context.Context) error { fn(); return nil })
		}
		return g.Wait()
	},
	"Map": func(env environ.CallbackEnviron, n int, fn func()) error {
		apply := func(context.Context, int) (int, error) { fn(); return 0, nil }
		for _, err := range task.Map(context.Background(), env, slices.Values(make([]int, n)), n, apply) {
			if err != nil {
				return err
			}
		}
		return nil
	},
}

// eachBacklog runs test on the thread, with n callbacks of each kind queued that each take a while. ran counts them.
func eachBacklog(t *testing.T, n int, takes time.Duration, test func(t *testing.T, p *serialpool.Pool, ran *int)) {
	for name, fill := range fillers {
		t.Run(name, func(t *testing.T) {
			modal(t, func(t *testing.T, p *serialpool.Pool) {
				ran := 0
				filled := start(func() error { return fill(p.Environ(priority.Normal), n, func() { time.Sleep(takes); ran++ }) })
				test(t, p, &ran)
				if ran == n {
					testkit.Is(t, <-filled, nil)
				}
			})
		})
	}
}

func TestRunPendingCountsEveryCallbackOfABacklog(t *testing.T) {
	const n = 300
	eachBacklog(t, n, 0, func(t *testing.T, p *serialpool.Pool, ran *int) {
		runPending(t, p, n)
		equal(t, "functions called", *ran, n)
	})
}

func runPendingFor(t *testing.T, p *serialpool.Pool, d time.Duration, n int) {
	t.Helper()
	got, err := p.RunPendingFor(d)
	testkit.Is(t, err, nil)
	equal(t, "callbacks run in "+d.String(), got, n)
}

func TestRunPendingForStartsNoCallbackButTheFirstOnceItsTimeHasPassed(t *testing.T) {
	const ms = time.Millisecond
	eachBacklog(t, 20, ms, func(t *testing.T, p *serialpool.Pool, ran *int) {
		for _, frame := range []struct {
			budget time.Duration
			n      int
		}{{4 * ms, 4}, {4*ms + 1, 5}, {0, 1}, {-ms, 1}, {math.MinInt64, 1}, {math.MaxInt64, 8}, {0, 0}} {
			before := *ran
			runPendingFor(t, p, frame.budget, frame.n)
			equal(t, "functions called", *ran-before, frame.n)
		}
	})
}

func TestRunPendingForRunsNoMoreThanWasQueued(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		testkit.Is(t, p.Submit(func() { testkit.Is(t, p.Submit(nop), nil) }), nil)
		runPendingFor(t, p, time.Hour, 1)
		runPendingFor(t, p, time.Hour, 1)
	})
}

func TestRunPendingForOffTheThreadIsInvalid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, err := open(t).RunPendingFor(time.Hour)
		testkit.Is(t, err, pool.ErrInvalid)
		equal(t, "callbacks run", n, 0)
	})
}
