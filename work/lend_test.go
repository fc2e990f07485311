package work_test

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
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/throttle"
)

// funcBacklog is a bounded queue of functions, of either type.
type funcBacklog func(context.Context, func()) error

// funcBacklogs make backlogs that have room for n functions. A keyed one puts them all under one key.
var funcBacklogs = map[string]func(env settings, n int) funcBacklog{
	"Queue": func(env settings, n int) funcBacklog {
		return testkit.Must(work.NewQueue(func(_ *work.Instance, fn func()) { fn() }, env, work.WithCapacity(n))).SubmitContext
	},
	"KeyedQueue": func(env settings, n int) funcBacklog { return keyedFuncs(env, work.WithCapacity(n)) },
	"key":        func(env settings, n int) funcBacklog { return keyedFuncs(env, work.WithKeyCapacity(n)) },
}

func keyedFuncs(env settings, bound work.QueueOption) funcBacklog {
	q := testkit.Must(work.NewKeyedQueue(func(_ *work.Instance, _ int, fn func()) { fn() }, env, bound))
	return func(ctx context.Context, fn func()) error { return q.SubmitContext(ctx, 0, fn) }
}

// eachFuncBacklog runs the test in a bubble, once for each kind of bound.
func eachFuncBacklog(t *testing.T, test func(t *testing.T, open func(settings, int) funcBacklog)) {
	t.Helper()
	for name, open := range funcBacklogs {
		inBubble(t, name, func(t *testing.T) { test(t, open) })
	}
}

// feed submits the functions one after another, and stops at the first error.
func (b funcBacklog) feed(ctx context.Context, fns ...func()) error {
	for _, fn := range fns {
		if err := b(ctx, fn); err != nil {
			return err
		}
	}
	return nil
}

// onLastWorker returns the environment of a pool of two, one of whose workers is taken until release is called.
func onLastWorker(t *testing.T, opts ...pool.Option) (env settings, release func()) {
	t.Helper()
	env = onPool(t, 2, opts...)
	return env, testkit.Hold(t, env.Pool)
}

// beginOn is begin for a call that one of p's callbacks makes. It leaves time for the pool to grow and for a cycle to be found.
func beginOn(t *testing.T, p *pool.Pool, call func() error) <-chan error {
	t.Helper()
	result := make(chan error, 1)
	testkit.OK(t, p.Submit(func() { result <- call() }))
	time.Sleep(time.Second)
	return result
}

// wantEnded fails the test unless the call has returned by now, with an error that matches want.
func wantEnded(t *testing.T, result <-chan error, want error) {
	t.Helper()
	synctest.Wait()
	select {
	case err := <-result:
		testkit.Is(t, err, want)
	default:
		t.Errorf("the call is still blocked, want it to give %v", want)
	}
}

func wantWaiting(t *testing.T, result <-chan error) {
	t.Helper()
	time.Sleep(time.Minute)
	if len(result) > 0 {
		t.Fatalf("the call gave %v, want it to wait", <-result)
	}
}

func TestAPipelineWhoseProducersTakeEveryWorkerLosesNothing(t *testing.T) {
	sinks := map[string]func(*pool.Pool) settings{
		"plain": func(p *pool.Pool) settings { return settings{Pool: p} },
		"low":   func(p *pool.Pool) settings { return settings{Pool: p, Priority: priority.Low} },
		"limited": func(p *pool.Pool) settings {
			return settings{Pool: testkit.Must(p.Limited(3)), Priority: priority.High}
		},
	}
	for _, c := range []struct {
		workers  int // or 0 for an unsized pool, whose maximum is below its number of values
		values   int
		sink     string
		deadline bool
	}{
		{2, 40, "plain", false}, {2, 40, "low", true}, {2, 40, "limited", false},
		{16, 80, "plain", true}, {16, 80, "low", false}, {16, 80, "limited", true},
		{0, 600, "plain", false},
	} {
		inBubble(t, fmt.Sprintf("%+v", c), func(t *testing.T) {
			p, ctx := testkit.Pool(t), t.Context()
			if c.workers > 0 {
				testkit.OK(t, p.SetMaxWorkers(c.workers))
			}
			if c.deadline {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Hour)
				defer cancel()
			}
			stored := make([]int, c.values)
			var sink *work.KeyedQueue[int, bool]
			sink = testkit.Must(work.NewKeyedQueue(func(in *work.Instance, i int, flaky bool) {
				if flaky {
					testkit.Is(t, sink.Retry(in, false, 20*time.Millisecond), nil)
					return
				}
				stored[i]++
			}, sinks[c.sink](p), work.WithCapacity(5)))
			source := testkit.Must(work.NewQueue(func(_ *work.Instance, i int) {
				testkit.Is(t, sink.SubmitContext(ctx, i, i%4 != 0), nil)
			}, settings{Pool: p}))
			for i := range c.values {
				testkit.OK(t, source.Submit(i))
			}
			testkit.OK(t, source.WaitForCallbacks(ctx, false))
			testkit.OK(t, sink.WaitForCallbacks(ctx, false))
			for i, n := range stored {
				if n != 1 {
					t.Fatalf("value %d was stored %d times, want once", i, n)
				}
			}
		})
	}
}

func TestALoanCanLendToTheStageAfterIt(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		env, release := onLastWorker(t)
		middle, last := open(env, 1), open(env, 1)
		forward := func(event string) func() {
			return func() { testkit.Is(t, last(t.Context(), log.Func(event)), nil) }
		}
		wantEnded(t, beginOn(t, env.Pool, func() error {
			return middle.feed(t.Context(), forward("1"), forward("2"), forward("3"), forward("4"))
		}), nil)
		release()
		wantCounts(t, env.Pool, 10, 0)
		log.Want(t, "1", "2", "3", "4")
	})
}

func TestAWaiterLendsAtOnceEvenWithMoreUrgentWorkQueued(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		env, _ := onLastWorker(t)
		env.Priority = priority.Low
		b := open(env, 1)
		wantEnded(t, beginOn(t, env.Pool, func() error {
			testkit.Is(t, env.Pool.SubmitPriority(priority.High, log.Func("urgent")), nil)
			start := time.Now()
			err := b.feed(t.Context(), log.Func("lent to"), log.Func("admitted"))
			equal(t, "fake time that the wait took", time.Since(start), 0)
			log.Add("returned")
			return err
		}), nil)
		log.Want(t, "lent to", "returned", "urgent", "admitted")
	})
}

func TestARunningCallLendsAsAWorkerDoes(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		env, _ := onLastWorker(t)
		b := open(env, 1)
		testkit.OK(t, env.Pool.Call(t.Context(), func() error {
			defer log.Add("returned")
			return b.feed(t.Context(), log.Func("lent to"), log.Func("admitted"))
		}))
		time.Sleep(time.Second)
		log.Want(t, "lent to", "returned", "admitted")
	})
}

func TestWhatIsLentToHasItsOwnLocalValues(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var opened, closed atomic.Int32
		local := work.NewLocal(func() (int32, error) { return opened.Add(1), nil }, func(int32) { closed.Add(1) })
		env, release := onLastWorker(t)
		b := open(env, 1)
		wantEnded(t, beginOn(t, env.Pool, func() error {
			equal(t, "the lender's value", testkit.Must(local.Get(nil)), 1)
			err := b.feed(t.Context(), func() { equal(t, "the borrower's value", testkit.Must(local.Get(nil)), 2) }, func() {})
			equal(t, "the lender's value afterwards", testkit.Must(local.Get(nil)), 1)
			return err
		}), nil)
		release()
		testkit.OK(t, env.Pool.Close())
		equal(t, "values closed", closed.Load(), 2)
	})
}

func TestAGoexitOrPanicInWhatIsLentToEndsNothingElse(t *testing.T) {
	for name, end := range map[string]func(){"Goexit": runtime.Goexit, "panic": func() { panic("boom") }} {
		t.Run(name, func(t *testing.T) {
			eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
				var log testkit.Log
				env, release := onLastWorker(t, pool.WithPanicHandler(func(*pool.PanicError) {}))
				b := open(env, 1)
				wantEnded(t, beginOn(t, env.Pool, func() error {
					defer log.Add("returned")
					return b.feed(t.Context(), end, log.Func("next"), log.Func("last"))
				}), nil)
				log.Want(t, "next", "returned", "last")
				release()
				wantCounts(t, env.Pool, 5, 0)
			})
		})
	}
}

func TestALenderKeepsItsTurnForTheRoom(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		env, _ := onLastWorker(t)
		b, ask, finish := open(env, 1), make(chan struct{}), make(chan struct{})
		lender := beginOn(t, env.Pool, func() error {
			<-ask
			return b(t.Context(), log.Func("lender's"))
		})
		testkit.OK(t, b(t.Context(), func() { <-finish }))
		earlier := begin(func() error { return b(t.Context(), log.Func("earlier")) })
		close(ask)
		time.Sleep(time.Second)
		later := begin(func() error { return b(t.Context(), log.Func("later")) })
		close(finish)
		time.Sleep(time.Second)
		for _, result := range []<-chan error{earlier, lender, later} {
			wantEnded(t, result, nil)
		}
		log.Want(t, "earlier", "lender's", "later")
	})
}

func TestALenderWhoseContextEndsAwaitsItsLoanAndGetsNoRoom(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		env, _ := onLastWorker(t)
		b, finish := open(env, 1), make(chan struct{})
		ctx, cancel := context.WithCancel(t.Context())
		lender := beginOn(t, env.Pool, func() error { return b.feed(ctx, func() { <-finish }, log.Func("too late")) })
		cancel()
		wantWaiting(t, lender)
		close(finish)
		wantEnded(t, lender, context.Canceled)
		testkit.OK(t, b(t.Context(), log.Func("next")))
		time.Sleep(time.Second)
		log.Want(t, "next")
	})
}

func TestNobodyLendsFromAPinnedPool(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		env, release := onLastWorker(t, pool.WithPinnedThreads())
		b := open(env, 1)
		waiter := beginOn(t, env.Pool, func() error { return b.feed(t.Context(), log.Func("1"), log.Func("2")) })
		wantWaiting(t, waiter)
		log.Want(t)
		release()
		testkit.OK(t, <-waiter)
		wantCounts(t, env.Pool, 4, 0)
		log.Want(t, "1", "2")
	})
}

func TestNobodyLendsASecondCallbackIntoAPoolOfOne(t *testing.T) {
	// Each layout gives the waiter's pool and the backlog's.
	layouts := map[string]func(*testing.T) (*pool.Pool, *pool.Pool){
		"own": func(t *testing.T) (*pool.Pool, *pool.Pool) {
			one := onPool(t, 1).Pool
			return one, one
		},
		"limited": func(t *testing.T) (*pool.Pool, *pool.Pool) {
			one := testkit.Must(onPool(t, 4).Pool.Limited(1))
			return one, one
		},
		"above both": func(t *testing.T) (*pool.Pool, *pool.Pool) {
			one := testkit.Must(onPool(t, 4).Pool.Limited(1))
			return testkit.Must(one.Limited(2)), testkit.Must(one.Limited(2))
		},
	}
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
				var log testkit.Log
				from, to := layout(t)
				b := open(settings{Pool: to}, 1)
				wantEnded(t, beginOn(t, from, func() error {
					defer log.Add("returned")
					return b.feed(t.Context(), log.Func("accepted"), log.Func("refused"))
				}), pool.ErrDeadlock)
				log.Want(t, "returned", "accepted")
			})
		})
	}
}

func TestLendingToALimitedPoolBeginsWhenThatHasAPlace(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		p := onPool(t, 2).Pool
		one := testkit.Must(p.Limited(1))
		release := testkit.Hold(t, one)
		b := open(settings{Pool: one, Priority: priority.Low}, 1)
		waiter := beginOn(t, p, func() error { return b.feed(t.Context(), log.Func("1"), log.Func("2")) })
		wantWaiting(t, waiter)
		log.Want(t)

		// The worker that gives up the place goes to this function, and so leaves the backlog to the waiter.
		testkit.OK(t, p.SubmitPriority(priority.High, func() { <-t.Context().Done() }))
		release()
		time.Sleep(time.Second)
		wantEnded(t, waiter, nil)
		log.Want(t, "1", "2")
	})
}

func TestNobodyLendsToABacklogThatItRunsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env, release := onLastWorker(t)
		b, waiter := funcBacklogs["Queue"](env, 2), make(chan error, 1)
		testkit.OK(t, b(t.Context(), func() { waiter <- b.feed(t.Context(), log.Func("1"), func() {}) }))
		wantWaiting(t, waiter)
		log.Want(t)
		release()
		testkit.OK(t, <-waiter)
		log.Want(t, "1")
	})
}

func TestNobodyLendsToABacklogThatHasACallbackRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env, finish := onPool(t, 2), make(chan struct{})
		b := funcBacklogs["Queue"](env, 2)
		testkit.OK(t, b(t.Context(), func() { <-finish }))
		synctest.Wait()
		waiter := beginOn(t, env.Pool, func() error { return b.feed(t.Context(), log.Func("1"), func() {}) })
		wantWaiting(t, waiter)
		log.Want(t)
		close(finish)
		wantEnded(t, waiter, nil)
	})
}

func TestParentsOnEveryWorkerRunTheirTasksAtOnceDespiteADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers = 6
		env := onPool(t, workers)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var arrived sync.WaitGroup
		arrived.Add(workers)
		var parents []<-chan error
		for range workers {
			parents = append(parents, beginOn(t, env.Pool, func() error {
				arrived.Done()
				arrived.Wait()
				return errOf(task.Run(env, func(*work.Instance) (int, error) { return 0, nil }).Wait(ctx))
			}))
		}
		for _, parent := range parents {
			wantEnded(t, parent, nil)
		}
	})
}

// forwarder is a keyed queue of functions.
type forwarder = work.KeyedQueue[string, func(*work.Instance)]

func newForwarder(env settings, opts ...work.QueueOption) *forwarder {
	return testkit.Must(work.NewKeyedQueue(func(in *work.Instance, _ string, fn func(*work.Instance)) { fn(in) }, env, opts...))
}

func forwardNothing(*work.Instance) {}

func TestAWaitForRoomIsRefusedWhenASubmissionClosesTheCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newForwarder(onPool(t, 8, pool.WithName("mail")), work.WithCapacity(3))
		ask, finish, waiter := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		testkit.OK(t, q.Submit("waiter", func(*work.Instance) {
			<-ask
			waiter <- q.SubmitContext(t.Context(), "elsewhere", forwardNothing)
		}))
		var producers []<-chan error
		for _, key := range []string{"x", "y"} {
			testkit.OK(t, q.Submit(key, func(*work.Instance) { <-finish }))
		}
		for range 2 {
			producers = append(producers, begin(func() error { return q.SubmitContext(t.Context(), "waiter", forwardNothing) }))
		}
		close(ask)

		// Each unit that is freed goes to a producer, and from there behind the waiter's own value.
		for _, producer := range producers {
			wantWaiting(t, waiter)
			finish <- struct{}{}
			wantEnded(t, producer, nil)
		}
		time.Sleep(100 * time.Millisecond)
		synctest.Wait()
		if len(waiter) == 0 {
			t.Fatal("the callback still waits for room that is all behind it")
		}
		if err := <-waiter; !errors.Is(err, pool.ErrDeadlock) || !strings.Contains(err.Error(), "mail") {
			t.Errorf("the wait gave %v, want ErrDeadlock with the pool's name", err)
		}
	})
}

func TestAWaitForAKeysRoomIsRefusedWhenAProducerHoldsItAndAwaitsTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newForwarder(onPool(t, 4), work.WithCapacity(2), work.WithKeyCapacity(2))
		ask, waiter := make(chan struct{}), make(chan error, 1)
		testkit.OK(t, q.Submit("waiter", func(*work.Instance) {
			<-ask
			waiter <- q.SubmitContext(t.Context(), "wanted", forwardNothing)
		}))
		testkit.OK(t, q.Submit("waiter", forwardNothing))
		produce := func() error { return q.SubmitContext(t.Context(), "wanted", forwardNothing) }
		first, second := begin(produce), begin(produce)
		close(ask)
		time.Sleep(100 * time.Millisecond)
		wantEnded(t, waiter, pool.ErrDeadlock)
		time.Sleep(time.Second)
		wantEnded(t, first, nil)
		wantEnded(t, second, nil)
	})
}

func TestAWaitForAQueueIsRefusedWhenAValueArrivesBehindTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, waiter := newForwarder(onPool(t, 4)), make(chan error, 1)
		testkit.OK(t, q.Submit("busy", func(*work.Instance) { <-t.Context().Done() }))
		testkit.OK(t, q.Submit("waiter", func(in *work.Instance) {
			in.Disassociate()
			waiter <- q.WaitForCallbacks(t.Context(), false)
		}))
		wantWaiting(t, waiter)
		testkit.OK(t, q.Submit("other", forwardNothing))
		wantWaiting(t, waiter)
		testkit.OK(t, q.Submit("waiter", forwardNothing))
		time.Sleep(100 * time.Millisecond)
		wantEnded(t, waiter, pool.ErrDeadlock)
	})
}

func TestOnlyOneWaitInACycleOverRoomIsRefusedAndNoneIfADeadlineEndsIt(t *testing.T) {
	for _, want := range []error{pool.ErrDeadlock, context.DeadlineExceeded} {
		inBubble(t, want.Error(), func(t *testing.T) {
			keys := []string{"a", "b", "c"}
			q := newForwarder(onPool(t, 4), work.WithKeyCapacity(1))
			ask, results := make(chan struct{}), make(chan error, len(keys))
			for i, key := range keys {
				testkit.OK(t, q.Submit(key, func(*work.Instance) {
					ctx := t.Context()
					if i == 0 && errors.Is(want, context.DeadlineExceeded) {
						var cancel context.CancelFunc
						ctx, cancel = context.WithTimeout(ctx, time.Hour)
						defer cancel()
					}
					<-ask
					results <- q.SubmitContext(ctx, keys[(i+1)%len(keys)], forwardNothing)
				}))
			}
			close(ask)
			testkit.Is(t, <-results, want)
			testkit.OK(t, <-results)
			testkit.OK(t, <-results)
		})
	}
}

func TestABoundedKeyedQueueWhoseCallbacksPassValuesOnNeverHangs(t *testing.T) {
	const keys = 3
	bounds := map[string][]work.QueueOption{
		"queue": {work.WithCapacity(5)},
		"key":   {work.WithKeyCapacity(2)},
		"both":  {work.WithCapacity(4), work.WithKeyCapacity(2)},
	}
	for name, opts := range bounds {
		for _, workers := range []int{1, 2, 8} {
			inBubble(t, fmt.Sprint(name, "/", workers), func(t *testing.T) {
				for round := range 6 {
					env := onPool(t, workers)
					var accepted atomic.Uint64
					var q *work.KeyedQueue[int, int]
					q = testkit.Must(work.NewKeyedQueue(func(_ *work.Instance, key, hops int) {
						time.Sleep(time.Duration((key*round+hops)%4) * time.Millisecond)
						if hops == 0 {
							return
						}
						if err := q.SubmitContext(t.Context(), (key+hops)%keys, hops-1); err != nil {
							testkit.Is(t, err, pool.ErrDeadlock)
							return
						}
						accepted.Add(1)
					}, env, opts...))
					var producers sync.WaitGroup
					for producer := range 3 {
						producers.Go(func() {
							for i := range 20 {
								testkit.Is(t, q.SubmitContext(t.Context(), (producer+i*round/5)%keys, max(0, (i+producer)%7-4)), nil)
								accepted.Add(1)
							}
						})
					}
					producers.Wait() // A hang here is the bubble's deadlock.
					testkit.OK(t, q.WaitForCallbacks(t.Context(), false))
					wantCounts(t, env.Pool, accepted.Load(), 0)
				}
			})
		}
	}
}

func TestWaitersForAQueuesRoomAreServedInOrderWhereverTheyAre(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		var log testkit.Log
		env, other := onPool(t, 8), onPool(t, 8)
		b, finish := open(env, 1), make(chan struct{})
		testkit.OK(t, b(t.Context(), func() { <-finish }))
		var want []string
		for i := range 9 {
			want = append(want, fmt.Sprint(i))
			wait := func() error { return b(t.Context(), log.Func(fmt.Sprint(i))) }
			if p := []*pool.Pool{env.Pool, nil, other.Pool}[i%3]; p != nil {
				beginOn(t, p, wait)
			} else {
				begin(wait)
			}
		}
		close(finish)
		time.Sleep(time.Second)
		log.Want(t, want...)
	})
}

// The room follows the cancellation so closely that the waiter has seldom woken in between.
func TestAWaiterWhoseContextEndedFirstGetsNoRoomInAQueue(t *testing.T) {
	eachFuncBacklog(t, func(t *testing.T, open func(settings, int) funcBacklog) {
		b := open(onPool(t, 2), 1)
		for range 30 {
			var log testkit.Log
			ctx, cancel := context.WithCancel(t.Context())
			finish := make(chan struct{})
			testkit.OK(t, b(t.Context(), func() {
				<-finish
				cancel()
			}))
			late := begin(func() error { return b(ctx, log.Func("late")) })
			next := begin(func() error { return b(t.Context(), log.Func("next")) })
			close(finish)
			testkit.Is(t, <-late, context.Canceled)
			testkit.OK(t, <-next)
			time.Sleep(time.Second)
			log.Want(t, "next")
		}
	})
}

func TestAWaiterWhoseContextEndedFirstGetsNoUnitOfASemaphore(t *testing.T) {
	waits := map[string]func(context.Context, *throttle.Semaphore, settings) error{
		"Acquire": func(ctx context.Context, s *throttle.Semaphore, _ settings) error { return s.Acquire(ctx) },
		"Submit": func(ctx context.Context, s *throttle.Semaphore, env settings) error {
			told := make(chan error, 1)
			if err := s.Submit(ctx, env, func(_ *work.Instance, err error) { told <- err }); err != nil {
				return err
			}
			return <-told
		},
	}
	for name, wait := range waits {
		inBubble(t, name, func(t *testing.T) {
			env, s := onPool(t, 2), testkit.Must(throttle.New(1))
			testkit.OK(t, s.Acquire(t.Context()))
			for range 30 {
				ctx, cancel := context.WithCancel(t.Context())
				late := begin(func() error { return wait(ctx, s, env) })
				cancel()
				s.Release()
				testkit.Is(t, <-late, context.Canceled)
				if !s.TryAcquire() {
					t.Fatal("the unit went to a waiter whose context had ended")
				}
			}
		})
	}
}
