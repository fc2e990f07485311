package xsync

import "runtime"

// In turns of Pause. Tuned on two cores.
const (
	backoffTurns = 8192    // about 3 µs
	spinLimit    = 1 << 17 // about 40 µs: the longest that anyone spins for a lock
)

// Backoff follows a lost compare-and-swap. Moving a cache line between cores costs as much as tens
// of operations on it, so the loser leaves it to the winner for a moment rather than taking turns.
func Backoff() { Pause(backoffTurns) }

// Parallel reports whether anything else can run while the caller keeps its processor.
func Parallel() bool { return Checked || runtime.GOMAXPROCS(0) > 1 }

// AdaptiveSpin learns whether a kind of spinning pays. Each failure skips the next few chances, and
// more if failures are common, so it costs next to nothing where it cannot work: on a quiet pool, or
// when the other side has no core to run on. It belongs to one goroutine.
type AdaptiveSpin struct{ failures, skip int32 }

// Due reports whether the next chance would be taken.
func (a *AdaptiveSpin) Due() bool { return a.skip == 0 }

// Try uses up a chance, and reports whether to take it.
func (a *AdaptiveSpin) Try() bool {
	due := a.Due()
	a.skip -= min(a.skip, 1)
	return due
}

// Learn records whether a spin paid. One failure outweighs eight successes.
func (a *AdaptiveSpin) Learn(paid bool) {
	if paid {
		a.failures -= min(a.failures, 1)
	} else {
		a.skip, a.failures = 1<<(a.failures/8), min(a.failures+8, 8*10)
	}
}
