package values

import (
	"runtime"
	"testing"
	"time"
)

const µs = time.Microsecond

// model is a series in which the kinds of loop take turns, and the clock moves only in loops.
type model struct {
	now    time.Duration
	tuners []tuner
}

func newModel(t *testing.T, procs, kinds int) *model {
	before := runtime.GOMAXPROCS(procs)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	m := &model{now: time.Hour, tuners: make([]tuner, kinds)}
	for i := range m.tuners {
		m.tuners[i].share(m.now+time.Duration(i)*700*µs, shortestPhase)
	}
	return m
}

// soloShare runs loops for two seconds, and returns the share of them that were solo. A shared loop takes as long as shared only
// after another, and otherwise longer than a solo one, since the workers have gone to sleep.
func (m *model) soloShare(solo, shared time.Duration, crowded bool) float64 {
	loops, soloLoops, spinning := 0, 0, false
	for end := m.now + 2*time.Second; m.now < end; loops++ {
		t, took := &m.tuners[loops%len(m.tuners)], shared
		if t.solo {
			took = solo
			soloLoops++
		} else if !spinning {
			took = max(shared, solo+10*µs)
		}
		spinning = !t.solo
		m.now += took
		t.record(m.now-took, m.now, 256, func() bool { return crowded })
	}
	return float64(soloLoops) / float64(loops)
}

func TestLoopsFollowTheQuickerWayAsTheMachineChanges(t *testing.T) {
	for _, kinds := range []int{1, 3} {
		m := newModel(t, 2, kinds)
		for _, c := range []struct {
			name         string
			solo, shared time.Duration
			crowded      bool
			least, most  float64
		}{
			{"a core is free", 20 * µs, 12 * µs, false, 0, 0.005},
			{"another process takes it", 20 * µs, 30 * µs, false, 0.85, 1},
			{"and gives it back", 20 * µs, 12 * µs, false, 0, 0.1},
			{"other goroutines take it", 20 * µs, 20 * µs, true, 0.85, 1},
			{"and give it back", 20 * µs, 12 * µs, false, 0, 0.01},
		} {
			if share := m.soloShare(c.solo, c.shared, c.crowded); share < c.least || share > c.most {
				t.Errorf("%d kinds, %s: %.4f of the loops were solo, want %v to %v", kinds, c.name, share, c.least, c.most)
			}
		}
	}
}

func TestALoopThatMayBeTooLongForOneCoreIsNeverTriedSolo(t *testing.T) {
	if share := newModel(t, 16, 1).soloShare(16*40*µs, 40*µs, true); share != 0 {
		t.Errorf("%.4f of the loops were solo", share)
	}
}

func TestLoopsWhoseBodiesBeginToBlockAreSharedAgain(t *testing.T) {
	for _, crowded := range []bool{false, true} {
		m := newModel(t, 2, 1)
		if share := m.soloShare(2*µs, 4*µs, crowded); share < 0.9 {
			t.Fatalf("crowded %t: %.4f of the tiny loops were solo", crowded, share)
		}
		if share := m.soloShare(1000*µs, 100*µs, crowded); share > 0.005 {
			t.Errorf("crowded %t: %.4f of the loops that block were solo", crowded, share)
		}
	}
}
