//go:build linux || windows

package serialpool_test

import (
	"maps"
	"runtime"
	"sync"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

func TestEverythingRunsOnTheThreadThatThreadIDNames(t *testing.T) {
	seen := map[uint64]int{} // ordered by the pool alone, as the race detector checks
	note := func() { runtime.Gosched(); seen[threadID()]++ }
	p := open(t, pool.WithThreadInit(func() error { note(); return nil }), pool.WithThreadExit(note))
	id := p.ThreadID()
	view, err := p.Environ(priority.Normal).Pool.Limited(4)
	testkit.OK(t, err)

	var callers sync.WaitGroup
	for _, way := range []func(func()) error{
		p.Submit, p.SubmitHigh, view.Submit,
		func(fn func()) error { return p.Call(t.Context(), func() error { fn(); return nil }) },
		func(fn func()) error { return work.Submit(func(*work.Instance) { fn() }, p.Environ(priority.Low)) },
		func(fn func()) error { return p.Submit(func() { fn(); runtime.Goexit() }) },
		func(fn func()) error { return p.Submit(func() { runtime.UnlockOSThread(); fn() }) },
	} {
		callers.Go(func() {
			for range 100 {
				testkit.Is(t, way(note), nil)
			}
		})
	}
	callers.Wait()
	testkit.OK(t, p.Close())
	if want := map[uint64]int{id: 702}; !maps.Equal(seen, want) {
		t.Errorf("functions run by thread = %v, want %v", seen, want)
	}
}
