package workers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/config"
)

const (
	high, normal, low = 0, 1, 2
	endless           = 1 << 30
	ms                = time.Millisecond
)

func always(steps ...step) func(int) []step { return func(int) []step { return slices.Clone(steps) } }

// about computes for between half as long as a step and half as long again, so that the processors do not keep time.
func about(s step) func(int) []step {
	random := rand.New(rand.NewPCG(1, 2))
	return func(int) []step {
		return []step{{compute: s.compute/2 + time.Duration(random.Int64N(int64(s.compute))), outside: s.outside}}
	}
}

func eachSize(t *testing.T, test func(t *testing.T, procs int)) {
	for _, procs := range []int{2, 16, 64} {
		t.Run(fmt.Sprint(procs, " processors"), func(t *testing.T) { test(t, procs) })
	}
}

// measure runs the machine, and checks its throughput against what the processors and the maximum allow.
func (m *machine) measure(t *testing.T, d time.Duration, each step, share float64) {
	t.Helper()
	m.most, m.ended[normal] = m.callbacks, 0
	m.run(d)
	interval := max(each.compute/time.Duration(len(m.cpus)), (each.compute+each.sleep)/config.DefaultMax)
	if ideal := float64(d / interval); float64(m.ended[normal]) < share*ideal {
		t.Errorf("%d callbacks ended, of an ideal %.0f", m.ended[normal], ideal)
	}
}

func (m *machine) wantAtMost(t *testing.T, n int) {
	t.Helper()
	if m.most > n {
		t.Errorf("%d callbacks ran at once, want at most %d", m.most, n)
	}
}

func TestComputingCallbacksKeepToTheProcessors(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		for _, each := range []step{{compute: 50 * time.Microsecond}, {compute: ms}, {compute: 97 * ms}} {
			for _, others := range []int{0, 2 * procs} {
				for _, monitor := range []time.Duration{timeSlice, 100 * time.Microsecond} {
					m := newMachine(procs, others, always(each))
					m.monitor = monitor
					m.submit(normal, endless)
					if others == 0 {
						m.measure(t, max(100*ms, 10*each.compute+ms), each, 0.9)
					} else {
						m.run(500 * ms)
					}
					if m.wantAtMost(t, procs+procs/2+3); t.Failed() {
						t.Fatalf("computing for %v beside %d others, with pre-emption checked every %v", each.compute, others, monitor)
					}
				}
			}
		}
	})
}

func TestSleepingCallbacksUseTheMaximum(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		for _, each := range []step{{sleep: 5 * ms}, {sleep: 25 * ms, outside: true}} {
			m := newMachine(procs, 0, always(each))
			m.submit(normal, endless)
			m.run(60 * ms)
			m.measure(t, 100*ms, each, 0.9)
		}
	})
}

// eachTimer is eachSize with exact timers, and with those of Windows, which fire only as Go's clock takes a step.
func eachTimer(t *testing.T, test func(t *testing.T, procs int, timerStep time.Duration)) {
	for _, timerStep := range []time.Duration{1, ms, 15600 * time.Microsecond} {
		t.Run(fmt.Sprint("steps of ", timerStep), func(t *testing.T) {
			eachSize(t, func(t *testing.T, procs int) { test(t, procs, timerStep) })
		})
	}
}

// burst submits n callbacks, and runs the machine until they have ended.
func (m *machine) burst(n int) {
	m.most, m.ended[normal] = 0, 0
	for m.submit(normal, n); m.ended[normal] < n; {
		m.run(ms)
	}
}

func TestAFirstBurstStartsSlowlyEnoughToSeeWhatFollowsAShortSleep(t *testing.T) {
	eachTimer(t, func(t *testing.T, procs int, timerStep time.Duration) {
		for _, d := range []time.Duration{5 * ms, 50 * ms} {
			m := newMachine(procs, 0, always(step{sleep: ms}, step{compute: d}))
			m.timerStep = timerStep
			m.burst(max(200, 30*procs))
			m.wantAtMost(t, 25*procs)
		}
	})
}

func TestASecondBurstIsPacedByWhatTheFirstCost(t *testing.T) {
	eachTimer(t, func(t *testing.T, procs int, timerStep time.Duration) {
		for _, d := range []time.Duration{5 * ms, 50 * ms} {
			m := newMachine(procs, 0, always(step{sleep: 25 * ms}, step{compute: d}))
			m.timerStep = timerStep
			m.burst(min(100*procs, 500))
			m.run(time.Second)
			m.burst(min(100*procs, 500))
			m.wantAtMost(t, 25*procs)
		}
	})
}

// So it is when those that were pre-empted come last.
func TestQuickEndsDoNotUndoWhatABurstHasCost(t *testing.T) {
	var p policy
	for i := range 300 {
		if i < 200 {
			p.sawCost(8*ms, true)
		} else {
			p.sawCost(time.Microsecond, true)
		}
	}
	if p.cost < 4*ms {
		t.Errorf("cost = %v", p.cost)
	}
}

func TestABarrierIsMetWithinASecondAfterCostlyCallbacks(t *testing.T) {
	eachTimer(t, func(t *testing.T, procs int, timerStep time.Duration) {
		m := newMachine(procs, 0, always(step{sleep: 25 * ms}, step{compute: 20 * ms}))
		m.timerStep = timerStep
		m.burst(200)
		m.script = always(step{sleep: forever})
		m.submit(normal, 500)
		if m.run(time.Second); m.callbacks != 500 {
			t.Errorf("%d of 500 have arrived", m.callbacks)
		}
	})
}

// The time for which they were all blocked must not be taken for what they cost.
func TestCallbacksThatOnlyBlockedDoNotSlowTheNextBarrier(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		for _, n := range []int{5 * procs, 7 * procs, 500} {
			m := newMachine(procs, 0, nil)
			opens := m.clock + 300*ms
			m.script = func(int) []step { return []step{{sleep: opens - m.clock}} }
			m.burst(n)
			m.script = always(step{sleep: forever})
			m.submit(normal, 500)
			if m.run(20 * ms); m.callbacks != 500 {
				t.Errorf("after a barrier of %d, %d of 500 have arrived", n, m.callbacks)
			}
		}
	})
}

func TestAFirstBarrierIsMetWithinTensOfMilliseconds(t *testing.T) {
	eachTimer(t, func(t *testing.T, procs int, timerStep time.Duration) {
		for each, within := range map[step]time.Duration{{sleep: forever}: 20 * ms, {sleep: forever, outside: true}: 60 * ms} {
			m := newMachine(procs, 0, always(each))
			m.timerStep = timerStep
			m.submit(normal, 500)
			if m.run(within + 2*timerStep); m.callbacks != 500 {
				t.Errorf("%d of 500 have arrived at %+v", m.callbacks, each)
			}
		}
	})
}

func TestCallbacksThatComputeOutsideGoKeepToTheProcessors(t *testing.T) {
	eachTimer(t, func(t *testing.T, procs int, timerStep time.Duration) {
		for _, d := range []time.Duration{2 * ms, 40 * ms} {
			each := step{compute: d, outside: true}
			m := newMachine(procs, 0, about(each))
			m.timerStep = timerStep
			m.submit(normal, endless)
			m.measure(t, 600*ms, each, 0.85)
			m.wantAtMost(t, 3*procs)
		}
	})
}

func TestCallbacksThatBlockOutsideGoAreNotMistakenForBusyGoroutines(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		m := newMachine(procs, procs-1, always(step{sleep: forever, outside: true}))
		m.submit(normal, 500)
		if m.run(100 * ms); m.callbacks != 500 {
			t.Errorf("%d of 500 have arrived", m.callbacks)
		}
	})
}

func TestOtherGoroutinesTimeSlicesAreNotTakenForWhatCallbacksCost(t *testing.T) {
	work := step{compute: 150 * time.Microsecond}
	m := newMachine(2, 4, always(work, step{sleep: 5 * ms}, work))
	m.submit(normal, endless)
	m.run(2 * time.Second)
	if most := int(2 * 2 * time.Second / (2 * work.compute)); m.ended[normal] < most/2 {
		t.Errorf("%d callbacks have ended, where the processors could serve %d", m.ended[normal], most)
	}
}

// With so many workers in callbacks, the busy goroutines look like workers, and their time slices like a cost.
func TestSleepersKeepGoingBesideBlockedCallbacksAndBusyGoroutines(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		m := newMachine(procs, 0, always(step{sleep: forever}))
		m.submit(normal, 300)
		m.run(50 * ms)
		for range 25 * procs {
			m.global = append(m.global, &goroutine{steps: []step{{compute: forever}}})
		}
		m.run(15 * ms)
		m.script = always(step{sleep: 5 * ms})
		m.submit(normal, endless)
		if m.run(time.Second); m.ended[normal] < 3000 {
			t.Errorf("%d callbacks have ended", m.ended[normal])
		}
	})
}

func TestSleepersSoonUseTheMaximumAfterCostlyCallbacks(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		m := newMachine(procs, 0, always(step{sleep: 25 * ms}, step{compute: 8 * ms}))
		m.burst(500)
		each := step{sleep: 5 * ms}
		m.script = always(each)
		m.submit(normal, endless)
		m.run(600 * ms)
		m.measure(t, 100*ms, each, 0.9)
	})
}

func TestAPoolThatHasLostItsWorkersStartsSlowlyAgain(t *testing.T) {
	m := newMachine(2, 0, always(step{sleep: 5 * ms}))
	m.burst(2000)
	m.mu.Lock()
	m.reap()
	m.mu.Unlock()
	m.script = always(step{sleep: ms}, step{compute: 5 * ms})
	m.burst(200)
	m.wantAtMost(t, 40)
}

func TestAPoolThatIsNeverRefusedFollowsTheProcessorsDown(t *testing.T) {
	each := step{compute: ms}
	m := newMachine(32, 0, always(each))
	m.SetMax(24)
	m.submit(normal, endless)
	m.run(350 * ms)
	m.resize(2)
	m.run(500 * ms)
	m.measure(t, 100*ms, each, 0.9)
	m.wantAtMost(t, 3)
}

func TestCallbacksThatSleepAndThenComputeLeaveNoLongQueue(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		m := newMachine(procs, 0, always(step{sleep: 5 * ms}, step{compute: 2 * ms}))
		m.submit(normal, endless)
		m.run(time.Second) // nothing tells the first of them from a barrier
		m.measure(t, 500*ms, step{compute: 2 * ms, sleep: 5 * ms}, 0.9)
		m.wantAtMost(t, 12*procs)
	})
}

func TestThePoolShrinksWhenBlockingTurnsIntoComputingAndGrowsAgain(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		sleeping, computing := step{sleep: 5 * ms}, step{compute: 20 * ms}
		m := newMachine(procs, 0, always(sleeping))
		m.submit(normal, endless)
		m.run(50 * ms)
		m.script = always(computing)
		m.run(500 * ms)
		m.measure(t, 401*ms, computing, 0.9)
		m.wantAtMost(t, procs+procs/2+1)
		m.script = always(sleeping)
		m.run(100 * ms)
		m.measure(t, 100*ms, sleeping, 0.9)
	})
}

func TestABarrierIsMet(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		for others, within := range map[int]time.Duration{0: 20 * ms, 4 * procs: time.Second} {
			m := newMachine(procs, others, always(step{sleep: forever}))
			m.run(15 * ms)
			m.submit(normal, 200)
			if m.run(within); m.callbacks != 200 {
				t.Errorf("beside %d busy goroutines, %d of 200 have arrived after %v", others, m.callbacks, within)
			}
		}
	})
}

func TestEndlessComputingOnlySlowsTheGrowth(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		m := newMachine(procs, 0, always(step{compute: forever}))
		m.tick = ms
		m.submit(normal, endless)
		if m.run(30 * time.Second); m.callbacks < procs+8 || m.callbacks > 3*procs+30 {
			t.Errorf("%d callbacks have started after half a minute", m.callbacks)
		}
	})
}

func TestLowerPrioritiesHoldNothingBack(t *testing.T) {
	eachSize(t, func(t *testing.T, procs int) {
		m := newMachine(procs, 0, func(rank int) []step { return []step{{compute: [...]time.Duration{high: ms, low: 97 * ms}[rank]}} })
		m.submit(low, endless)
		for burst := 1; burst <= 5; burst++ {
			m.submit(high, 15*procs)
			if m.run(100 * ms); m.ended[high] != burst*15*procs {
				t.Fatalf("%d urgent callbacks are left after 100 ms", burst*15*procs-m.ended[high])
			}
		}
		m.wantAtMost(t, 3*procs+1)
	})
}

func TestThePoolFollowsTheNumberOfProcessors(t *testing.T) {
	each := step{compute: ms}
	m := newMachine(16, 0, always(each))
	m.submit(normal, endless)
	for _, procs := range []int{64, 2, 16} {
		m.resize(procs)
		m.run(500 * ms)
		m.measure(t, 100*ms, each, 0.9)
		m.wantAtMost(t, procs+1)
	}
}

func TestTheMinimumRunsEvenWhileComputing(t *testing.T) {
	m := newMachine(2, 0, always(step{compute: ms}))
	m.policy.min = 10
	m.submit(normal, endless)
	if m.run(200 * ms); m.callbacks != 10 {
		t.Errorf("%d callbacks are running, with a minimum of 10", m.callbacks)
	}
}

// Beside busy goroutines on one processor, nothing else shows that it has blocked.
func TestASlowSpareSeesThatAReplacementHasBlocked(t *testing.T) {
	t.Run("of a suspect", func(t *testing.T) { testSlowSpare(t, 1, 0) })
	t.Run("after a poll", func(t *testing.T) { testSlowSpare(t, 0, time.Second) })
}

func testSlowSpare(t *testing.T, suspects int, lookedAt time.Duration) {
	for runnable, want := range map[int]bool{2: true, 3: false} { // one more if it was only pre-empted
		p := policy{procs: 1, suspects: suspects, lookedAt: lookedAt, runnable: 2}
		var replacement, spare activity
		p.activate(&replacement, 0)
		p.follow(&replacement, time.Second)
		p.runnable = runnable
		p.sawPrevious(&spare, trace{&replacement, time.Second}, time.Second+5*instant, false)
		if replacement.blocked != want {
			t.Errorf("with %d runnable, blocked = %t", runnable, replacement.blocked)
		}
	}
}

func TestASpareSeesThatItsWakerHasBlockedThoughSleepersKeepWaking(t *testing.T) {
	const now = time.Hour
	for name, c := range map[string]struct {
		sinceWaking, cost time.Duration
		blocked           bool
	}{
		"sleepers are waking":      {ms / 10, 0, true},
		"they have stopped waking": {5 * ms, 0, false},
		"they go on to compute":    {ms / 10, ms, false},
	} {
		p := policy{procs: 2, cost: c.cost, wakingAt: now - c.sinceWaking}
		var waker, spare activity
		began := now - 5*instant
		p.admit(&waker, normal, began)
		waker.arrived = began
		p.runnable += 100
		p.sawPrevious(&spare, trace{&waker, began}, now, false)
		if waker.blocked != c.blocked {
			t.Errorf("%s: blocked is %t", name, waker.blocked)
		}
	}
}
