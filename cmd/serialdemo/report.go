package main

import (
	"fmt"
	"slices"

	"github.com/threadpool/threadpool/priority"
)

// conclusion is the closing line. It describes what was seen to happen, which
// is not always priority order.
func conclusion(spans []span, live bool) string {
	threads := len(threadsOf(spans))
	where := "one pinned thread"
	if threads > 1 {
		where = fmt.Sprintf("%d pinned threads", threads)
	}
	ran := fmt.Sprintf("All %d callbacks ran on %s", len(spans), where)

	early := countEarly(spans)
	if early == 0 {
		return ran + ", highest priority first, though they were queued alternately.\n"
	}
	why := "."
	switch {
	case live:
		why = ": a free worker does not wait for what is yet to be queued."
	case threads > 1:
		why = ": workers take callbacks in priority order, but then race to print."
	}
	return fmt.Sprintf("%s, %d of them ahead of a higher priority%s\n", ran, early, why)
}

// interruption is the closing line after Ctrl-C.
func interruption(ran, canceled int) string {
	return fmt.Sprintf("Interrupted: %d ran, %d cancelled.\n", ran, canceled)
}

// countEarly counts the callbacks that started before one of a higher priority.
func countEarly(spans []span) (early int) {
	highestLater := priority.Low
	for _, s := range slices.Backward(spans) {
		if s.level < highestLater {
			early++
		}
		highestLater = max(highestLater, s.level)
	}
	return early
}

// threadsOf lists the threads in the order of their first callbacks.
func threadsOf(spans []span) (threads []uint64) {
	seen := make(map[uint64]bool)
	for _, s := range spans {
		if !seen[s.thread] {
			seen[s.thread] = true
			threads = append(threads, s.thread)
		}
	}
	return threads
}
