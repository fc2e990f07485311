package main

import (
	"math"
	"runtime"
	"sync"
	"time"
)

// compute keeps a core busy for some steps, touching no memory.
func compute(steps int) {
	x := uint64(1)
	for range steps {
		x = x*6364136223846793005 + 1442695040888963407
	}
	if x == 0 { // a use of the result, so that the compiler keeps the loop
		runtime.Gosched()
	}
}

// stepTime is how many nanoseconds a step of compute takes on this machine.
var stepTime = sync.OnceValue(func() float64 {
	const steps = 1 << 20
	best := time.Duration(math.MaxInt64)
	for range 5 {
		start := time.Now()
		compute(steps)
		best = min(best, time.Since(start))
	}
	return max(float64(best)/steps, 0.1) // a coarse clock can read 0
})

// stepsIn returns how many steps of compute take d.
func stepsIn(d time.Duration) int { return int(float64(d) / stepTime()) }
