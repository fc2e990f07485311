package conformance_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
)

func TestKernel32(t *testing.T) {
	all := slices.DeleteFunc(slices.Concat(scenarios(), kernel32OnlyScenarios),
		func(sc scenario) bool { return sc.basis == undefined })
	checkNames(t, all)
	checkEntries(t, wine, all)

	who := realWindows
	if ntdll.NewProc("wine_get_version").Find() == nil {
		who = wine
	}
	for _, sc := range all {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			got := playInSubprocess(t, sc)
			if who == realWindows && sc.basis == open && got != sc.want {
				t.Skipf("Microsoft leaves this open, and Windows differs\n got: %s\nwant: %s", got, sc.want)
			}
			judge(t, who, sc, got)
		})
	}
}

// playInSubprocess gives a scenario a process of its own, where it may crash,
// deadlock, count threads and leave everything open.
func playInSubprocess(t *testing.T, sc scenario) string {
	t.Helper()
	const prefix = "note: "
	output, err := testkit.Subprocess(t, func() {
		notes := &transcript{echo: func(note string) { fmt.Println(prefix + note) }}
		play(sc, kernel32{notes}, notes)
	})
	t.Logf("output:\n%s", output)

	var notes transcript
	for line := range strings.Lines(output) {
		if note, ok := strings.CutPrefix(line, prefix); ok {
			notes.note(strings.TrimSpace(note))
		} else if strings.HasPrefix(line, "panic: ") {
			t.Fatal("the scenario or the driver panicked")
		}
	}
	if err != nil {
		notes.note(crash)
	}
	return notes.end()
}
