//go:build stress

package stress

import (
	"math/rand/v2"
	"runtime"
)

// Enabled tells the queues to use tiny rings, and the counters that can wrap to
// start just short of it.
const Enabled = true

// Yield sometimes lets other goroutines run, for a short or a long while.
func Yield() {
	for rand.N(4) == 0 {
		for range 1 << rand.N(4) {
			runtime.Gosched()
		}
	}
}
