package values

import (
	"math"
	"runtime"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// tuner finds out whether one kind of loop is quicker solo (solo.go) or shared with workers. That depends on the bodies, on how
// far apart the cores are and on what else wants them, so it measures both. It keeps to the quicker way for a phase, tries the
// other briefly, and lengthens the phase while the answer stays the same. Phases are measured in the loops' own time.
type tuner struct {
	solo, trying bool
	phase        time.Duration // the length of one that is no trial
	previous     float64       // the time for each index in the phase before
	wary         time.Duration // for so much longer, a solo loop that is overdue ends the phase

	// Of the present phase.
	warmUp, spent, quickest time.Duration
	indices                 int
}

const (
	shortestPhase = 2 * time.Millisecond
	longestPhase  = 128 * time.Millisecond
	soloTrial     = 60 * time.Microsecond // so short that the workers go on spinning
	sharedTrial   = 400 * time.Microsecond
	warmUp        = 600 * time.Microsecond // in which the workers wake and begin to spin; it is not measured

	// One solo loop that is overdue may only have been pre-empted. A second within this time shows that the bodies block or take
	// long. Where goroutines are waiting for processors, Go pre-empts one every 10 ms, so there the time is shorter.
	waryTime, crowdedWaryTime = 64 * time.Millisecond, 4 * time.Millisecond
)

// share begins a phase of shared loops.
func (t *tuner) share(phase time.Duration) {
	*t = tuner{phase: phase, warmUp: warmUp, quickest: math.MaxInt64}
}

// record counts a loop of n indices, and chooses the way for the next. Now and then it asks whether the processors are crowded.
func (t *tuner) record(took time.Duration, n int, crowded func() bool) {
	if t.solo && took > soloTime {
		if t.wary > 0 {
			t.share(longestPhase)
			return
		}
		t.wary = waryTime
		if crowded() {
			t.wary = crowdedWaryTime
		}
	}
	t.quickest = min(t.quickest, took)
	took = min(took, soloTime) // one that was pre-empted must not decide alone
	t.wary -= took
	if t.warmUp > 0 {
		t.warmUp -= took
		return
	}
	t.spent += took
	t.indices += n
	if t.spent >= t.length() {
		t.endPhase(crowded)
	}
}

// endPhase chooses the way and the length of the next phase.
func (t *tuner) endPhase(crowded func() bool) {
	cost := float64(t.spent) / float64(t.indices)
	short := t.solo || t.quickest*time.Duration(runtime.GOMAXPROCS(0)) < soloTime // otherwise it may be too long for one core
	switch {
	case short && (crowded() || !xsync.Parallel()): // no worker would get a processor in time
		t.solo, t.trying, t.phase = true, false, shortestPhase
	case t.trying && cost < t.previous: // the way on trial has won
		t.trying, t.phase = false, shortestPhase
	case t.trying: // it has lost
		t.solo, t.trying, t.phase = !t.solo, false, min(4*t.phase, longestPhase)
	case t.solo: // the other way is due for a trial, as in the next case
		t.solo, t.trying, t.warmUp = false, true, warmUp
	case short:
		t.solo, t.trying = true, true
	}
	t.previous, t.spent, t.quickest, t.indices = cost, 0, math.MaxInt64, 0
}

func (t *tuner) length() time.Duration {
	switch {
	case !t.trying:
		return t.phase
	case t.solo:
		return soloTrial
	}
	return sharedTrial
}
