package main

import (
	"encoding/xml"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/panjf2000/ants/v2"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	serveAsBusyChild()
	serveAsMeasuringChild()
	goleak.VerifyTestMain(releasingAnts{m})
}

// releasingAnts ends the goroutines that importing ants starts, after the tests.
type releasingAnts struct{ *testing.M }

func (m releasingAnts) Run() int {
	defer ants.Release()
	return m.M.Run()
}

var quiet = log.New(io.Discard, "", 0)

// runTiny runs the command at a size that shows nothing about speed.
func runTiny(t *testing.T, args ...string) string {
	t.Helper()
	opts, err := parseFlags(append([]string{"-scale", "0.002", "-rounds", "1", "-processes", "1"}, args...), t.Output())
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(opts, &out, quiet); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// tempFile avoids t.TempDir, whose cleanup fails under Wine.
func tempFile(t *testing.T, text string) string {
	t.Helper()
	file := must(os.CreateTemp("", "bench"))
	t.Cleanup(func() { check(os.Remove(file.Name())) })
	must(file.WriteString(text))
	check(file.Close())
	return file.Name()
}

func TestEverySideOfEveryRowDoesItsWork(t *testing.T) {
	svg := tempFile(t, "")
	out := runTiny(t, "-conditions", "base", "-svg", svg)

	var drawing struct {
		Labels []string `xml:"text"`
	}
	if err := xml.Unmarshal(must(os.ReadFile(svg)), &drawing); err != nil {
		t.Fatalf("the chart is not XML: %v", err)
	}
	for _, h := range headlines {
		if !slices.Contains(drawing.Labels, h.label) {
			t.Errorf("%q is not in the chart", h.label)
		}
	}
	for _, r := range allRows() {
		if got := strings.Count(out, "| "+r.name+" |"); got != 1 {
			t.Errorf("%q is in the report %d times, want once", r.name, got)
		}
	}
}

func needSubprocesses(t *testing.T) {
	t.Helper()
	probe := exec.CommandContext(t.Context(), must(os.Executable()), "-test.list=^$")
	if err := probe.Run(); probe.ProcessState == nil {
		t.Skipf("cannot start a subprocess here: %v", err)
	}
}

func TestEachProcessGivesOneSampleOfEachSide(t *testing.T) {
	needSubprocesses(t)
	args := []string{"-scale", "0.002", "-rounds", "2", "-processes", "3", "-conditions", "base", "-run", "^Serial Submit, 1 producer$"}
	got := must(measureInProcesses(must(parseFlags(args, t.Output())), quiet))[0].results[0]
	if len(got.ours.figures) != 3 || len(got.peer.figures) != 3 || got.peer.side.name != "locked channel" || got.verdict() == unjudged {
		t.Errorf("three processes gave %+v against %+v", got.ours, got.peer)
	}
}

func TestEveryConditionHasAColumn(t *testing.T) {
	needSubprocesses(t)
	out := runTiny(t, "-run", "^Serial Submit, 1 producer$")
	for _, c := range allConditions[1:] {
		if !strings.Contains(out, "| "+c.heading+" |") {
			t.Errorf("no column %q in:\n%s", c.heading, out)
		}
	}
	if strings.Contains(out, "| "+absent+" |") {
		t.Errorf("a condition was skipped:\n%s", out)
	}
}

func TestOnlyFreshJobsAllocate(t *testing.T) {
	kept := make([]func(), 1)
	for fresh, want := range map[bool]float64{false: 0, true: 1} {
		submit := bindGo(func(fn func()) { kept[0] = fn })(job{run: nothing, fresh: fresh})
		if got := testing.AllocsPerRun(100, func() { submit(0) }); got != want {
			t.Errorf("fresh = %v: %v allocations for a submission, want %v", fresh, got, want)
		}
	}
}

// inline returns a contender that runs its third submission the given number of
// times, and the others once.
func inline(name string, times int) contender {
	return contender{name, func(int) executor {
		var submissions atomic.Int64
		return executor{close: nothing, drain: nothing, bind: bindGo(func(fn func()) {
			runs := 1
			if submissions.Add(1) == 3 {
				runs = times
			}
			for range runs {
				fn()
			}
		})}
	}}
}

func TestASideThatDoesTheWrongWorkFailsTheRun(t *testing.T) {
	sound := inline("sound", 1)
	for _, test := range []struct {
		name     string
		sides    []side
		patience time.Duration
		want     string
	}{
		{"a peer repeats one", flood(1).on(sound, inline("faulty", 2)), time.Minute, "faulty: did 111 of 110"},
		{"our side loses one", flood(1).on(inline("faulty", 0), sound), 50 * time.Millisecond, "faulty: hung"},
		{"a call returns unrun", calls(1, 1).on(sound, inline("faulty", 0)), time.Minute, "faulty: did"},
		{"a side does nothing", []side{{name: "idle", run: func(*trial) {}}, {}}, time.Minute, "idle: did 0 of 0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := harness{rounds: 1, scale: 1, patience: test.patience, progress: quiet}
			_, err := h.compare(row{sides: test.sides, size: 100}, allConditions[0])
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("error = %v, want one with %q", err, test.want)
			}
		})
	}
}

func TestSidesTakeTurnsAndSlowPeersDropOut(t *testing.T) {
	var order string
	scripted := func(name string, figures ...float64) side {
		return side{name: name, run: func(t *trial) {
			order += name
			t.expect(1)
			t.done.add(1)
			t.figure, figures = figures[0], figures[1:]
		}}
	}
	h := harness{rounds: 3, scale: 1, patience: time.Minute, progress: quiet}
	got := must(h.compare(row{name: "Load", target: target{ratio: 3}, sides: []side{
		scripted("o", 10, 20, 10),
		scripted("a", 30, 30, 40, 40, 40),
		scripted("b", 100, 35, 25, 25, 90), // unlucky at first, but the best
		scripted("c", 500),
	}}, allConditions[0]))

	if want := "abc" + "ab" + "oab" + "abo" + "boa"; order != want {
		t.Errorf("the sides ran in the order %s, want %s", order, want)
	}
	table := baseTable(column{rounds: 3, results: []result{got}})
	if want := "| Load | 10.0 ns | b, 25.0 ns | 2.50x (1.25x) | 3x | **missed** |"; !strings.Contains(table, want) {
		t.Errorf("no line %q in:\n%s", want, table)
	}
}

func TestEveryPartOfATargetCounts(t *testing.T) {
	r := result{
		ours: series{figures: []float64{10}, allocs: []float64{1}},
		peer: series{figures: []float64{20}},
	}
	for goal, want := range map[target]verdict{
		{}:                         unjudged,
		{ratio: 2}:                 met,
		{ratio: 2.1}:               missed,
		{atMost: 10}:               met,
		{atMost: 9}:                missed,
		{ratio: 2, noAllocs: true}: missed,
	} {
		if r.target = goal; r.verdict() != want {
			t.Errorf("%+v is %q, want %q", goal, r.verdict(), want)
		}
	}
}

func TestDocGetsTheHeadlineRowsAndKeepsWhatIsOutsideTheMarks(t *testing.T) {
	head, tail := "Before\n"+beginMark+"\n", endMark+"\nAfter\n"
	doc := tempFile(t, head+"stale\n"+tail)
	runTiny(t, "-run", "^Throttle, alone|^Queue, empty bodies$", "-conditions", "base", "-doc", doc)
	got := string(must(os.ReadFile(doc)))
	if !strings.HasPrefix(got, head) || !strings.HasSuffix(got, tail) || !strings.Contains(got, "| Queue of values |") ||
		strings.Contains(got, "stale") || strings.Contains(got, "Throttle") {
		t.Errorf("the file is:\n%s", got)
	}
}

func TestProfileLeavesOutThePeers(t *testing.T) {
	profile := tempFile(t, "")
	out := runTiny(t, "-run", "^Throttle, alone", "-conditions", "base", "-cpuprofile", profile)
	if want := "| " + absent + " | " + absent + " |"; !strings.Contains(out, want) {
		t.Errorf("a peer ran:\n%s", out)
	}
	if must(os.Stat(profile)).Size() == 0 {
		t.Error("the profile is empty")
	}
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	unmarked := tempFile(t, endMark+"\n"+beginMark+"\n")
	for want, args := range map[string][]string{
		"no row matches":        {"-run", "no such row"},
		`called "windy"`:        {"-conditions", "base,windy"},
		"-rounds is 0":          {"-rounds", "0"},
		"-processes is 0":       {"-processes", "0"},
		"-scale is NaN":         {"-scale", "NaN"},
		"needs the base":        {"-svg", "x.svg", "-conditions", "busy"},
		"runs no peers":         {"-svg", "x.svg", "-cpuprofile", "x.prof"},
		`argument "stray"`:      {"stray"},
		filepath.Base(unmarked): {"-doc", unmarked},
	} {
		var stderr strings.Builder
		if _, err := parseFlags(args, &stderr); err == nil || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q: error %v and output %q, want %q", args, err, stderr.String(), want)
		}
	}
}
