package pool_test

import (
	"context"
	"testing"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func mustNotRun(t *testing.T) func(*work.Instance) (int, error) {
	return func(*work.Instance) (int, error) { t.Error("it ran"); return 0, nil }
}

func wantOutcome(t *testing.T, f *task.Future[int], want error) {
	t.Helper()
	_, err := f.Wait(t.Context())
	testkit.Is(t, err, want)
}

func TestTerminateDiscardsAllThatHasNotStartedAndAwaitsTheRest(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		never, below := mustNotRun(t), limit(t, limit(t, p, 1), 1)
		env, elsewhere := environ.CallbackEnviron{Pool: p}, environ.CallbackEnviron{Pool: plain(t, 1)}
		var spawned, late *task.Future[int]
		running := task.Run(env, func(in *work.Instance) (int, error) {
			spawned = task.Spawn(in, never)
			task.Attach(in, func(*work.Instance) { t.Error("an attached child ran") })
			<-in.Context().Done()
			late = task.Spawn(in, never)
			time.Sleep(time.Minute)
			return 0, nil
		})
		testkit.Hold(t, elsewhere.Pool)
		then := func(in *work.Instance, _ int, _ error) (int, error) { return never(in) }
		futures := []*task.Future[int]{
			task.Run(env, never), task.Run(environ.CallbackEnviron{Pool: below}, never), task.Then(running, env, then),
			task.Then(task.Run(elsewhere, func(*work.Instance) (int, error) { return 0, nil }), env, then),
		}
		submit(t, below, 3, func() { t.Error("a function ran") })
		time.Sleep(time.Second)

		testkit.Is(t, p.Terminate(brief(t)), context.DeadlineExceeded)
		for _, f := range futures {
			wantOutcome(t, f, pool.ErrCanceled)
		}
		testkit.Is(t, p.Submit(nop), pool.ErrClosed)
		testkit.OK(t, p.Terminate(t.Context()))
		for _, f := range []*task.Future[int]{spawned, late, running} {
			wantOutcome(t, f, pool.ErrCanceled)
		}
		wantTotals(t, p, 1, 6)
		wantTotals(t, below, 0, 4)
	})
}

func TestTerminateCutsShortACloseThatIsUnderWay(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		submit(t, p, 1, func() { <-p.Context().Done() })
		submit(t, p, 1, func() { t.Error("it ran") })
		closing := blocked(t, p.Close)
		testkit.OK(t, p.Terminate(t.Context()))
		testkit.OK(t, <-closing)
	})
}

func TestACallbackMayTerminateItsOwnPoolOrOneThatBorrowsItsWorker(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		child := limit(t, p, 1)
		for _, target := range []*pool.Pool{child, p} {
			testkit.OK(t, inside(t, p, func() error {
				submit(t, target, 1, func() { t.Error("it ran") })
				return target.Terminate(t.Context())
			}))
		}
	})
	testkit.Is(t, pool.Default().Terminate(t.Context()), pool.ErrInvalid)
}
