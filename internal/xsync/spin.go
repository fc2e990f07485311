package xsync

import "runtime"

// In cycles of Pause. Tuned on two cores.
const (
	backoffCycles = 8192    // about 3 µs
	spinLimit     = 1 << 17 // about 40 µs: the longest that anyone spins for a lock
)

// Backoff follows a lost compare-and-swap. Moving a cache line between cores costs as much as tens
// of operations on it, so the loser leaves it to the winner for a moment rather than taking cycles.
func Backoff() { Pause(backoffCycles) }

// Parallel reports whether anything else can run while the caller keeps its processor.
func Parallel() bool { return Checked || runtime.GOMAXPROCS(0) > 1 }
