package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
)

// unknown is a reading that this system cannot give.
const unknown = -1

// gauge is something that must not grow.
type gauge struct {
	name  string
	read  func() int64
	slack int64 // how far it may rise as the runtime warms up
}

var gauges = [...]gauge{
	{"heap bytes", metric("/gc/heap/live:bytes"), 512 << 10},
	{"goroutines", func() int64 { return int64(runtime.NumGoroutine()) }, 2},
	// The runtime keeps its idle threads, so their number is that of the busiest moment so far.
	{"threads", metric("/sched/threads/total:threads"), 8 + int64(runtime.GOMAXPROCS(0))},
	{"descriptors", descriptors, 2},
}

func metric(name string) func() int64 {
	return func() int64 {
		reading := []metrics.Sample{{Name: name}}
		if metrics.Read(reading); reading[0].Value.Kind() != metrics.KindUint64 {
			return unknown
		}
		return int64(reading[0].Value.Uint64()) //nolint:gosec // far below the limit
	}
}

// descriptors works on Linux and macOS.
func descriptors() int64 {
	open, err := os.ReadDir("/dev/fd")
	if err != nil || runtime.GOOS == "windows" {
		return unknown
	}
	return int64(len(open))
}

// sample has a reading of each gauge.
type sample [len(gauges)]int64

func measure() (s sample) {
	runtime.GC()
	runtime.GC() // the first only ages what sync.Pools hold
	for i, g := range gauges {
		s[i] = g.read()
	}
	return s
}

// growth compares the last quarter of a run with the second; the first is for warming up. It takes
// the lowest reading of each, since a goroutine or thread may just be ending, and a leak only rises.
func growth(samples []sample) (err error) {
	quarter := len(samples) / 4
	for i, g := range gauges {
		var readings []int64
		for _, s := range samples {
			readings = append(readings, s[i])
		}
		early, late := slices.Min(readings[quarter:2*quarter]), slices.Min(readings[len(readings)-quarter:])
		if early != unknown && late > early+g.slack {
			err = errors.Join(err, fmt.Errorf("growth: %s rose from %d to %d", g.name, early, late))
		}
	}
	return err
}
