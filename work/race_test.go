package work_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// hammer repeats the call from several goroutines until it gives ErrClosed. The
// function that it returns awaits that, and says how many calls were accepted.
func hammer(t *testing.T, call func() error) (accepted func() uint64) {
	var n atomic.Uint64
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for ; ; runtime.Gosched() {
				if err := call(); err != nil {
					testkit.Is(t, err, pool.ErrClosed)
					return
				}
				n.Add(1)
			}
		})
	}
	return func() uint64 {
		callers.Wait()
		return n.Load()
	}
}

func TestAcceptedWorkRunsOnceOrIsCancelledWhateverRaces(t *testing.T) {
	sources := map[string]func(fn func(), env settings) (object, func() error, uint64){
		"Submit": func(fn func(), env settings) (object, func() error, uint64) {
			w := workCalling(fn, env)
			return w, w.Submit, 1
		},
		"SubmitN": func(fn func(), env settings) (object, func() error, uint64) {
			w := workCalling(fn, env)
			return w, func() error { return w.SubmitN(3) }, 3
		},
	}
	for source, create := range sources {
		for name, closeIt := range closers {
			t.Run(source+"/"+name, func(t *testing.T) {
				for round := range 100 {
					var runs atomic.Uint64
					env := grouped(onPool(t, 1+round%3))
					o, submit, each := create(func() { runs.Add(1) }, env)
					accepted := hammer(t, submit)
					yield(round % 7)
					testkit.OK(t, o.WaitForCallbacks(t.Context(), true))
					yield(round % 5)
					testkit.OK(t, errOf(env.Pool.CancelPending()))
					testkit.OK(t, closeIt(o, env))
					total := accepted() * each
					testkit.OK(t, o.WaitForCallbacks(t.Context(), false))
					wantCounts(t, env.Pool, runs.Load(), total-runs.Load())
				}
			})
		}
	}
}

func TestNoCallbackOutlivesACloseThatRacesWithTriggers(t *testing.T) {
	for kindName, k := range kinds {
		for name, closeIt := range closers {
			t.Run(kindName+"/"+name, func(t *testing.T) {
				for round := range 50 {
					var runs atomic.Uint64
					env := grouped(onPool(t, 2))
					s := k.calling(func() { runtime.Gosched(); runs.Add(1) }, env)
					accepted := hammer(t, s.trigger)
					yield(round % 10)
					testkit.OK(t, closeIt(s, env))
					testkit.OK(t, s.WaitForCallbacks(t.Context(), false))
					atClose := runs.Load()
					total := accepted()
					testkit.OK(t, env.Pool.Close())
					wantCounts(t, env.Pool, atClose, 0)
					equal(t, "callbacks by the close", atClose, total)
				}
			})
		}
	}
}

func TestWaitMissesNoCallbackAndNoWakeUp(t *testing.T) {
	env := onPool(t, 2)
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			runs := 0 // unguarded: the wait must make the writes visible
			w := workCalling(func() { runs++ }, env)
			for want := 1; want <= 2000 && !t.Failed(); want++ {
				testkit.Is(t, w.Submit(), nil)
				testkit.Is(t, w.WaitForCallbacks(t.Context(), false), nil)
				equal(t, "callbacks", runs, want)
			}
		})
	}
	users.Wait()
}

func TestNothingRunsAfterACancellingWait(t *testing.T) {
	var allowed atomic.Bool
	w := workCalling(func() {
		runtime.Gosched()
		equal(t, "allowed to run", allowed.Load(), true)
	}, onPool(t, 4))
	for round := range 2000 {
		allowed.Store(true)
		testkit.OK(t, w.SubmitN(8))
		yield(round % 4)
		testkit.OK(t, w.WaitForCallbacks(t.Context(), true))
		allowed.Store(false)
		yield(1)
	}
}

// Each setting either queues its callback or is reported as prevented.
func TestPreventedIsExactWhateverRaces(t *testing.T) {
	type armable interface {
		object
		Stop() bool
	}
	for name, create := range map[string]func(fn func(), env settings) (armable, func(time.Duration) (bool, error)){
		"Timer": func(fn func(), env settings) (armable, func(time.Duration) (bool, error)) {
			tm := timerCalling(fn, env)
			return tm, func(d time.Duration) (bool, error) { return tm.Set(work.Schedule{After: d}) }
		},
		"Wait": func(fn func(), env settings) (armable, func(time.Duration) (bool, error)) {
			event := waitable.NewAutoResetEvent()
			w := testkit.Must(work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { fn() }, env))
			return w, func(d time.Duration) (bool, error) {
				defer event.Set()
				return w.Set(event, d)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			const setters, each = 4, 2000
			var runs, prevented atomic.Int32
			count := func(wasPrevented bool) {
				if wasPrevented {
					prevented.Add(1)
				}
			}
			o, set := create(func() { runs.Add(1) }, onPool(t, 2))
			var all sync.WaitGroup
			for range setters {
				all.Go(func() {
					for i := range each {
						count(testkit.Must(set(time.Duration(i%8) * time.Microsecond)))
						yield(i % 3)
						count(i%5 == 0 && o.Stop())
					}
				})
			}
			all.Wait()
			count(o.Stop())
			testkit.OK(t, o.WaitForCallbacks(t.Context(), false))
			equal(t, "callbacks + prevented", runs.Load()+prevented.Load(), setters*each)
		})
	}
}
