package work_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// loggingWait returns a Wait that logs each outcome with its time.
func loggingWait(log *testkit.Log, env settings) *work.Wait {
	start := time.Now()
	names := map[work.WaitResult]string{work.Signaled: "signal", work.TimedOut: "timeout"}
	return testkit.Must(work.NewWait(func(_ *work.Instance, _ *work.Wait, r work.WaitResult) {
		log.Add(fmt.Sprint(names[r], " at ", time.Since(start)))
	}, env))
}

func TestOneArmingGivesTheOutcomeThatCameFirst(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		signal, timeout time.Duration
		want            string
	}{
		"signal first":     {time.Second, time.Minute, "signal at 1s"},
		"timeout first":    {time.Minute, time.Second, "timeout at 1s"},
		"zero timeout":     {time.Second, 0, "timeout at 0s"},
		"negative timeout": {time.Second, -time.Hour, "timeout at 0s"},
		"infinite":         {year, work.Infinite, "signal at 8760h0m0s"},
		"all but infinite": {year, work.Infinite - 1, "signal at 8760h0m0s"},
	} {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			event := waitable.NewAutoResetEvent()
			testkit.Must(loggingWait(&log, onPool(t, 1)).Set(event, c.timeout))
			pass(c.signal)
			event.Set()
			equal(t, "signal left over", event.TryWait(), c.timeout < c.signal)
			event.Set()
			pass(time.Hour)
			log.Want(t, c.want)
		})
	}
}

func TestSetReplacesBothTheWaitableAndTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		w := loggingWait(&log, onPool(t, 1))
		old, current := waitable.NewAutoResetEvent(), waitable.NewAutoResetEvent()
		equal(t, "Stop when new", w.Stop(), false)
		equal(t, "first Set prevented", testkit.Must(w.Set(old, time.Second)), false)
		equal(t, "second Set prevented", testkit.Must(w.Set(current, work.Infinite)), true)
		wantInvalid(t, errOf(w.Set(nil, 0)), "Set")
		old.Set()
		pass(time.Minute)
		current.Set()
		synctest.Wait()
		log.Want(t, "signal at 1m0s")
		equal(t, "the old signal is left", old.TryWait(), true)
		equal(t, "Set once fired", testkit.Must(w.Set(old, time.Second)), false)
		equal(t, "Stop when armed", w.Stop(), true)
		pass(time.Minute)
		log.Want(t, "signal at 1m0s")
	})
}

func TestQueuedOutcomesArriveInTheOrderTheyHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		w, event := loggingWait(&log, env), waitable.NewAutoResetEvent()
		queue := func(signals ...bool) {
			for _, signal := range signals {
				if signal {
					event.Set()
				}
				testkit.Must(w.Set(event, 0))
				synctest.Wait()
			}
		}
		release := testkit.Hold(t, env.Pool)
		// Discarded outcomes must not be handed to later callbacks.
		queue(true, true)
		testkit.OK(t, w.WaitForCallbacks(t.Context(), true))
		queue(true)
		equal(t, "discarded", testkit.Must(env.Pool.CancelPending()), 1)
		queue(false, true, false, false, true)
		release()
		synctest.Wait()
		log.Want(t, "timeout at 0s", "signal at 0s", "timeout at 0s", "timeout at 0s", "signal at 0s")
	})
}

func TestClosedWaitConsumesNothing(t *testing.T) {
	for name, closeIt := range closers {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			env := grouped(onPool(t, 1))
			w, event := loggingWait(&log, env), waitable.NewAutoResetEvent()
			testkit.Must(w.Set(event, work.Infinite))
			testkit.OK(t, closeIt(w, env))
			event.Set()
			testkit.Is(t, errOf(w.Set(event, work.Infinite)), pool.ErrClosed)
			synctest.Wait()
			equal(t, "the signal is left", event.TryWait(), true)
			log.Want(t)
		})
	}
}

func TestCloseThatRacesWithSignalsLosesNoUnit(t *testing.T) {
	const units = 20
	for name, closeIt := range closers {
		t.Run(name, func(t *testing.T) {
			for round := range 200 {
				env := grouped(onPool(t, 2))
				sem := testkit.Must(waitable.NewSemaphore(0, units))
				var taken atomic.Int32
				w := testkit.Must(work.NewWait(func(_ *work.Instance, w *work.Wait, _ work.WaitResult) {
					taken.Add(1)
					if _, err := w.Set(sem, work.Infinite); err != nil {
						testkit.Is(t, err, pool.ErrClosed)
					}
				}, env))
				testkit.Must(w.Set(sem, work.Infinite))
				var producer sync.WaitGroup
				producer.Go(func() {
					for range units {
						testkit.Is(t, sem.Release(1), nil)
						yield(1)
					}
				})
				yield(round % units)
				testkit.OK(t, closeIt(w, env))
				producer.Wait()
				testkit.OK(t, env.Pool.Close())
				for sem.TryAcquire() {
					taken.Add(1)
				}
				equal(t, "units taken or left", taken.Load(), units)
			}
		})
	}
}

func TestTimeoutThatExpiresAsItIsReplacedSparesTheNewSetting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, event := loggingWait(new(testkit.Log), onPool(t, 1)), waitable.NewAutoResetEvent()
		for range 200 {
			testkit.Must(w.Set(event, time.Second))
			time.Sleep(time.Second)
			testkit.Must(w.Set(event, time.Hour))
			synctest.Wait()
			if !w.Stop() {
				t.Fatal("the old timeout ended the new setting")
			}
		}
	})
}
