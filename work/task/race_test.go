package task_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

func TestATaskRunsOnceOrIsCancelledWhoeverRacesForIt(t *testing.T) {
	const rounds = 300
	eachShape(t, 4, func(t *testing.T, env settings) {
		var runs, cancels atomic.Uint64
		count := doing(func() { runs.Add(1) })
		for range rounds {
			inside(t, env, func(in *work.Instance) {
				spawned := task.Spawn(in, count)
				sequel := task.Then(spawned, env, func(in *work.Instance, _ int, _ error) (int, error) { return count(in) })
				for _, f := range []*future{sequel, task.Run(env, count), spawned} {
					verdict := make(chan bool)
					go func() { verdict <- f.Cancel() }()
					task.Spawn(in, f.Join)
					if err := errOf(f.Join(in)); <-verdict {
						cancels.Add(1)
						testkit.Is(t, err, pool.ErrCanceled)
					} else {
						testkit.Is(t, err, nil)
					}
				}
			})
		}
		same(t, "runs and cancellations", runs.Load()+cancels.Load(), 3*rounds)
		wantBooks(t, env, runs.Load()+4*rounds, cancels.Load())
	})
}

func TestALoopThatRacesWithACloseIsCompleteOrSaysWhy(t *testing.T) {
	const n = 40
	eachLoop(t, 4, func(t *testing.T, parent settings, run loop) {
		for round := range 2 * n {
			env := limited(t, parent, 3)
			var calls atomic.Int32
			var closer sync.WaitGroup
			reached := make(chan struct{})
			closer.Go(func() {
				if round%2 == 1 {
					<-reached
				}
				testkit.Is(t, errors.Join(errOf(env.Pool.CancelPending()), env.Pool.Close()), nil)
			})
			err := run(t.Context(), env, n, func(i int) error {
				if calls.Add(1); i == round/2 {
					close(reached)
				}
				return nil
			})
			closer.Wait()
			if !errors.Is(err, pool.ErrClosed) && !errors.Is(err, pool.ErrCanceled) {
				testkit.OK(t, err)
				same(t, "calls", calls.Load(), n)
			}
			s := env.Pool.Stats()
			same(t, "submitted", s.Submitted, s.Completed+s.Canceled)
		}
	})
}
