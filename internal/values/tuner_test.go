package values

import (
	"runtime"
	"testing"
	"time"
)

const µs = time.Microsecond

// soloShare runs loops for a second of their own time, and returns the share of them that were solo.
func soloShare(t *tuner, solo, shared time.Duration, crowded bool) float64 {
	var loops, soloLoops float64
	for spent := time.Duration(0); spent < time.Second; loops++ {
		took := shared
		if t.solo {
			took = solo
			soloLoops++
		}
		spent += took
		t.record(took, 256, func() bool { return crowded })
	}
	return soloLoops / loops
}

func TestATunerFollowsTheQuickerWayAsTheMachineChanges(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var tuner tuner
	tuner.share(shortestPhase)
	for _, c := range []struct {
		name         string
		solo, shared time.Duration
		crowded      bool
		least, most  float64
	}{
		{"a core is free", 20 * µs, 12 * µs, false, 0, 0.001},
		{"another process takes it", 20 * µs, 30 * µs, false, 0.85, 1},
		{"and keeps it", 20 * µs, 30 * µs, false, 0.99, 1},
		{"and gives it back", 20 * µs, 12 * µs, false, 0, 0.1},
		{"other goroutines take it", 20 * µs, 20 * µs, true, 0.85, 1},
		{"and give it back", 20 * µs, 12 * µs, false, 0, 0.01},
	} {
		if share := soloShare(&tuner, c.solo, c.shared, c.crowded); share < c.least || share > c.most {
			t.Errorf("%s: %.4f of the loops were solo, want %v to %v", c.name, share, c.least, c.most)
		}
	}
}

func TestALoopThatMayBeTooLongForOneCoreIsNeverTriedSolo(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	var tuner tuner
	tuner.share(shortestPhase)
	if share := soloShare(&tuner, 16*40*µs, 40*µs, true); share != 0 {
		t.Errorf("%.4f of the loops were solo", share)
	}
}

func TestLoopsWhoseBodiesBeginToBlockAreSharedAgain(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for _, crowded := range []bool{false, true} {
		var tuner tuner
		tuner.share(shortestPhase)
		if share := soloShare(&tuner, 2*µs, 4*µs, crowded); share < 0.9 {
			t.Fatalf("crowded %t: %.4f of the tiny loops were solo", crowded, share)
		}
		if share := soloShare(&tuner, 1000*µs, 100*µs, crowded); share > 0.005 {
			t.Errorf("crowded %t: %.4f of the loops that block were solo", crowded, share)
		}
	}
}
