// Package xsync has every primitive through which the core's goroutines affect one another:
// atomics, a mutex, a signal, and ways to start a goroutine and to spin.
//
// In an ordinary build they cost what the standard ones do. With the build tag "explore" or
// "stress" the build is checked: each operation first calls a scheduler, which may let another
// goroutine go ahead, and [Assert] panics. So the core uses the standard atomics only for
// what needs no exploring, such as hints.
//
// All atomics are sequentially consistent. Most arguments about them have one shape: each of two
// goroutines writes its own word and then reads the other's, so at least one sees the other.
package xsync

import "time"

// CacheLine is the size to which fields with different writers are padded.
const CacheLine = 64

// Assert states an invariant. Only a checked build tests it.
func Assert(ok bool, invariant string) {
	if Checked && !ok {
		fail("broken invariant: " + invariant)
	}
}

var epoch = time.Now()

// IsFake reports whether now came from the clock of a synctest bubble, which has no monotonic reading.
func IsFake(now time.Time) bool { return now == now.Round(0) } //nolint:staticcheck // only == compares that too
