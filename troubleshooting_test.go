package threadpool_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// wantInTroubleshooting checks that the page shows real output, less what differs between machines.
func wantInTroubleshooting(t *testing.T, output string) {
	t.Helper()
	output = regexp.MustCompile(`\t.*/(\w+\.go):\d+`).ReplaceAllString(output, "\t$1:…")
	output = strings.ReplaceAll(output, "github.com/threadpool/", "")
	if !strings.Contains(squeeze(files(t, ".md")["docs/troubleshooting.md"]), squeeze(output)) {
		t.Errorf("docs/troubleshooting.md lacks:\n%s", output)
	}
}

func fetchImage() { time.Sleep(time.Hour) }

func TestTroubleshootingShowsARealReport(t *testing.T) {
	var report string
	synctest.Test(t, func(t *testing.T) {
		p := testkit.Pool(t, pool.WithName("thumbnails"))
		for range 700 {
			testkit.OK(t, p.Submit(fetchImage))
		}
		time.Sleep(90*time.Second + 100*time.Millisecond)
		report = p.Snapshot().String()
	})
	wantInTroubleshooting(t, report)
}

func TestTroubleshootingShowsARealCycle(t *testing.T) {
	var refusal error
	synctest.Test(t, func(t *testing.T) {
		ui, err := serialpool.New(pool.WithName("ui"))
		testkit.OK(t, err)
		loader := environ.CallbackEnviron{Pool: testkit.Pool(t, pool.WithName("loader"))}
		refusal = ui.Call(t.Context(), func() error {
			_, err := task.Run(loader, func(*work.Instance) (int, error) {
				time.Sleep(time.Second)
				return 0, ui.Call(t.Context(), func() error { return nil })
			}).Wait(t.Context())
			return err
		})
		testkit.OK(t, ui.Close())
	})
	wantInTroubleshooting(t, fmt.Sprint(refusal))
}
