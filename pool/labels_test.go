package pool_test

import (
	"context"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// ownLabels returns the calling goroutine's labels as a profile shows them.
func ownLabels(t *testing.T) string {
	var profile strings.Builder
	testkit.Is(t, pprof.Lookup("goroutine").WriteTo(&profile, 1), nil)
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, "pprof.writeGoroutine") {
			_, rest, _ := strings.Cut(record, "# labels: ")
			labels, _, _ := strings.Cut(rest, "\n")
			return labels
		}
	}
	t.Errorf("the caller is missing from the profile:\n%s", &profile)
	return ""
}

func TestWorkersCarryTheirPoolsNameAndNoOtherLabel(t *testing.T) {
	type scene struct {
		open func(*testing.T) *pool.Pool
		want string
	}
	scenes := map[string]scene{"default": {func(*testing.T) *pool.Pool { return pool.Default() }, ""}}
	for _, k := range allKinds {
		scenes[k.name] = scene{func(t *testing.T) *pool.Pool { return k.open(t, 2) }, ""}
		scenes[k.name+" with a name"] = scene{
			func(t *testing.T) *pool.Pool { return k.open(t, 2, pool.WithName("images")) }, `{"threadpool":"images"}`,
		}
	}
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			pprof.Do(t.Context(), pprof.Labels("request", "7"), func(context.Context) {
				p := s.open(t)
				var profiling sync.Mutex
				for range 2 { // the second time, on workers that replace or survive a Goexit
					meet(t, p, 2, func() {
						profiling.Lock()
						defer profiling.Unlock()
						equal(t, "a worker's labels", ownLabels(t), s.want)
						runtime.Goexit()
					})
				}
				equal(t, "the submitter's labels", ownLabels(t), `{"request":"7"}`)
			})
		})
	}
}

func TestACallbacksLabelsEndWithIt(t *testing.T) {
	for _, k := range allKinds {
		t.Run(k.name, func(t *testing.T) {
			p := k.open(t, 1, pool.WithName("images"))
			release := testkit.Hold(t, p)
			submit(t, p, 1, func() {
				pprof.Do(p.Context(), pprof.Labels("request", "7"), func(context.Context) {
					equal(t, "labels inside", ownLabels(t), `{"request":"7", "threadpool":"images"}`)
				})
				pprof.Do(context.Background(), pprof.Labels("request", "8"), func(context.Context) {})
			})
			submit(t, p, 1, func() { equal(t, "the next callback's labels", ownLabels(t), `{"threadpool":"images"}`) })
			release()
			drain(t, p)
		})
	}
}

func TestACallbacksLabelsEndWithItInAStreakOnAPoolWithNoName(t *testing.T) {
	p := plain(t, 1)
	release := testkit.Hold(t, p)
	submit(t, p, 5, func() {
		equal(t, "inherited labels", ownLabels(t), "")
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("request", "7")))
	})
	release()
	drain(t, p)
}
