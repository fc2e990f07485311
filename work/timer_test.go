package work_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work"
)

func timerCalling(fn func(), env settings) *work.Timer {
	return testkit.Must(work.NewTimer(func(*work.Instance, *work.Timer) { fn() }, env))
}

// stopwatch returns a function that logs the time since the stopwatch was made.
func stopwatch(log *testkit.Log) func() {
	start := time.Now()
	return func() { log.Add(time.Since(start).String()) }
}

// pass lets d go by in a bubble, with all that falls due in it.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestTimerKeepsItsSchedule(t *testing.T) {
	const minute = time.Minute
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // of every bubble
	for name, c := range map[string]struct {
		schedule work.Schedule
		takes    time.Duration
		want     string // starts in the first ten minutes
	}{
		"zero is now":            {want: "0s"},
		"negative is now":        {schedule: work.Schedule{After: math.MinInt64}, want: "0s"},
		"relative":               {schedule: work.Schedule{After: minute + 1}, want: "1m0.000000001s"},
		"absolute ignores After": {schedule: work.Schedule{At: start.Add(330 * time.Second), After: minute}, want: "5m30s"},
		"absolute in the past":   {schedule: work.Schedule{At: start.AddDate(-1000, 0, 0)}, want: "0s"},
		"longest delay":          {schedule: work.Schedule{After: math.MaxInt64, Window: minute}},
		"remote date":            {schedule: work.Schedule{At: start.AddDate(7000, 0, 0)}},
		"longest period":         {schedule: work.Schedule{After: minute, Period: math.MaxInt64}, want: "1m0s"},
		"periodic":               {schedule: work.Schedule{After: minute, Period: 4 * minute}, want: "1m0s 5m0s 9m0s"},
		"periodic from a date":   {schedule: work.Schedule{At: start.Add(2 * minute), Period: 4 * minute}, want: "2m0s 6m0s 10m0s"},
		"slow ticks overlap":     {schedule: work.Schedule{Period: 3 * minute}, takes: 4 * minute, want: "0s 3m0s 6m0s 9m0s"},
		"NoOverlap skips":        {schedule: work.Schedule{Period: 3 * minute, NoOverlap: true}, takes: 4 * minute, want: "0s 6m0s"},
		"NoOverlap when quick":   {schedule: work.Schedule{Period: 4 * minute, NoOverlap: true}, takes: minute, want: "0s 4m0s 8m0s"},
	} {
		inBubble(t, name, func(t *testing.T) {
			var log testkit.Log
			mark := stopwatch(&log)
			tm := timerCalling(func() { mark(); time.Sleep(c.takes) }, onPool(t, 4))
			testkit.Must(tm.Set(c.schedule))
			pass(10 * minute)
			log.Want(t, strings.Fields(c.want)...)
		})
	}
}

func TestBadScheduleLeavesTheTimerAsItWas(t *testing.T) {
	tm := timerCalling(func() {}, onPool(t, 1))
	testkit.Must(tm.Set(work.Schedule{After: time.Hour}))
	wantInvalid(t, errOf(tm.Set(work.Schedule{Period: -time.Second})), "Set", "-1s")
	wantInvalid(t, errOf(tm.Set(work.Schedule{Window: -time.Second})), "Set", "-1s")
	equal(t, "still armed", tm.Stop(), true)
}

func TestTimerReportsWhatItPreventedAndWhetherItIsSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		tm := timerCalling(stopwatch(&log), onPool(t, 1))
		set := func(after, period time.Duration) func() bool {
			return func() bool { return testkit.Must(tm.Set(work.Schedule{After: after, Period: period})) }
		}
		equal(t, "IsSet when new", tm.IsSet(), false)
		for _, step := range []struct { // ten seconds each
			name             string
			call             func() bool
			prevented, isSet bool
		}{
			{"stop when new", tm.Stop, false, false},
			{"set", set(15*time.Second, 0), false, true},
			{"postpone", set(time.Minute, 0), true, true},
			{"advance", set(time.Second, 0), true, true},
			{"set once fired", set(2*time.Second, 0), false, true},
			{"stop once fired", tm.Stop, false, false},
			{"set periodic", set(3*time.Second, 10*time.Second), false, true},
			{"stop between ticks", tm.Stop, true, false},
			{"stop again", tm.Stop, false, false},
		} {
			equal(t, step.name+": prevented", step.call(), step.prevented)
			pass(10 * time.Second)
			equal(t, step.name+": IsSet", tm.IsSet(), step.isSet)
		}
		pass(time.Hour)
		log.Want(t, "31s", "42s", "1m3s")
	})
}

func TestPeriodicTimerKeepsAtMostOneTickQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		release := testkit.Hold(t, env.Pool)
		testkit.Must(timerCalling(stopwatch(&log), env).Set(work.Schedule{Period: time.Second}))
		pass(10500 * time.Millisecond)
		equal(t, "queued", env.Pool.Stats().QueuedNormal, 1)
		release()
		pass(2 * time.Second)
		log.Want(t, "10.5s", "11s", "12s")
	})
}

func TestPeriodicTimerGoesOnAfterATickIsDiscarded(t *testing.T) {
	for _, noOverlap := range []bool{false, true} {
		inBubble(t, fmt.Sprint("NoOverlap=", noOverlap), func(t *testing.T) {
			var log testkit.Log
			env := onPool(t, 1)
			release := testkit.Hold(t, env.Pool)
			tm := timerCalling(stopwatch(&log), env)
			testkit.Must(tm.Set(work.Schedule{Period: time.Second, NoOverlap: noOverlap}))
			synctest.Wait()
			testkit.OK(t, tm.WaitForCallbacks(t.Context(), true))
			pass(time.Second)
			equal(t, "discarded", testkit.Must(env.Pool.CancelPending()), 1)
			release()
			pass(time.Second)
			log.Want(t, "2s")
		})
	}
}

func TestTimerRearmsFromItsCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		mark, delay := stopwatch(&log), time.Second
		tm := testkit.Must(work.NewTimer(func(_ *work.Instance, tm *work.Timer) {
			mark()
			delay *= 2
			equal(t, "prevented", testkit.Must(tm.Set(work.Schedule{After: delay})), false)
		}, onPool(t, 1)))
		testkit.Must(tm.Set(work.Schedule{After: time.Second}))
		pass(20 * time.Second)
		log.Want(t, "1s", "3s", "7s", "15s")
	})
}

func TestEachOfManyTimersFiresOnceWithinItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type setting struct {
			timer *work.Timer
			due   time.Time // zero if it is not armed
			slack time.Duration
		}
		env := onPool(t, 4)
		rng := rand.New(rand.NewPCG(1, 2))
		upTo := func(d time.Duration) time.Duration { return 1 + time.Duration(rng.Int64N(int64(d))) }
		var mu sync.Mutex
		all := make([]setting, 2000)
		for i := range all {
			s := &all[i]
			s.timer = timerCalling(func() {
				mu.Lock()
				defer mu.Unlock()
				if late := time.Since(s.due); late < 0 || late > s.slack {
					t.Errorf("timer %d fired at %v, want %v within %v", i, time.Now(), s.due, s.slack)
				}
				s.due = time.Time{}
			}, env)
		}
		for range 100 {
			mu.Lock()
			for range 100 {
				s := &all[rng.IntN(len(all))]
				armed := !s.due.IsZero()
				if rng.IntN(4) == 0 {
					s.due = time.Time{}
					equal(t, "Stop prevented", s.timer.Stop(), armed)
					continue
				}
				next := work.Schedule{After: upTo(time.Minute), Window: time.Duration(rng.IntN(2)) * upTo(time.Second)}
				s.due, s.slack = time.Now().Add(next.After), next.Window
				equal(t, "Set prevented", testkit.Must(s.timer.Set(next)), armed)
			}
			mu.Unlock()
			pass(upTo(time.Second))
		}
		pass(time.Hour)
		for i, s := range all {
			equal(t, fmt.Sprint("timer ", i, " is overdue"), !s.due.IsZero(), false)
		}
	})
}

func TestTimersAreNeverEarlyOnTheRealClock(t *testing.T) {
	env := onPool(t, 4)
	var fired sync.WaitGroup
	for i := range 2000 {
		schedule := work.Schedule{After: time.Duration(i) * 10 * time.Microsecond, Window: time.Duration(i%3) * time.Millisecond}
		due := time.Now().Add(schedule.After)
		if i%2 == 0 {
			due = due.Round(0) // wall clock only
			schedule.At = due
		}
		fired.Add(1)
		testkit.Must(timerCalling(func() {
			defer fired.Done()
			if early := time.Until(due); early > 0 {
				t.Errorf("timer %d fired %v early", i, early)
			}
		}, env).Set(schedule))
	}
	fired.Wait()
}

func TestRearmingAllocatesNothing(t *testing.T) {
	tm := timerCalling(func() {}, onPool(t, 1))
	equal(t, "allocations", testing.AllocsPerRun(1000, func() { testkit.Must(tm.Set(work.Schedule{After: time.Hour})) }), 0)
}

func TestTimersOnAPoolOfOneRunInTheOrderOfTheirDeadlinesAndThenOfTheirSetting(t *testing.T) {
	test := func(t *testing.T) {
		env := onPool(t, 1)
		var want, got []int
		var fired sync.WaitGroup
		set := func(schedule work.Schedule) {
			id := len(want)
			tm := testkit.Must(work.NewTimer(func(*work.Instance, *work.Timer) { got = append(got, id); fired.Done() }, env))
			want = append(want, id)
			fired.Add(1)
			testkit.Must(tm.Set(work.Schedule{After: time.Hour - time.Duration(id)})) // so that it has a place in the heap to forget
			testkit.Must(tm.Set(schedule))
		}
		for range 100 {
			set(work.Schedule{After: 5 * time.Millisecond})
		}
		for at, i := time.Now().Add(20*time.Millisecond), 0; i < 100; i++ {
			set(work.Schedule{At: at})
		}
		fired.Wait()
		if !slices.Equal(got, want) {
			t.Errorf("order = %v", got)
		}
	}
	inBubble(t, "equal deadlines", test)
	t.Run("real clock", test)
}

func TestATimerThatIsDueAtOnceFollowsThoseThatAreOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		env := onPool(t, 1)
		timer := func(name string) *work.Timer {
			return testkit.Must(work.NewTimer(func(*work.Instance, *work.Timer) { log.Add(name) }, env))
		}
		testkit.Must(timer("first").Set(work.Schedule{After: time.Second}))
		time.Sleep(time.Second)
		testkit.Must(timer("second").Set(work.Schedule{}))
		synctest.Wait()
		log.Want(t, "first", "second")
	})
}

func TestPeriodicTimerKeepsThePhaseOfATimeThatHasPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Log
		start := time.Now()
		tm := testkit.Must(work.NewTimer(func(*work.Instance, *work.Timer) { log.Add(time.Since(start).String()) }, onPool(t, 1)))
		testkit.Must(tm.Set(work.Schedule{At: start.Add(-23 * time.Second), Period: 10 * time.Second}))
		time.Sleep(20 * time.Second)
		log.Want(t, "0s", "7s", "17s")
	})
}
