package pool_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

func TestHigherLevelsStartFirstAndEachInOrder(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		var events testkit.Log
		release := testkit.Hold(t, p)
		testkit.OK(t, errors.Join(
			p.SubmitPriority(priority.Low, events.Func("low 1")),
			p.Submit(events.Func("normal 1")),
			p.SubmitPriority(priority.High, events.Func("high 1")),
			p.SubmitContext(t.Context(), priority.Low, events.Func("low 2")),
			p.SubmitPriority(priority.Normal, events.Func("normal 2")),
			p.SubmitContext(t.Context(), priority.High, events.Func("high 2")),
		))
		release()
		drain(t, p)
		events.Want(t, "high 1", "high 2", "normal 1", "normal 2", "low 1", "low 2")
	})
}

func TestLowPriorityWaitsForAsLongAsThereIsHigherWork(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		release := testkit.Hold(t, p)
		left := 2000
		var chain func()
		chain = func() {
			if left--; left > 0 {
				testkit.Is(t, p.Submit(chain), nil)
			}
		}
		testkit.OK(t, p.SubmitPriority(priority.Low, func() { equal(t, "normal callbacks left", left, 0) }))
		submit(t, p, 1, chain)
		release()
		drain(t, p)
		wantTotals(t, p, 2002, 0)
	})
}

// Each producer submits high, normal, low, over and over, to workers that keep
// catching up with it.
func TestNoCallbackOvertakesAnEarlierOneOfItsLevelOrAbove(t *testing.T) {
	for _, workers := range []int{1, 3} {
		produce := func(t *testing.T, p *pool.Pool) {
			started := make([]atomic.Int32, len(levels))
			for round := range 1500 {
				for rank, level := range levels {
					testkit.Is(t, p.SubmitPriority(level, func() {
						started[rank].Add(1)
						for above := range rank + 1 {
							// Each other worker may have taken one that it has yet to start.
							if n := int(started[above].Load()); n+workers-1 <= round {
								t.Errorf("%v callback %d started after only %d %v ones", level, round, n, levels[above])
							}
						}
					}), nil)
				}
				if round%4 == 0 {
					runtime.Gosched()
				}
			}
		}
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			each(t, allKinds, workers, func(t *testing.T, p *pool.Pool) {
				var producers sync.WaitGroup
				for range 3 {
					producers.Go(func() { produce(t, p) })
				}
				producers.Wait()
				drain(t, p)
			})
		})
	}
}

func TestFinishingWorkerSeesHighWorkThatArrivedMeanwhile(t *testing.T) {
	each(t, allKinds, 1, func(t *testing.T, p *pool.Pool) {
		var submitted atomic.Int32
		var due, ran int32 // only callbacks touch these, one at a time
		release := testkit.Hold(t, p)
		submit(t, p, 5000, func() {
			if ran < due {
				t.Errorf("a normal callback started with %d high ones queued", due-ran)
			}
			due = submitted.Load()
		})
		release()
		for range 1000 {
			testkit.OK(t, p.SubmitPriority(priority.High, func() { ran++ }))
			submitted.Add(1)
			runtime.Gosched()
		}
		drain(t, p)
	})
}

// A worker can lose its processor between taking a callback and starting it, so one round proves nothing.
func TestUrgentWorkForAnIdleWorkerIsNotOvertakenWhileThatWakes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, race := range map[string]func(p *pool.Pool, urgent func() error, low func()) error{
		"by a call": func(p *pool.Pool, urgent func() error, low func()) error {
			return errors.Join(urgent(), p.CallPriority(t.Context(), priority.Low, func() error { low(); return nil }))
		},
		"by a busy worker": func(p *pool.Pool, urgent func() error, low func()) error {
			return p.Submit(func() {
				warm := make(chan struct{})
				testkit.OK(t, p.SubmitPriority(priority.High, func() { close(warm) }))
				<-warm
				testkit.OK(t, errors.Join(urgent(), p.SubmitPriority(priority.Low, low)))
			})
		},
	} {
		const rounds = 200
		p, overtaken := plain(t, 2, pool.WithMinWorkers(2)), 0
		for range rounds {
			testkit.OK(t, p.SubmitPriority(priority.High, nop))
			drain(t, p)
			var started atomic.Bool
			urgent := func() error { return p.SubmitPriority(priority.High, func() { started.Store(true) }) }
			testkit.OK(t, race(p, urgent, func() {
				if !started.Load() {
					overtaken++
				}
			}))
			drain(t, p)
		}
		if overtaken > rounds/4 {
			t.Errorf("overtaken %s in %d rounds of %d", name, overtaken, rounds)
		}
	}
}
