package serialpool_test

import (
	"iter"
	"runtime"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/serialpool"
)

// The runtime ends the process if a thread's count of locks changes while a pull iterator is in use.

func naturals(yield func(int) bool) {
	for n := 0; yield(n); {
		n++
	}
}

// pullNaturals returns a step that checks the next value of a new pull iterator.
func pullNaturals(t *testing.T) (step, stop func()) {
	next, stop := iter.Pull(naturals)
	want := 0
	return func() {
		got, _ := next()
		equal(t, "value pulled", got, want)
		want++
	}, stop
}

func TestPullIteratorWorksAcrossCallbacks(t *testing.T) {
	each(t, func(t *testing.T, p *serialpool.Pool) {
		onThread(t, p, runtime.UnlockOSThread) // an earlier callback's mistake does not matter
		var step, stop func()
		onThread(t, p, func() { step, stop = pullNaturals(t) })
		for range 10_000 {
			testkit.OK(t, p.Submit(step))
		}
		testkit.OK(t, p.Submit(runtime.Goexit))
		onThread(t, p, step)
		onThread(t, p, stop)
	})
}

func TestPullIteratorWorksAroundNestedCallbacks(t *testing.T) {
	modal(t, func(t *testing.T, p *serialpool.Pool) {
		step, stop := pullNaturals(t)
		defer stop()
		for range 1000 {
			onThread(t, p, step)
			testkit.Is(t, p.Submit(step), nil)
			runPending(t, p, 1)
			step()
		}
	})
}
