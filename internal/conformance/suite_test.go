package conformance_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A basis says how much is known of what Windows does in a scenario.
type basis int

const (
	// documented: Microsoft says so, or Wine's own tests, which are run on
	// Windows, assert it.
	documented basis = iota
	// open: Microsoft does not say. The transcript is Wine's, or the sensible
	// one where Wine is at fault. Windows is reported on and not judged.
	open
	// undefined: in C this corrupts memory, so only the library runs it.
	undefined
)

type scenario struct {
	basis basis
	name  string
	want  string // the transcript
	run   func(*stage)
}

// scenarios are those that both drivers can run.
func scenarios() []scenario {
	return slices.Concat(
		objectScenarios(), poolScenarios, environmentScenarios, workScenarios, instanceScenarios,
		groupScenarios, timerScenarios, waitScenarios, ioScenarios, legacyScenarios(), defaultPoolScenarios,
	)
}

func named(name string) func(scenario) bool {
	return func(sc scenario) bool { return sc.name == name }
}

// judge compares a transcript with the scenario's, or with the table's if it has
// an entry for this implementation.
func judge(t *testing.T, who implementation, sc scenario, got string) {
	t.Helper()
	for _, d := range differences {
		if d.who == who && d.scenario == sc.name {
			if got != d.gives {
				t.Errorf("the table of differences is no longer true\n   got: %s\n table: %s\nreason: %s", got, d.gives, d.reason)
			}
			return
		}
	}
	if got != sc.want {
		t.Errorf("%s differs from Win32\n got: %s\nwant: %s", who, got, sc.want)
	}
}

// checkEntries fails the test if an entry for who can never be put to the proof.
func checkEntries(t *testing.T, who implementation, run []scenario) {
	t.Helper()
	seen := map[string]bool{}
	for _, d := range differences {
		if d.who != who {
			continue
		}
		switch i := slices.IndexFunc(run, named(d.scenario)); {
		case i < 0:
			t.Errorf("%s has an entry for %q, which it does not run", who, d.scenario)
		case d.gives == run[i].want:
			t.Errorf("the entry for %q is no difference", d.scenario)
		case d.reason == "":
			t.Errorf("the entry for %q has no reason", d.scenario)
		case seen[d.scenario]:
			t.Errorf("%s has two entries for %q", who, d.scenario)
		}
		seen[d.scenario] = true
	}
}

// checkNames fails the test unless a pattern anchored at its end picks out each
// scenario, which is how a subprocess is told what to run.
func checkNames(t *testing.T, run []scenario) {
	t.Helper()
	for i, a := range run {
		if strings.ContainsAny(a.name, `/\.+*?()|[]{}^$`) {
			t.Errorf("the name %q has a special character", a.name)
		}
		for j, b := range run {
			if i != j && strings.HasSuffix(a.name, b.name) {
				t.Errorf("the name %q ends in the name %q", a.name, b.name)
			}
		}
	}
}

func TestLibrary(t *testing.T) {
	all := scenarios()
	checkNames(t, all)
	checkEntries(t, library, all)
	for _, sc := range all {
		t.Run(sc.name, func(t *testing.T) {
			run := func(t *testing.T) {
				notes := new(transcript)
				judge(t, library, sc, play(sc, newLibraryDriver(t, notes), notes))
			}
			if slices.ContainsFunc(defaultPoolScenarios, named(sc.name)) {
				run(t) // the default pool belongs to the process, not to a bubble
			} else {
				synctest.Test(t, run)
			}
		})
	}
}
