//go:build linux || windows

package pool_test

import (
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// threadAfterBlocking returns the caller's thread once it has blocked while
// another goroutine claims a thread. Unless the caller is pinned, that is most
// often the one that it has just left.
func threadAfterBlocking() int {
	claimed, done := make(chan struct{}), make(chan struct{})
	defer close(done)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		close(claimed)
		<-done
	}()
	<-claimed
	return threadID()
}

func TestEachPinnedWorkerOwnsOneThreadFromInitToExit(t *testing.T) {
	var mu sync.Mutex
	lives := map[int]string{}
	note := func(event string) {
		id := threadAfterBlocking()
		mu.Lock()
		defer mu.Unlock()
		lives[id] += event
	}
	p := plain(t, 4,
		pool.WithThreadInit(func() error { note("init "); return nil }),
		pool.WithThreadExit(func() { note("exit") }))
	for range 20 {
		meet(t, p, 4, func() { note("callback ") })
	}
	testkit.OK(t, p.Close())

	life := "init " + strings.Repeat("callback ", 20) + "exit"
	equal(t, "what each thread ran", slices.Collect(maps.Values(lives)), []string{life, life, life, life})
}

func TestPinnedThreadSurvives(t *testing.T) {
	for name, mishap := range map[string]func(){
		"Goexit":                  runtime.Goexit,
		"a handled panic":         explode,
		"a stray unlock":          runtime.UnlockOSThread,
		"a stray unlock and exit": func() { runtime.UnlockOSThread(); runtime.Goexit() },
		"a stray lock":            runtime.LockOSThread,
	} {
		t.Run(name, func(t *testing.T) {
			var inits, exits []int
			p := plain(t, 1,
				pool.WithPanicHandler(func(*pool.PanicError) {}),
				pool.WithThreadInit(func() error { inits = append(inits, threadID()); return nil }),
				pool.WithThreadExit(func() { exits = append(exits, threadID()) }))
			home := inside(t, p, threadID)
			for range 30 {
				submit(t, p, 3, mishap)
				equal(t, "thread", inside(t, p, threadAfterBlocking), home)
			}
			testkit.OK(t, p.Close())
			equal(t, "threads that ran init", inits, []int{home})
			equal(t, "threads that ran exit", exits, []int{home})
		})
	}
}

func TestCallbackStaysPinnedAfterItsOwnStrayUnlock(t *testing.T) {
	p := pinned(t, 1)
	home := inside(t, p, threadID)
	for range 30 {
		equal(t, "thread", inside(t, p, func() int { runtime.UnlockOSThread(); return threadAfterBlocking() }), home)
	}
}

// Far more stray unlocks than any reserve of locks covers, while collections keep pre-empting the worker.
func TestPinnedThreadSurvivesAStrayUnlockInEveryCallback(t *testing.T) {
	p := pinned(t, 1)
	home := inside(t, p, threadID)
	for range 20 {
		submit(t, p, 5000, runtime.UnlockOSThread)
		runtime.GC()
		equal(t, "thread", inside(t, p, func() int { runtime.UnlockOSThread(); return threadAfterBlocking() }), home)
	}
}
