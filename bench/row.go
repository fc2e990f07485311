package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A row is one load, and the sides that run it.
type row struct {
	name   string
	sides  []side // ours, then the peers
	size   int    // how many functions, timers or elements a sample has, if the load asks
	unit   unit
	target target
	procs  int          // a GOMAXPROCS of its own
	skip   conditionSet // conditions that mean nothing for it
	sizing bool         // its samples are long, and report a peak and a round trip too
}

// A side is one way to run a row's load.
type side struct {
	name  string
	run   func(*trial)
	procs int // a GOMAXPROCS of its own
}

// ourName names the first side of a row, where that is the library.
const ourName = "threadpool"

func allRows() []row {
	return slices.Concat(realRows(), floodRows(), sizingRows(), valueRows(), awaitedRows(), callRows(), serialRows(), urgentRows(), timerRows(),
		waitRows(), taskRows(), stepRows(), shareRows(), blockedRows(), throttleRows(), memoryRows())
}

// headline returns its label in the summary and the chart, or "".
func (r row) headline() string {
	for _, h := range headlines {
		if h.row == r.name {
			return h.label
		}
	}
	return ""
}

func (r row) isHeadline() bool { return r.headline() != "" }

// A unit is what a row's figures measure. Less is always better.
type unit int

const (
	nanoseconds unit = iota
	byteCount
	coreShare
	callbackCount
)

func (u unit) format(v float64) string {
	switch {
	case u == callbackCount:
		return fmt.Sprintf("%.0f callbacks", v)
	case u == coreShare:
		return fmt.Sprintf("%.2f%% of a core", 100*v)
	case u == byteCount && v < 1<<10:
		return significant(v) + " B"
	case u == byteCount && v < 1<<20:
		return significant(v/(1<<10)) + " KiB"
	case u == byteCount:
		return significant(v/(1<<20)) + " MiB"
	case v < float64(time.Microsecond):
		return significant(v) + " ns"
	case v < float64(time.Millisecond):
		return significant(v/float64(time.Microsecond)) + " µs"
	}
	return significant(v/float64(time.Millisecond)) + " ms"
}

// significant formats v with about three digits, and no exponent.
func significant(v float64) string {
	switch {
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}

// A target is what a row should reach. The zero value asks for nothing.
type target struct {
	ratio        float64 // the least ratio
	oneProcRatio float64 // replaces ratio when GOMAXPROCS is 1
	atMost       float64 // the most that our own figure may be
	noAllocs     bool
}

// strayAllocs is how many allocations an operation still count as none: starting
// a sample's goroutines takes a few.
const strayAllocs = 0.005

func (t target) at(procs int) target {
	if procs == 1 && t.oneProcRatio > 0 {
		t.ratio = t.oneProcRatio
	}
	return t
}

func (t target) format(u unit) string {
	var parts []string
	if t.ratio > 0 {
		parts = append(parts, fmt.Sprintf("%gx", t.ratio))
	}
	if t.atMost > 0 {
		parts = append(parts, "≤ "+u.format(t.atMost))
	}
	if t.noAllocs {
		parts = append(parts, "no allocation")
	}
	return strings.Join(parts, ", ")
}
