package xsync

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// The simulation has a core for each worker. It uses the real credit and a real budget, on a bubble's clock, and mirrors the
// order in which Spin and sched's awaitStep consult them.
const (
	cores    = 64
	partTime = 20 * time.Microsecond // of each worker that has a part in a step
	wakeTime = 50 * time.Microsecond
)

type simulatedWorker struct {
	began    time.Duration // its spin
	spun     bool          // for this step
	idleStep bool
}

type machine struct {
	spinner  Spinner
	budget   SpinBudget
	rng      *rand.Rand
	spinning []simulatedWorker
	gaveUp   time.Duration

	steps, spins int
	wasted       time.Duration // in spins that have brought their worker nothing
}

// step runs one that has parts for busy workers, and the gap after it.
func (m *machine) step(busy int, gap time.Duration) {
	present := m.spinning
	m.rng.Shuffle(len(present), func(i, j int) { present[i], present[j] = present[j], present[i] })
	m.spinning = nil
	m.steps++
	m.spins += len(present)
	for _, w := range present[min(busy, len(present)):] {
		m.wasted += Now() - w.began
		m.await(w, false)
	}
	if len(present) < busy {
		time.Sleep(wakeTime)
		m.spinner.Woke(m.gaveUp)
		m.gaveUp = 0
		present = append(present, make([]simulatedWorker, busy-len(present))...)
	}
	time.Sleep(partTime)
	for _, w := range present[:busy] {
		m.await(w, true)
	}
	time.Sleep(gap)
	m.spinning = slices.DeleteFunc(m.spinning, m.fails)
}

// await is what a worker does when it finds nothing more.
func (m *machine) await(w simulatedWorker, useful bool) {
	if w.spun {
		m.spinner.Paid(useful)
	}
	switch {
	case !useful && w.idleStep:
	case !m.spinner.HasCredit():
		m.gaveUp = Now()
	case !m.budget.Allows(Now()):
		m.gaveUp = Now()
	default:
		m.spinning = append(m.spinning, simulatedWorker{began: Now(), spun: true, idleStep: !useful})
	}
}

// fails reports whether a spin has run out by now, and if so books it.
func (m *machine) fails(w simulatedWorker) bool {
	end := w.began + SpinTime
	if end > Now() {
		return false
	}
	m.budget.Charge(end, SpinTime)
	m.spinner.Paid(false)
	m.gaveUp = end - SpinTime
	m.wasted += end - w.began
	return true
}

// simulate has every worker spinning, and then runs steps for some seconds, with the gaps in turn. It returns how many workers
// were spinning as a step began, and how many cores were wasted, both on average.
func simulate(t *testing.T, busy int, gaps ...time.Duration) (spinning, wasted float64) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour - Now())
		m := machine{rng: rand.New(rand.NewPCG(1, 2))}
		for range 10 {
			m.step(cores, time.Microsecond)
		}
		if len(m.spinning) != cores {
			t.Fatalf("%d workers spin between steps that keep all %d busy", len(m.spinning), cores)
		}
		m.steps, m.spins = 0, 0
		start := Now()
		for Now()-start < 2*time.Second {
			m.step(busy, gaps[m.steps%len(gaps)])
		}
		spinning, wasted = float64(m.spins)/float64(m.steps), float64(m.wasted)/float64(Now()-start)
	})
	t.Logf("%.2f workers spin, and %.4f of a core is wasted", spinning, wasted)
	return spinning, wasted
}

func TestAsManyWorkersSpinAsTheStepsKeepBusy(t *testing.T) {
	for _, busy := range []int{4, 16, cores} {
		t.Run(fmt.Sprint(busy), func(t *testing.T) {
			spinning, wasted := simulate(t, busy, 5*time.Microsecond)
			if spinning < 0.9*float64(busy) || spinning > 1.1*float64(busy) || wasted > 0.1 {
				t.Errorf("%.1f workers spin, and waste %.2f of a core", spinning, wasted)
			}
		})
	}
}

func TestSpinsThatFailCostAtMostATenthOfACore(t *testing.T) {
	const µs = time.Microsecond
	for name, gaps := range map[string][]time.Duration{
		"just too far apart": {100 * µs},
		"200 µs apart":       {200 * µs},
		"2 ms apart":         {2000 * µs},
		"in bursts":          {5 * µs, 5 * µs, 5 * µs, 5 * µs, 200 * µs},
		"in rare bursts":     {5 * µs, 5 * µs, 5 * µs, 5 * µs, 2000 * µs},
	} {
		for _, busy := range []int{4, 16, cores} {
			t.Run(fmt.Sprint(name, "/", busy), func(t *testing.T) {
				if _, wasted := simulate(t, busy, gaps...); wasted > 0.11 { // the slack and the last round are still unpaid
					t.Errorf("failed spins take %.2f of a core", wasted)
				}
			})
		}
	}
}
