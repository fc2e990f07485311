package xsync

import "runtime"

// These are in cycles of Pause, and were tuned on two cores.
const (
	backoffCycles = 8192    // about 3 µs
	spinLimit     = 1 << 17 // about 40 µs: the longest that anyone spins for a lock
)

// Backoff pauses for a moment after a lost compare-and-swap. Moving a cache line between cores costs as much as tens of
// operations on it, so the loser leaves the line to the winner rather than pulling it back at once.
func Backoff() { Pause(backoffCycles) }

// Parallel reports whether anything else can run while the caller keeps its processor.
func Parallel() bool { return Checked || runtime.GOMAXPROCS(0) > 1 }
