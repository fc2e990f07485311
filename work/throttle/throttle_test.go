package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/throttle"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// full returns a semaphore whose only slot is held.
func full(t *testing.T) *throttle.Semaphore {
	t.Helper()
	s, err := throttle.New(1)
	testkit.OK(t, err)
	testkit.OK(t, s.Acquire(t.Context()))
	return s
}

// wantFree checks that exactly n slots are free, and takes them.
func wantFree(t *testing.T, s *throttle.Semaphore, n int) {
	t.Helper()
	free := 0
	for free <= n && s.TryAcquire() {
		free++
	}
	if free != n {
		t.Errorf("%d slots are free, want %d", free, n)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	_, err := throttle.New(0)
	testkit.Is(t, err, pool.ErrInvalid)
	s, cb := full(t), func(*work.Instance, error) { t.Error("a refused callback ran") }
	var noContext context.Context
	testkit.Is(t, s.Acquire(noContext), pool.ErrInvalid)
	testkit.Is(t, s.Submit(noContext, environ.CallbackEnviron{}, cb), pool.ErrInvalid)
	testkit.Is(t, s.Submit(t.Context(), environ.CallbackEnviron{}, nil), pool.ErrInvalid)
	testkit.Is(t, s.Submit(t.Context(), environ.CallbackEnviron{Priority: 9}, cb), pool.ErrInvalid)
	s.Release()
	wantFree(t, s, 1)
}

func TestReleasingASlotThatNobodyHoldsPanicsAndChangesNothing(t *testing.T) {
	s := full(t)
	s.Release()
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "throttle.Semaphore.Release") {
			t.Errorf("panic = %q, want one that names the call", got)
		}
		wantFree(t, s, 1)
	}()
	s.Release()
}

func TestTheNewestWaiterIsServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, log := full(t), new(testkit.Log)
		env := environ.CallbackEnviron{Pool: testkit.Pool(t)}
		acquire := func(ctx context.Context, name string) {
			go func() {
				testkit.Is(t, s.Acquire(ctx), nil)
				log.Add(name)
				s.Release()
			}()
			synctest.Wait()
		}
		acquire(t.Context(), "first")
		testkit.OK(t, s.Submit(t.Context(), env, func(*work.Instance, error) { log.Add("second") }))
		acquire(context.Background(), "third")
		log.Want(t)
		s.Release()
		synctest.Wait()
		log.Want(t, "third", "second", "first")
		wantFree(t, s, 1)
	})
}

func TestAWaiterThatGivesUpTakesNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := full(t)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- s.Acquire(ctx) }()
		synctest.Wait()
		cancel()
		testkit.Is(t, <-result, context.Canceled)
		s.Release()
		testkit.Is(t, s.Acquire(ctx), context.Canceled) // though a slot is free
		wantFree(t, s, 1)
	})
}

func TestTheCapacityHoldsAndNoSlotIsLostWhateverRaces(t *testing.T) {
	const capacity, callers, rounds = 2, 8, 400
	s, err := throttle.New(capacity)
	testkit.OK(t, err)
	env := environ.CallbackEnviron{Pool: testkit.Pool(t), CleanupGroup: new(environ.CleanupGroup)}
	var inside, ran, accepted atomic.Int64
	use := func() {
		if n := inside.Add(1); n > capacity {
			t.Errorf("%d holders of %d slots", n, capacity)
		}
		runtime.Gosched()
		inside.Add(-1)
	}
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			for round := range rounds {
				ctx, cancel := context.WithCancel(t.Context())
				all.Go(func() { runtime.Gosched(); cancel() })
				switch {
				case caller%2 == 0:
					if s.Acquire(ctx) == nil {
						use()
						s.Release()
					}
				case round%50 == 0:
					_, err := env.Pool.CancelPending()
					testkit.Is(t, errors.Join(err, env.CleanupGroup.CloseMembers(t.Context(), true)), nil)
				default:
					accepted.Add(1)
					testkit.Is(t, s.Submit(ctx, env, func(_ *work.Instance, err error) {
						if ran.Add(1); err == nil {
							use()
						}
					}), nil)
				}
			}
		})
	}
	all.Wait()
	testkit.OK(t, errors.Join(env.CleanupGroup.Close(), env.Pool.Wait(t.Context())))
	if canceled := int64(env.Pool.Stats().Canceled); ran.Load()+canceled != accepted.Load() {
		t.Errorf("%d ran and %d were cancelled, of %d", ran.Load(), canceled, accepted.Load())
	}
	wantFree(t, s, capacity)
}
