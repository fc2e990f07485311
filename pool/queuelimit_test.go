package pool_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// full returns a pool whose one worker is held and whose queue of one is full.
func full(t *testing.T, queued func()) (p *pool.Pool, release func()) {
	p = plain(t, 1, pool.WithQueueLimit(1))
	release = testkit.Hold(t, p)
	submit(t, p, 1, queued)
	return p, release
}

func TestQueueLimitIsExactAmongRacingProducers(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		testkit.Hold(t, p)
		for round := range uint64(50) {
			var accepted atomic.Int32
			var producers sync.WaitGroup
			for _, level := range levels {
				producers.Go(func() {
					for range 20 {
						if err := p.SubmitPriority(level, nop); err != nil {
							testkit.Is(t, err, pool.ErrQueueFull)
						} else {
							accepted.Add(1)
						}
					}
				})
			}
			producers.Wait()
			equal(t, "callbacks accepted", accepted.Load(), 25)
			equal(t, "callbacks rejected so far", p.Stats().Rejected, (round+1)*35)
			cancelPending(t, p, 25)
		}
	}, pool.WithQueueLimit(25))
}

func TestFreeWorkersCountAsRoomAndFollowTheMaximum(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *pool.Pool{
		"plain":   func(t *testing.T) *pool.Pool { return plain(t, 100, pool.WithQueueLimit(0)) },
		"limited": func(t *testing.T) *pool.Pool { return limit(t, plain(t, 200), 100, pool.WithQueueLimit(0)) },
	} {
		bubble(t, name, func(t *testing.T) {
			p := open(t)
			for _, most := range []int{100, 110, 3} {
				testkit.OK(t, p.SetMaxWorkers(most))
				submit(t, p, most, func() { time.Sleep(time.Second) })
				testkit.Is(t, p.Submit(nop), pool.ErrQueueFull)
				testkit.Is(t, p.Call(t.Context(), succeed), pool.ErrQueueFull)
				drain(t, p)
			}
			equal(t, "callbacks rejected", p.Stats().Rejected, 6)
		})
	}
}

func TestAQueueLimitIsNeitherInheritedNorChargedForLimitedPools(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		child := limit(t, p, 1)
		testkit.Hold(t, child)
		submit(t, child, 10, nop)
		submit(t, p, 1, nop)
		testkit.Is(t, p.Submit(nop), pool.ErrQueueFull)
	}, pool.WithQueueLimit(0))
}

func TestWaitersForRoomAreServedByPriorityAndThenInOrder(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		var events testkit.Log
		release := testkit.Hold(t, p)
		var results []<-chan error
		for i, level := range []priority.Level{priority.Low, priority.Normal, priority.Low, priority.High, priority.Normal} {
			results = append(results, blocked(t, func() error {
				return p.SubmitContext(t.Context(), level, func() {
					events.Add(fmt.Sprint(level, i))
					testkit.Is(t, p.SubmitPriority(priority.High, nop), pool.ErrQueueFull)
				})
			}))
		}
		release()
		for _, result := range results {
			testkit.OK(t, <-result)
		}
		drain(t, p)
		events.Want(t, "high 3", "normal 1", "normal 4", "low 0", "low 2")
	}, pool.WithQueueLimit(0))
}

func TestClosingAParentEndsAWaitForItsLimitedPoolsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := plain(t, 1)
		child := limit(t, p, 1, pool.WithQueueLimit(0))
		testkit.Hold(t, child)
		result := blocked(t, func() error { return child.SubmitContext(t.Context(), priority.Normal, nop) })
		blocked(t, p.Close)
		testkit.Is(t, <-result, pool.ErrClosed)
	})
}

func TestStartingCallbackLeavesRoomInTheQueue(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		for range 100 {
			testkit.OK(t, inside(t, p, func() error { return p.Submit(nop) }))
			drain(t, p)
		}
	}, pool.WithQueueLimit(1))
}

func TestSubmitContextWaitsUntil(t *testing.T) {
	type scene struct {
		pool            *pool.Pool
		release, giveUp func()
	}
	for name, test := range map[string]struct {
		happen func(*testing.T, scene)
		want   error
		ran    []string
	}{
		"a callback ends":        {func(_ *testing.T, s scene) { s.release() }, nil, []string{"queued", "waiting"}},
		"the queue is discarded": {func(t *testing.T, s scene) { cancelPending(t, s.pool, 1) }, nil, []string{"waiting"}},
		"its context ends":       {func(_ *testing.T, s scene) { s.giveUp() }, context.Canceled, []string{"queued"}},
		"the pool starts closing": {
			func(t *testing.T, s scene) { blocked(t, s.pool.Close) }, pool.ErrClosed, []string{"queued"},
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var events testkit.Log
			p, release := full(t, events.Func("queued"))
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			result := blocked(t, func() error { return p.SubmitContext(ctx, priority.Normal, events.Func("waiting")) })
			test.happen(t, scene{p, release, giveUp})
			testkit.Is(t, <-result, test.want)
			release()
			drain(t, p)
			events.Want(t, test.ran...)
			equal(t, "callbacks rejected", p.Stats().Rejected, 0)
		})
	}
}

func TestSubmitContextRefusesAnEndedContext(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		testkit.Is(t, p.SubmitContext(ctx, priority.Normal, nop), context.Canceled)
		wantTotals(t, p, 0, 0)
	})
}

func TestSubmitContextOnTheOnlyWorkerIsADeadlock(t *testing.T) {
	each(t, ownerKinds, 1, func(t *testing.T, p *pool.Pool) {
		testkit.Is(t, inside(t, p, func() error {
			testkit.Is(t, p.SubmitContext(t.Context(), priority.Normal, nop), nil)
			return p.SubmitContext(t.Context(), priority.Normal, nop)
		}), pool.ErrDeadlock)
		drain(t, p)
		wantTotals(t, p, 2, 0)
	}, pool.WithQueueLimit(1))
}

// Half of the producers give up at the very instants at which room appears. One
// that took the wake-up with it would strand the patient half.
func TestSubmitContextLosesNoRoomToProducersThatGiveUp(t *testing.T) {
	each(t, ownerKinds, 2, func(t *testing.T, p *pool.Pool) {
		var accepted, ran atomic.Uint64
		var producers sync.WaitGroup
		for _, patience := range []time.Duration{time.Millisecond, time.Hour, time.Millisecond, time.Hour} {
			producers.Go(func() {
				for range 200 {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					err := p.SubmitContext(ctx, priority.Normal, func() { time.Sleep(time.Millisecond); ran.Add(1) })
					cancel()
					if err == nil {
						accepted.Add(1)
					} else if patience == time.Hour || !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("with %v of patience: %v", patience, err)
					}
				}
			})
		}
		producers.Wait()
		drain(t, p)
		equal(t, "callbacks run", ran.Load(), accepted.Load())
	}, pool.WithQueueLimit(1))
}
