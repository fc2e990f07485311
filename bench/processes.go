package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
)

// One process can be fast or slow throughout, by where its threads and its memory happen to lie. So the rows are measured in
// several fresh ones, and each gives one figure for each side: its median.

// measuringChildEnv has the arguments of a process that measures for another.
const measuringChildEnv = "THREADPOOL_BENCH_MEASURE"

// medians is a series in one process. A figure that the series lacks is left out.
type medians struct {
	Side                                    string
	Figures, Allocs, CPU, Peaks, RoundTrips []float64
}

// outcome is a result in one process.
type outcome struct{ Ours, Peer medians }

func (s series) medians() medians {
	of := func(values []float64) []float64 {
		if len(values) == 0 {
			return nil
		}
		return []float64{percentile(values, 50)}
	}
	return medians{s.side.name, of(s.figures), of(s.allocs), of(s.cpu), of(s.peaks), of(s.roundTrips)}
}

func (s *series) add(m medians) {
	s.side.name = m.Side
	s.figures, s.allocs, s.cpu = append(s.figures, m.Figures...), append(s.allocs, m.Allocs...), append(s.cpu, m.CPU...)
	s.peaks, s.roundTrips = append(s.peaks, m.Peaks...), append(s.roundTrips, m.RoundTrips...)
}

// measureInProcesses returns columns whose series have a sample for each process. The peer that is named is the one that was
// fastest in the last.
func measureInProcesses(opts options, progress *log.Logger) ([]column, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	columns := make([]column, len(opts.conditions))
	for i, c := range opts.conditions {
		columns[i] = column{condition: c, rounds: opts.rounds, processes: opts.processes}
		for _, r := range opts.rows {
			procs := cmp.Or(r.procs, c.procs, runtime.GOMAXPROCS(0))
			columns[i].results = append(columns[i].results, result{row: r, target: r.target.at(procs)})
		}
	}
	for range opts.processes {
		child := exec.Command(self)
		child.Env, child.Stderr = append(os.Environ(), measuringChildEnv+"="+string(must(json.Marshal(opts.args)))), progress.Writer()
		out, err := child.Output()
		var outcomes [][]outcome
		if err == nil {
			err = json.Unmarshal(out, &outcomes)
		}
		if err != nil {
			return nil, fmt.Errorf("a measuring process: %w", err)
		}
		for i, col := range outcomes {
			for j, o := range col {
				columns[i].results[j].ours.add(o.Ours)
				columns[i].results[j].peer.add(o.Peer)
			}
		}
	}
	return columns, nil
}

// serveAsMeasuringChild returns only if this process was not started by measureInProcesses.
func serveAsMeasuringChild() {
	encoded := os.Getenv(measuringChildEnv)
	if encoded == "" {
		return
	}
	var args []string
	check(json.Unmarshal([]byte(encoded), &args))
	opts, progress := must(parseFlags(args, io.Discard)), log.New(os.Stderr, "", 0)
	columns, err := opts.harness(progress).measureAll(opts.rows, opts.conditions)
	if err != nil {
		progress.Fatal("bench: ", err)
	}
	outcomes := make([][]outcome, len(columns))
	for i, col := range columns {
		for _, r := range col.results {
			outcomes[i] = append(outcomes[i], outcome{r.ours.medians(), r.peer.medians()})
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(outcomes))
	os.Exit(0)
}
