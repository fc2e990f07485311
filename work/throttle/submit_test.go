package throttle_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

func TestSubmitFreesTheSlotHoweverTheCallbackEnds(t *testing.T) {
	for name, end := range map[string]func(){"return": func() {}, "panic": func() { panic("boom") }, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			s, log := full(t), new(testkit.Log)
			p := testkit.Pool(t, pool.WithPanicHandler(func(*pool.PanicError) {}))
			released := make(chan struct{})
			testkit.OK(t, s.Submit(t.Context(), environ.CallbackEnviron{Pool: p}, func(_ *work.Instance, err error) {
				<-released // so Release cannot be what runs this
				testkit.Is(t, err, nil)
				wantFree(t, s, 0)
				log.Add("ran")
				end()
			}))
			s.Release()
			close(released)
			testkit.OK(t, p.Wait(t.Context()))
			log.Want(t, "ran")
			wantFree(t, s, 1)
		})
	}
}

func TestSubmitPassesOnTheContextsErrorWithoutASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, env := full(t), environ.CallbackEnviron{Pool: testkit.Pool(t)}
		ctx, cancel := context.WithCancel(t.Context())
		got := make(chan error)
		cb := func(_ *work.Instance, err error) { got <- err }
		testkit.OK(t, s.Submit(ctx, env, cb))
		cancel()
		testkit.Is(t, <-got, context.Canceled)
		synctest.Wait()
		wantFree(t, s, 0)

		s.Release()
		testkit.OK(t, s.Submit(ctx, env, cb))
		testkit.Is(t, <-got, context.Canceled)
		synctest.Wait()
		wantFree(t, s, 1)
	})
}

func TestWaitersThatCannotRunCountAsCancelledAndPassTheSlotOn(t *testing.T) {
	const waiters = 10_000
	for name, end := range map[string]func(t *testing.T, env environ.CallbackEnviron, release func()){
		"closed pool": func(t *testing.T, env environ.CallbackEnviron, release func()) {
			testkit.OK(t, env.Pool.Close())
			release()
		},
		"cleanup group": func(t *testing.T, env environ.CallbackEnviron, release func()) {
			testkit.OK(t, env.CleanupGroup.CloseMembers(t.Context(), true))
			release()
		},
		"CancelPending": func(t *testing.T, env environ.CallbackEnviron, release func()) {
			testkit.Hold(t, env.Pool)
			release()
			for range waiters { // each discard lets the next one into the queue
				_, err := env.Pool.CancelPending()
				testkit.OK(t, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := full(t)
			env := environ.CallbackEnviron{Pool: testkit.Pool(t, pool.WithMaxWorkers(1)), CleanupGroup: new(environ.CleanupGroup)}
			fn, wantCollected := testkit.Tracked(t)
			submit := func(fn func()) {
				testkit.OK(t, s.Submit(t.Context(), env, func(*work.Instance, error) { fn(); t.Error("it ran") }))
			}
			for range waiters {
				submit(fn)
			}
			end(t, env, s.Release)
			if got := env.Pool.Stats().Canceled; got != waiters {
				t.Errorf("%d were cancelled, want %d", got, waiters)
			}
			wantCollected()
			wantFree(t, s, 1)
		})
	}
}

func TestARefusedSubmitKeepsNoSlot(t *testing.T) {
	s, p := full(t), testkit.Pool(t, pool.WithMaxWorkers(1), pool.WithQueueLimit(1))
	env, cb := environ.CallbackEnviron{Pool: p}, func(*work.Instance, error) { t.Error("it ran") }
	s.Release()
	release := testkit.Hold(t, p)
	testkit.OK(t, p.Submit(func() {}))
	testkit.Is(t, s.Submit(t.Context(), env, cb), pool.ErrQueueFull)
	release()
	testkit.OK(t, p.Close())
	testkit.Is(t, s.Submit(t.Context(), env, cb), pool.ErrClosed)
	wantFree(t, s, 1)
}
