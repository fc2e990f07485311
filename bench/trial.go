package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A trial is one sample of one side: what to run, and what came of it.
type trial struct {
	size          int
	span          time.Duration
	freshClosures bool // every submission allocates its closure
	profiling     bool // keep the harness's own collections out of the profile

	expected  atomic.Int64 // operations handed to the side
	done      *tally       // operations that it carried out, and got right
	abandoned atomic.Bool

	figure      float64
	timed       bool
	allocs, cpu float64 // for each operation, if timed

	peak, roundTrip float64 // in a sizing row: the most callbacks at once, and a bystander's median
}

// supervise runs a side, and fails unless it did exactly the work it was given.
func (t *trial) supervise(run func(*trial), patience time.Duration) error {
	finished := make(chan struct{})
	go func() {
		run(t)
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(patience):
		t.abandoned.Store(true)
		return fmt.Errorf("hung for %v, having done %d of %d operations", patience, t.done.total(), t.expected.Load())
	}
	if done, expected := t.done.total(), t.expected.Load(); done != expected || expected == 0 {
		return fmt.Errorf("did %d of %d operations", done, expected)
	}
	return nil
}

func (t *trial) expect(ops int) { t.expected.Add(int64(ops)) }

// awaitStragglers returns once every expected operation is done. It polls, so it
// is for when nearly all of them are.
func (t *trial) awaitStragglers() {
	for t.done.total() < t.expected.Load() && !t.abandoned.Load() {
		runtime.Gosched()
	}
}

// job returns a job that runs body.
func (t *trial) job(body func()) job { return job{run: body, fresh: t.freshClosures} }

// tinyJob returns a job that only counts itself.
func (t *trial) tinyJob() job {
	done := t.done
	return t.job(func() { done.add(1) })
}

// measure records the time, processor time and allocations of each operation that load expects.
func (t *trial) measure(load func()) {
	if !t.profiling {
		runtime.GC() // no side pays for another's garbage
	}
	expected, mallocs := t.expected.Load(), memStats().Mallocs
	startCPU, start := cpuTime(), time.Now()
	load()
	elapsed, cpu := time.Since(start), cpuTime()-startCPU
	ops := float64(t.expected.Load() - expected)
	t.cpu = float64(cpu) / ops
	t.figure, t.allocs, t.timed = float64(elapsed)/ops, float64(memStats().Mallocs-mallocs)/ops, true
}

// warmAndMeasure runs a load of n operations, first at a small size.
func (t *trial) warmAndMeasure(load func(n int)) {
	expectAndRun := func(n int) {
		t.expect(n)
		load(n)
	}
	expectAndRun(t.size / warmUpDivisor)
	t.measure(func() { expectAndRun(t.size) })
}

// repeat measures goroutines that each take steps of opsPerStep operations until
// the span is over. A slow side then costs the run no more time than a fast one.
func (t *trial) repeat(callers, opsPerStep int, newStep func(caller int) (step func())) {
	steps := make([]func(), callers)
	for i := range steps {
		steps[i] = newStep(i)
	}
	runFor := func(span time.Duration) {
		start := time.Now()
		inParallel(callers, func(i int) { t.stepUntil(start, span, opsPerStep, steps[i]) })
	}
	runFor(t.span / warmUpDivisor)
	t.measure(func() { runFor(t.span) })
}

// warmUpDivisor says how much smaller than a sample its untimed warm-up is.
const warmUpDivisor = 10

// stepUntil takes at least one step. It looks at the clock, which can cost more
// than a step, only about once in every glance.
func (t *trial) stepUntil(start time.Time, span time.Duration, opsPerStep int, step func()) {
	const glance = 50 * time.Microsecond
	for stride, before := 1, time.Since(start); ; {
		t.expect(stride * opsPerStep)
		for range stride {
			step()
		}
		now := time.Since(start)
		if now >= span {
			return
		}
		if now-before < glance {
			stride = min(2*stride, 256)
		}
		before = now
	}
}

// inParallel runs fn(0) to fn(n-1), each on a goroutine, and waits for them.
func inParallel(n int, fn func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { fn(i) })
	}
	all.Wait()
}

// share returns the bounds of the i-th of k nearly equal parts of n.
func share(n, i, k int) (from, to int) {
	bound := func(i int) int { return i*(n/k) + min(i, n%k) }
	return bound(i), bound(i + 1)
}

func memStats() (m runtime.MemStats) {
	runtime.ReadMemStats(&m)
	return m
}

// check stops the program on an error that no load should cause.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
