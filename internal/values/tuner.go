package values

import (
	"math"
	"runtime"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// tuner finds out whether one kind of loop is quicker solo (solo.go) or shared with workers. That depends on the bodies, on how
// far apart the cores are and on what else wants them, so it measures both. It keeps to the quicker way for a phase, tries the
// other briefly, and lengthens the phases while the answer stays the same.
//
// Sharing pays only if the workers keep spinning, which may take all the loops of a series. So a solo phase ends at a multiple of
// its length on the clock, and the tuners of a process try sharing together.
type tuner struct {
	solo, trying bool
	length       time.Duration // of a phase that is no trial
	previous     float64       // the time for each index in the phase before
	waryUntil    time.Duration // until then, a solo loop that is overdue ends the phase

	// Of the present phase.
	from, until     time.Duration // when measuring begins, and when the phase ends
	spent, quickest time.Duration
	indices         int
}

const (
	shortestPhase = 2 * time.Millisecond
	longestPhase  = 128 * time.Millisecond
	soloTrial     = 60 * time.Microsecond // so short that the workers go on spinning
	sharedTrial   = time.Millisecond      // at least

	// One solo loop that is overdue may only have been pre-empted. A second within this time shows that the bodies block or take
	// long. Where goroutines are waiting for processors, Go pre-empts one every 10 ms, so there the time is shorter.
	waryTime, crowdedWaryTime = 64 * time.Millisecond, 4 * time.Millisecond
)

// share begins a phase of shared loops.
func (t *tuner) share(now, length time.Duration) {
	t.solo, t.trying, t.length = false, false, length
	t.beginPhase(now)
}

func (t *tuner) beginPhase(now time.Duration) {
	t.from, t.until = now, now+t.length
	switch {
	case t.solo && t.trying:
		t.until = now + soloTrial
	case t.solo:
		t.until = t.until.Truncate(t.length)
	case t.trying:
		t.until = now + max(sharedTrial, t.length/16)
	}
	if !t.solo { // the workers have yet to wake, to reach other cores and to begin spinning
		t.from += (t.until - now) / 2
	}
	t.spent, t.quickest, t.indices = 0, math.MaxInt64, 0
}

// record counts a loop of n indices, and chooses the way for the next. Now and then it asks whether the processors are crowded.
func (t *tuner) record(began, now time.Duration, n int, crowded func() bool) {
	took := now - began
	if t.solo && took > soloTime {
		if began < t.waryUntil {
			t.share(now, longestPhase)
			return
		}
		t.waryUntil = now + waryTime
		if crowded() {
			t.waryUntil = now + crowdedWaryTime
		}
	}
	if t.solo && t.trying && t.quickest == math.MaxInt64 { // the first has had to set the timer, which can wake a thread
		t.from, t.until = now, now+soloTrial
	}
	t.quickest = min(t.quickest, took)
	if now > t.from {
		t.spent += min(took, soloTime) // one that was pre-empted must not decide alone
		t.indices += n
	}
	if now >= t.until {
		t.choose(crowded)
		t.beginPhase(now)
	}
}

// choose sets the way and the length of the next phase.
func (t *tuner) choose(crowded func() bool) {
	cost := float64(t.spent) / float64(t.indices)
	short := t.solo || t.quickest*time.Duration(runtime.GOMAXPROCS(0)) < soloTime // otherwise it may be too long for one core
	switch {
	case short && !xsync.Parallel() || t.solo && crowded(): // no worker would get a processor in time
		t.solo, t.trying, t.length = true, false, shortestPhase
	case t.trying && cost < t.previous: // the way on trial has won
		t.trying, t.length = false, shortestPhase
	case t.trying: // it has lost
		t.solo, t.trying, t.length = !t.solo, false, min(4*t.length, longestPhase)
	case short: // the other way is due for a trial
		t.solo, t.trying = !t.solo, true
	}
	t.previous = cost
}
