package main

import (
	"slices"
	"strings"
)

// headlines are the rows that answer "how fast is it for my load", each with its label in the summary and the chart.
var headlines = []struct{ row, label string }{
	{"Steps: ForRange of 5µs in all", "Loops of 5 µs"},
	{"Steps: ForRange of 20µs in all", "Loops of 20 µs"},
	{"Steps: matrix times vector", "Matrix times vector, 256 by 256"},
	{"Groups of 3 closures of 100ns", "Group of 3, 100 ns each"},
	{"Groups of 10 closures of 2µs", "Group of 10, 2 µs each"},
	{"Median delay to start, from a producer that computes for 200 µs", "Median delay, busy producer"},
	{"Hashing a source tree, for each file", "Hashing a source tree"},
	{"Decoding small JSON records", "Decoding JSON records"},
	{"Records that arrive every 10µs, p99 delay", "p99 delay, 100,000 a second"},
	{"Records that arrive every 1ms, p50 delay", "Median delay, 1,000 a second"},
	{"Flood, 1 producer, max P", "Tiny closures, 1 producer"},
	{"Flood, 8 producers, max P", "Tiny closures, 8 producers"},
	{"Flood, mixed priorities, 1 producer, against pools with priorities", "Mixed priorities"},
	{"Flood, SubmitContext on a queue of 16, 8 producers, max P", "Waiting for room"},
	{"Batches of 100, 1 producer, max P", "Awaited batches of 100"},
	{"Batches of 8, 1 producer, max P", "Awaited batches of 8"},
	{"Batches of 8 that compute for 10 µs", "Awaited batches of 8, 10 µs each"},
	{"One function awaited, max P", "One function, awaited"},
	{"One future awaited, against pond's", "One future, awaited"},
	{"Batches of 100 that block at a barrier, max 500", "Callbacks that all block"},
	{"Call, 1 caller, max P", "Call under a limit"},
	{"Queue, empty bodies", "Queue of values"},
	{"KeyedQueue, 100,000 keys", "Order for 100,000 keys"},
	{"Map, bodies of 1 µs, window 256", "Ordered map, 1 µs each"},
	{"Groups of 100 closures of 100 ns", "Group of 100, 100 ns each"},
	{"Groups of 10,000 closures of 100 ns", "Group of 10,000, 100 ns each"},
	{"Three bounded stages that compute for 2 µs", "Three bounded stages, 2 µs each"},
	{"Fork-join to tiny leaves, max 500", "Recursive fork-join"},
	{"Serial Call, 1 caller", "Call to a pinned thread"},
	{"Timer storm: create, arm and fire, 1 producer", "Timers that fire"},
	{"Signal to callback and back, among 1,000 waits", "Signal to callback"},
	{"Echo over loopback TCP, 32 connections", "TCP echo"},
}

// summary returns the headline rows as Markdown, with no targets. The first column must be the base.
func summary(columns []column) string {
	headings := []string{"Load", "Ours", "Fastest peer", "Ratio (worst)", "CPU time"}
	for _, col := range columns[1:] {
		headings = append(headings, col.condition.heading)
	}
	var lines []string
	for _, h := range headlines {
		i := slices.IndexFunc(columns[0].results, func(r result) bool { return r.row.name == h.row && r.hasRatio() })
		if i < 0 {
			continue
		}
		r := columns[0].results[i]
		cells := []string{h.label, r.row.unit.format(r.ours.median()), r.peerCell(), r.ratioCell(), r.cpuCell()}
		for _, col := range columns[1:] {
			cell := absent
			if col.results[i].hasRatio() {
				cell = formatRatio(col.results[i].ratio())
			}
			cells = append(cells, cell)
		}
		lines = append(lines, tableLine(cells...))
	}
	return hardware() + " " + columns[0].method() + ".\n\n" + tableLine(headings...) +
		"|---|--:|---|" + strings.Repeat("--:|", len(headings)-3) + "\n" + strings.Join(lines, "")
}
