package priority_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var names = map[priority.Level]string{priority.Low: "low", priority.Normal: "normal", priority.High: "high"}

func TestLevelsAreOrderedAroundTheZeroValue(t *testing.T) {
	var zero priority.Level
	got := []priority.Level{priority.Low, priority.Normal, priority.High}
	if want := []priority.Level{zero - 1, zero, zero + 1}; !slices.Equal(got, want) {
		t.Errorf("levels = %d, want %d", got, want)
	}
}

func TestLevelsAreWrittenByName(t *testing.T) {
	for level, name := range names {
		text, err := level.MarshalText()
		testkit.OK(t, err)
		if level.String() != name || string(text) != name {
			t.Errorf("level %d is written %q and %q, want %q", level, level.String(), text, name)
		}
	}
}

func TestNamesAreReadInAnyCaseAndSpacing(t *testing.T) {
	for want, name := range names {
		for _, text := range []string{name, strings.ToUpper(name[:1]) + name[1:], " \t" + strings.ToUpper(name) + "\r\n"} {
			parsed, err := priority.Parse(text)
			testkit.OK(t, err)
			unmarshalled := priority.Level(9)
			testkit.OK(t, unmarshalled.UnmarshalText([]byte(text)))
			if parsed != want || unmarshalled != want {
				t.Errorf("%q is read as %v and %v, want %v", text, parsed, unmarshalled, want)
			}
		}
	}
}

func TestUnknownNamesAreInvalid(t *testing.T) {
	for _, text := range []string{"", " ", "urgent", "hi gh", "highest", "1"} {
		_, err := priority.Parse(text)
		testkit.Is(t, err, pool.ErrInvalid)
		if !strings.Contains(fmt.Sprint(err), strconv.Quote(text)) {
			t.Errorf("error %q does not quote %q", err, text)
		}

		level := priority.High
		testkit.Is(t, level.UnmarshalText([]byte(text)), pool.ErrInvalid)
		if level != priority.High {
			t.Errorf("failing to read %q changed the level to %v", text, level)
		}
	}
}

func TestUnknownLevelsPrintButDoNotMarshal(t *testing.T) {
	for _, level := range []priority.Level{math.MinInt8, -2, 2, math.MaxInt8} {
		if !strings.Contains(level.String(), strconv.Itoa(int(level))) {
			t.Errorf("level %d prints as %q", level, level.String())
		}
		_, err := level.MarshalText()
		testkit.Is(t, err, pool.ErrInvalid)
	}
}
