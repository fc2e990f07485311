package main

import (
	"fmt"
	"slices"
	"time"
)

// A column holds every row's result in one condition.
type column struct {
	condition condition
	rounds    int
	processes int // 0 if this one has measured
	results   []result
}

// A series holds one side's samples, one for each round or for each process.
type series struct {
	side                 side
	figures, allocs, cpu []float64
	peaks, roundTrips    []float64
}

func (s series) median() float64 { return percentile(s.figures, 50) }

// A result compares our side of a row with its best peer.
type result struct {
	row        row
	target     target // the row's, for the GOMAXPROCS that it ran with
	ours, peer series
}

// measured is false for a row that was skipped.
func (r result) measured() bool { return len(r.ours.figures) > 0 }

// hasRatio is false if no peer ran, or our figure is too small to divide by.
func (r result) hasRatio() bool { return len(r.peer.figures) > 0 && slices.Min(r.ours.figures) > 0 }

func (r result) ratio() float64 { return r.peer.median() / r.ours.median() }

// worst is the lowest ratio of any pair of samples.
func (r result) worst() float64 {
	ratios := make([]float64, len(r.ours.figures))
	for i, ours := range r.ours.figures {
		ratios[i] = r.peer.figures[i] / ours
	}
	return slices.Min(ratios)
}

// method says what the column's medians are taken over.
func (c column) method() string {
	if c.processes == 0 {
		return "Medians of " + plural(c.rounds, "round")
	}
	return fmt.Sprintf("Medians over %d fresh processes, of %s each", c.processes, plural(c.rounds, "round"))
}

type verdict string

const (
	unjudged verdict = ""
	met      verdict = "met"
	missed   verdict = "missed"
)

func (r result) verdict() verdict {
	t := r.target
	switch {
	case t == target{}, t.ratio > 0 && !r.hasRatio():
		return unjudged
	case t.ratio > 0 && r.ratio() < t.ratio,
		t.atMost > 0 && r.ours.median() > t.atMost,
		r.row.sizing && percentile(r.ours.roundTrips, 50) > 2*percentile(r.peer.roundTrips, 50)+float64(50*time.Millisecond),
		t.noAllocs && percentile(r.ours.allocs, 50) >= strayAllocs:
		return missed
	}
	return met
}

// percentile interpolates between the two nearest values.
func percentile(values []float64, p float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank := p / 100 * float64(len(sorted)-1)
	below := int(rank)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (rank-float64(below))*(sorted[above]-sorted[below])
}
