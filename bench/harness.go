package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"time"
)

const (
	sampleSpan   = 15 * time.Millisecond // how long a sample lasts, if its load repeats until told to stop
	heatScale    = 0.2                   // the size of a heat, against a sample's
	maxFinalists = 3
	fewRounds    = 3 // sizes, and samples of seconds, vary much less than short times do
)

// heatMargins says, for each heat, how many times slower than the fastest a peer
// may be and still go on. The first is wide, so that one unlucky sample cannot
// put out the best peer.
var heatMargins = []float64{4, 2}

// A harness decides who runs when, and how often.
type harness struct {
	rounds    int
	scale     float64
	patience  time.Duration // after which a sample has hung
	profiling bool          // run only our side
	verbose   bool
	progress  *log.Logger
}

func (h harness) measureAll(rows []row, conditions []condition) ([]column, error) {
	var columns []column
	for _, c := range conditions {
		if len(columns) > 0 && columns[0].condition.id == base && c.procs == runtime.GOMAXPROCS(0) {
			same := columns[0]
			same.condition = c
			columns = append(columns, same)
			continue
		}
		col, err := h.measureColumn(rows, c)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		columns = append(columns, col)
	}
	return columns, nil
}

func (h harness) measureColumn(rows []row, c condition) (col column, err error) {
	if c.id == busyCore {
		stop, startErr := occupyCore()
		if startErr != nil {
			return col, startErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	if c.id != base {
		h.rounds = max(h.rounds/2, 1)
	}
	col = column{condition: c, rounds: h.rounds, results: make([]result, len(rows))}
	start := time.Now()
	for i, r := range rows {
		col.results[i].row = r
		if r.skip&c.id != 0 || r.procs != 0 && c.procs != 0 {
			continue
		}
		h.progress.Printf("%s %5.1fs  %s", c.name, time.Since(start).Seconds(), r.name)
		if col.results[i], err = h.compare(r, c); err != nil {
			return col, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return col, nil
}

// compare lets our side and the finalists among the peers take turns.
func (h harness) compare(r row, c condition) (result, error) {
	defer setProcs(cmp.Or(r.procs, c.procs))()
	peers, err := h.finalists(r, c)
	if err != nil {
		return result{}, err
	}
	if r.unit == byteCount || r.unit == callbackCount || r.sizing {
		h.rounds = min(h.rounds, fewRounds)
	}
	all := newSeries(slices.Concat(r.sides[:1], peers))
	for round := range h.rounds {
		for turn := range all {
			if err := h.sample(&all[(round+turn)%len(all)], r, c); err != nil {
				return result{}, err
			}
		}
	}
	slices.SortFunc(all[1:], func(a, b series) int { return cmp.Compare(a.median(), b.median()) })
	h.logSides(r, all, "")
	res := result{row: r, target: r.target.at(runtime.GOMAXPROCS(0)), ours: all[0]}
	if len(all) > 1 {
		res.peer = all[1]
	}
	return res, nil
}

// finalists runs the heats, and returns the peers that are worth full samples.
func (h harness) finalists(r row, c condition) ([]side, error) {
	peers := r.sides[1:]
	if h.profiling {
		return nil, nil
	}
	if r.unit == byteCount { // at a small size, fixed costs would decide
		return peers, nil
	}
	c.scale = min(c.scale, heatScale)
	best := func(s series) float64 { return slices.Min(s.figures) }
	field := newSeries(peers)
	for heat, margin := range heatMargins {
		if len(field) <= 1 {
			break
		}
		for i := range field {
			if err := h.sample(&field[i], r, c); err != nil {
				return nil, err
			}
		}
		slices.SortFunc(field, func(a, b series) int { return cmp.Compare(best(a), best(b)) })
		keep := 1
		for keep < len(field) && best(field[keep]) <= margin*best(field[0]) {
			keep++
		}
		if heat == len(heatMargins)-1 {
			keep = min(keep, maxFinalists)
		}
		h.logSides(r, field[keep:], ", out in the heats")
		field = field[:keep]
	}
	peers = nil
	for _, s := range field {
		peers = append(peers, s.side)
	}
	return peers, nil
}

// sample runs one side once, checks its work, and adds the figure to its series.
func (h harness) sample(s *series, r row, c condition) error {
	defer setProcs(s.side.procs)()
	scale := h.scale * c.scale
	t := &trial{
		size:          max(int(float64(r.size)*scale), 1),
		span:          time.Duration(float64(sampleSpan) * scale),
		freshClosures: c.id != reusing,
		profiling:     h.profiling,
		done:          new(tally),
	}
	if err := t.supervise(s.side.run, h.patience); err != nil {
		return fmt.Errorf("%s: %w", s.side.name, err)
	}
	s.figures = append(s.figures, t.figure)
	s.peaks, s.roundTrips = append(s.peaks, t.peak), append(s.roundTrips, t.roundTrip)
	if t.timed {
		s.allocs, s.cpu = append(s.allocs, t.allocs), append(s.cpu, t.cpu)
	}
	return nil
}

func (h harness) logSides(r row, all []series, note string) {
	if !h.verbose {
		return
	}
	for _, s := range all {
		h.progress.Printf("\t%-22s %10s  (%s to %s%s)", s.side.name, r.unit.format(s.median()),
			r.unit.format(slices.Min(s.figures)), r.unit.format(slices.Max(s.figures)), note)
	}
}

func newSeries(sides []side) []series {
	all := make([]series, len(sides))
	for i, s := range sides {
		all[i].side = s
	}
	return all
}

// setProcs sets GOMAXPROCS, unless n is 0.
func setProcs(n int) (restore func()) {
	previous := runtime.GOMAXPROCS(n)
	return func() { runtime.GOMAXPROCS(previous) }
}
