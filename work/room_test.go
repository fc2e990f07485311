package work_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// withWorkers runs a test in a bubble, with a pool of a maximum.
func withWorkers(t *testing.T, most int, test func(*testing.T, environ.CallbackEnviron)) {
	synctest.Test(t, func(t *testing.T) {
		p, err := pool.New(pool.WithMaxWorkers(most))
		if err != nil {
			t.Fatal(err)
		}
		test(t, environ.CallbackEnviron{Pool: p})
		if err := errors.Join(p.Wait(t.Context()), p.Close()); err != nil {
			t.Error(err)
		}
	})
}

func TestNoValuesNeedNoRoom(t *testing.T) {
	withWorkers(t, 2, func(t *testing.T, env environ.CallbackEnviron) {
		gate, waited := make(chan struct{}), make(chan error)
		q := testkit.Must(work.NewQueue(func(*work.Instance, int) { <-gate }, env, work.WithCapacity(1)))
		first := q.Submit(1)
		go func() { waited <- q.SubmitContext(t.Context(), 2) }()
		synctest.Wait()
		none := q.SubmitAll(nil)
		close(gate)
		if err := errors.Join(first, none, <-waited); err != nil {
			t.Error(err)
		}
	})
}

func TestALenderGivesBackItsKeysRoomIfWhatItLendsToWaits(t *testing.T) {
	withWorkers(t, 2, func(t *testing.T, env environ.CallbackEnviron) {
		var q *work.KeyedQueue[string, int]
		var wanted atomic.Int32
		submit := func() {
			if err := q.SubmitContext(context.Background(), "wanted", 0); err != nil {
				t.Error(err)
			}
		}
		q = testkit.Must(work.NewKeyedQueue(func(_ *work.Instance, key string, _ int) {
			switch key {
			case "passes on":
				submit()
			case "wanted":
				wanted.Add(1)
			}
		}, env, work.WithCapacity(2), work.WithKeyCapacity(1)))
		full, lent := make(chan struct{}), make(chan struct{})
		err := errors.Join(env.Pool.Submit(func() { <-lent }), env.Pool.Submit(func() { <-full; submit() }))
		synctest.Wait()
		err = errors.Join(err, q.Submit("passes on", 0), q.Submit("other", 0))
		close(full)
		synctest.Wait()
		close(lent)
		if err = errors.Join(err, env.Pool.Wait(t.Context())); err != nil || wanted.Load() != 2 {
			t.Errorf("%d of 2 values ran, with error %v", wanted.Load(), err)
		}
	})
}

func TestAWaitThatIsOnlyBehindACycleIsNotRefused(t *testing.T) {
	t.Run("if it came second", func(t *testing.T) { waitBehindACycle(t, false) })
	t.Run("if it came first", func(t *testing.T) { waitBehindACycle(t, true) })
}

func waitBehindACycle(t *testing.T, behindFirst bool) {
	withWorkers(t, 2, func(t *testing.T, env environ.CallbackEnviron) {
		var q *work.KeyedQueue[int, bool]
		started, first, second := make(chan struct{}), make(chan struct{}), make(chan struct{})
		outside, inCycle, behind := make(chan error), make(chan error), make(chan error)
		q = testkit.Must(work.NewKeyedQueue(func(_ *work.Instance, _ int, passOn bool) {
			if passOn {
				started <- struct{}{}
				<-first
				inCycle <- q.SubmitContext(context.Background(), 1, false)
			}
		}, env, work.WithCapacity(2)))
		err := errors.Join(q.Submit(1, true), env.Pool.Submit(func() {
			started <- struct{}{}
			<-second
			behind <- q.SubmitContext(context.Background(), 3, false)
		}))
		<-started
		<-started
		err = errors.Join(err, q.Submit(2, false))
		go func() { outside <- q.SubmitContext(t.Context(), 1, false) }()
		gates := []chan struct{}{first, second}
		if behindFirst {
			slices.Reverse(gates)
		}
		for _, gate := range gates {
			synctest.Wait()
			close(gate)
		}
		synctest.Wait()
		q.TakePending() // so the goroutine's value goes behind the running one, which then holds up all the room
		if err := errors.Join(err, <-outside); err != nil {
			t.Error(err)
		}
		if err := <-inCycle; !errors.Is(err, pool.ErrDeadlock) {
			t.Errorf("the wait in the cycle gave %v", err)
		}
		if err := <-behind; err != nil {
			t.Errorf("the wait behind it gave %v", err)
		}
	})
}
