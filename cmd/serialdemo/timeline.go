package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"
	"unicode"
)

const timelineColumns = 60

// timeline charts what ran when, one row a thread. A callback is drawn with the
// initial of its priority, as a capital in the column where it starts.
func timeline(spans []span) string {
	total := time.Nanosecond // a coarse clock may not have moved at all
	for _, s := range spans {
		total = max(total, s.end)
	}
	column := func(at time.Duration) int { return int(at * timelineColumns / total) }

	threads := threadsOf(spans)
	rows := make(map[uint64][]byte)
	for _, thread := range threads {
		rows[thread] = bytes.Repeat([]byte{'.'}, timelineColumns)
	}
	for _, s := range spans {
		row, initial := rows[s.thread], s.level.String()[0]
		first := min(column(s.start), timelineColumns-1)
		row[first] = byte(unicode.ToUpper(rune(initial)))
		for i := first + 1; i < column(s.end); i++ {
			row[i] = initial
		}
	}

	var chart strings.Builder
	fmt.Fprintf(&chart, "\n0%*v\n", timelineColumns+1, total.Round(time.Microsecond))
	for _, thread := range threads {
		fmt.Fprintf(&chart, "|%s| thread %d\n", rows[thread], thread)
	}
	chart.WriteString("h high, n normal, l low, . idle; a capital starts a callback\n\n")
	return chart.String()
}
