//go:build explore

package explore

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var (
	replay = flag.String("explore.schedule", "", "run only this schedule, as a failure printed it")
	more   = flag.Int("explore.more", 0, "this many more pre-emptions, and for each ten times the random runs")
	seed   = flag.Uint64("explore.seed", 1, "the seed of the random runs")
)

// A schedule is where a run departs from the default, which is that a goroutine runs until it blocks.
type schedule []deviation

type deviation struct{ step, choice int }

func (s schedule) String() string {
	words := []string{"0:0"}
	for _, d := range s {
		words = append(words, fmt.Sprintf("%d:%d", d.step, d.choice))
	}
	return strings.Join(words, ",")
}

func parse(t *testing.T, text string) (s schedule) {
	for word := range strings.SplitSeq(text, ",") {
		var d deviation
		if _, err := fmt.Sscanf(word, "%d:%d", &d.step, &d.choice); err != nil {
			t.Fatalf("-explore.schedule: %q: %v", word, err)
		}
		if d.choice != 0 {
			s = append(s, d)
		}
	}
	return s
}

// search calls find with a function that runs the scenario once, and stops the test if that fails.
func search(t *testing.T, scenario func(*Run), find func(try func(strategy) *Run)) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that goroutine ids are in order of creation
	runs := 0
	try := func(s strategy) *Run {
		runs++
		r := execute(t, s, scenario)
		if r.failure != "" {
			t.Fatalf("run %d: %s\nreplay with: -run '^%s$' -explore.schedule %v", runs, r.failure, t.Name(), r.taken)
		}
		return r
	}
	if *replay != "" {
		try(&scripted{script: parse(t, *replay)})
		return
	}
	find(try)
	t.Logf("%d interleavings", runs)
}

// Exhaustive runs the scenario under every schedule that has at most so many pre-emptions. Which
// goroutine follows one that has blocked is a free choice.
func Exhaustive(t *testing.T, preemptions int, scenario func(*Run)) {
	t.Helper()
	search(t, scenario, func(try func(strategy) *Run) {
		var extend func(prefix schedule, budget int)
		extend = func(prefix schedule, budget int) {
			s := &scripted{script: prefix, mayPreempt: budget > 0}
			try(s)
			for _, b := range s.branches {
				extend(append(slices.Clip(prefix), b.deviation), budget-b.cost)
			}
		}
		extend(nil, preemptions+*more)
	})
}

// scripted follows a schedule, and then notes where it could have been continued.
type scripted struct {
	script     schedule
	mayPreempt bool
	branches   []branch
}

type branch struct {
	deviation
	cost int
}

func (s *scripted) interrupt(step int) bool {
	if len(s.script) > 0 {
		return s.script[0].step <= step
	}
	return s.mayPreempt
}

func (s *scripted) choose(step int, candidates []*waiter, why reason) (choice int) {
	if len(s.script) > 0 {
		if next := s.script[0]; next.step <= step {
			s.script, choice = s.script[1:], next.choice%len(candidates)
		}
		return choice
	}
	cost := 1
	if why == blocked {
		cost = 0
	}
	for choice := 1; choice < len(candidates) && (cost == 0 || s.mayPreempt); choice++ {
		s.branches = append(s.branches, branch{deviation{step, choice}, cost})
	}
	return 0
}

// Random runs the scenario so many times, each under a seeded random schedule. The scenario's own
// choices must not vary from run to run.
func Random(t *testing.T, runs int, scenario func(*Run)) {
	t.Helper()
	for range *more {
		runs *= 10
	}
	search(t, scenario, func(try func(strategy) *Run) {
		rng, length := rand.New(rand.NewPCG(*seed, 0)), 100
		for range runs {
			s := &prioritised{rng: rng, priorities: map[int64]float64{}, gap: max(length>>rng.IntN(6), 4)}
			s.next = rng.IntN(s.gap)
			length = try(s).steps
		}
	})
}

// prioritised runs the goroutine of the highest random priority, and at a few random steps demotes it
// below all others. Unlike tossing a coin at each step, that stalls goroutines for long, as faults need.
// The idea is that of probabilistic concurrency testing (Burckhardt and others, 2010).
type prioritised struct {
	rng        *rand.Rand
	priorities map[int64]float64
	next, gap  int // the step of the next demotion, and the most steps between two
}

func (s *prioritised) interrupt(step int) bool { return step >= s.next }

func (s *prioritised) choose(step int, candidates []*waiter, why reason) (best int) {
	switch why {
	case interrupted:
		s.priorities[candidates[0].id] = -float64(step)
	case spun:
		s.priorities[candidates[len(candidates)-1].id] = -float64(step)
	case blocked:
	}
	if step >= s.next {
		s.next = step + 1 + s.rng.IntN(s.gap)
	}
	for i, w := range candidates {
		if _, known := s.priorities[w.id]; !known {
			s.priorities[w.id] = s.rng.Float64()
		}
		if s.priorities[w.id] > s.priorities[candidates[best].id] {
			best = i
		}
	}
	return best
}
