package main

import (
	"math"
	"sync"
	"time"
)

// compute keeps a core busy for some steps, touching no memory. It is not inlined,
// so that the loop survives when the result is unused.
//
//go:noinline
func compute(steps int) uint64 {
	x := uint64(1)
	for range steps {
		x = x*6364136223846793005 + 1442695040888963407
	}
	return x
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
