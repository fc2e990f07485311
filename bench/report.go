package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const absent = "–"

// report returns the hardware line and the tables, as Markdown.
func report(columns []column) string {
	parts := []string{hardware() + "\n"}
	if columns[0].condition.id == base {
		parts = append(parts, baseTable(columns[0])+sizingTable(columns[0]))
		columns = columns[1:]
	}
	if len(columns) > 0 {
		parts = append(parts, conditionTable(columns))
	}
	return strings.Join(parts, "\n")
}

func hardware() string {
	model := "Unknown processor"
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); match != nil {
			model = string(match[1])
		}
	}
	return fmt.Sprintf("%s, %s, %s/%s, %s, GOMAXPROCS (P) = %d.", model, plural(runtime.NumCPU(), "core"),
		runtime.GOOS, runtime.GOARCH, runtime.Version(), runtime.GOMAXPROCS(0))
}

func baseTable(col column) string {
	text := fmt.Sprintf("%s; times and allocations are for one operation. The ratio is the best peer's "+
		"figure over ours, with the worst in brackets. %s\n\n", col.method(), score(col)) +
		tableLine("Row", "Ours", "Best peer", "Ratio", "Target", "Result", "Our allocations", "CPU time") +
		"|---|--:|---|--:|---|---|--:|--:|\n"
	lines := make([]string, len(col.results))
	for i, r := range col.results {
		if r.row.sizing {
			continue
		}
		allocs := absent
		if len(r.ours.allocs) > 0 {
			allocs = significant(percentile(r.ours.allocs, 50))
		}
		lines[i] = tableLine(r.row.name, r.row.unit.format(r.ours.median()), r.peerCell(), r.ratioCell(),
			r.target.format(r.row.unit), r.boldIfMissed(string(r.verdict())), allocs, r.cpuCell())
	}
	return text + strings.Join(lines, "")
}

func (r result) peerCell() string {
	if len(r.peer.figures) == 0 {
		return absent
	}
	return r.peer.side.name + ", " + r.row.unit.format(r.peer.median())
}

func (r result) ratioCell() string {
	if !r.hasRatio() {
		return absent
	}
	return fmt.Sprintf("%s (%s)", formatRatio(r.ratio()), formatRatio(r.worst()))
}

// cpuCell has the process's processor time for each operation: with our side, and with the peer.
func (r result) cpuCell() string {
	if len(r.ours.cpu) == 0 || len(r.peer.cpu) == 0 {
		return absent
	}
	return nanoseconds.format(percentile(r.ours.cpu, 50)) + "; " + nanoseconds.format(percentile(r.peer.cpu, 50))
}

func sizingTable(col column) (text string) {
	for _, r := range col.results {
		if !r.row.sizing || !r.hasRatio() {
			continue
		}
		both := func(format func(float64) string, ours, peer []float64) string {
			return format(percentile(ours, 50)) + "; " + format(percentile(peer, 50))
		}
		text += tableLine(r.row.name, r.peer.side.name, formatRatio(r.ratio()),
			both(func(n float64) string { return fmt.Sprintf("%.0f", n) }, r.ours.peaks, r.peer.peaks),
			both(nanoseconds.format, r.ours.roundTrips, r.peer.roundTrips), r.target.format(r.row.unit), r.boldIfMissed(string(r.verdict())))
	}
	if text == "" {
		return ""
	}
	return "\nDefault settings against a channel pool sized for the load. A pair is ours and then the peer's. The " +
		"bystander's round trip must be within twice the peer's, plus 50 ms.\n\n" +
		tableLine("Row", "Peer", "Throughput", "Most at once", "Bystander", "Target", "Result") + "|---|---|--:|--:|--:|---|---|\n" + text
}

func score(col column) string {
	count := map[verdict]int{}
	for _, r := range col.results {
		count[r.verdict()]++
	}
	return fmt.Sprintf("Targets met: %d of %d.", count[met], count[met]+count[missed])
}

func conditionTable(columns []column) string {
	headings := []string{"Row"}
	for _, col := range columns {
		headings = append(headings, col.condition.heading)
	}
	var lines []string
	for i, first := range columns[0].results {
		cells := []string{first.row.name}
		for _, col := range columns {
			cells = append(cells, conditionCell(col.results[i]))
		}
		if first.row.skip != ^base && slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != absent }) {
			lines = append(lines, tableLine(cells...))
		}
	}
	return "Ratios in other conditions, or our own figure where the target bounds that. " +
		"Bold misses the target, and a dash does not apply.\n\n" +
		tableLine(headings...) + "|---|" + strings.Repeat("--:|", len(columns)) + "\n" + strings.Join(lines, "")
}

func conditionCell(r result) string {
	switch {
	case !r.measured():
		return absent
	case r.target.atMost > 0 || !r.hasRatio():
		return r.boldIfMissed(r.row.unit.format(r.ours.median()))
	}
	return r.boldIfMissed(formatRatio(r.ratio()))
}

func (r result) boldIfMissed(text string) string {
	if r.verdict() == missed {
		return "**" + text + "**"
	}
	return text
}

func formatRatio(ratio float64) string { return significant(ratio) + "x" }

func tableLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
