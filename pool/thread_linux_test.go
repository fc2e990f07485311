package pool_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func threadID() int { return unix.Gettid() }

func awaitEndOfThread(t *testing.T, id int) {
	t.Helper()
	testkit.Eventually(t, "the thread has ended", func() bool {
		_, err := os.Stat(fmt.Sprint("/proc/self/task/", id))
		return errors.Is(err, fs.ErrNotExist)
	})
}

// A fresh process is needed: once a goroutine has ended locked to the main
// thread, nothing runs there again.
func TestPinnedThreadIsNeverTheMainThread(t *testing.T) {
	output, err := testkit.Subprocess(t, func() {
		for round := range 40 {
			runtime.GOMAXPROCS(1 + round%2)
			p := pinned(t, 3)
			meet(t, p, 3, func() {
				if threadID() == os.Getpid() {
					t.Error("a worker is pinned to the main thread")
				}
			})
			testkit.OK(t, p.Close())
		}
	})
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestPinnedThreadIsDestroyedNotHandedBack(t *testing.T) {
	for name, use := range map[string]func(t *testing.T, note func()){
		"at close": func(t *testing.T, note func()) {
			p := pinned(t, 1)
			submit(t, p, 1, note)
			testkit.OK(t, p.Close())
		},
		"after stray unlocks": func(t *testing.T, note func()) {
			p := plain(t, 1, pool.WithThreadExit(runtime.UnlockOSThread))
			submit(t, p, 1, note)
			submit(t, p, 5, runtime.UnlockOSThread)
			testkit.OK(t, p.Close())
		},
		"on retirement": func(t *testing.T, note func()) {
			meet(t, plain(t, 2, pool.WithIdleTimeout(time.Millisecond), pool.WithThreadExit(note)), 2, nop)
		},
		"after a failed init": func(t *testing.T, note func()) {
			_, err := pool.New(pool.WithThreadInit(func() error { note(); return errBoom }))
			testkit.Is(t, err, errBoom)
		},
	} {
		t.Run(name, func(t *testing.T) {
			noted := make(chan int, 2)
			use(t, func() { noted <- threadID() })
			awaitEndOfThread(t, <-noted)
		})
	}
}

// startOnManyThreads starts children that die with the thread that started them, each from a different
// thread, and leaves those threads to the runtime. The test fails unless the children outlive it.
func startOnManyThreads(t *testing.T, n int) {
	var locked, started sync.WaitGroup
	locked.Add(n)
	for range n {
		started.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
			cmd := exec.Command("sleep", "1000")
			cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			if err := cmd.Start(); err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() {
				testkit.Is(t, cmd.Process.Signal(syscall.SIGTERM), nil)
				equal(t, "how a child ended", fmt.Sprint(cmd.Wait()), "signal: terminated")
			})
		})
	}
	started.Wait()
}

func TestEndingAWorkerKillsNoChildThatWasStartedOutsideThePool(t *testing.T) {
	testkit.MayFork(t)
	startOnManyThreads(t, 8)
	for range 5 {
		p, threads := pinned(t, 4), make(chan int, 4)
		meet(t, p, 4, func() { threads <- threadID() })
		testkit.OK(t, p.Close())
		for range 4 {
			awaitEndOfThread(t, <-threads)
		}
	}
}

// ownCPUs lists the CPUs on which the calling thread may run.
func ownCPUs(t *testing.T) []int {
	var set unix.CPUSet
	testkit.Is(t, unix.SchedGetaffinity(0, &set), nil)
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func TestWithCPUsConfinesThePoolsThreadsAndNoOthers(t *testing.T) {
	all := ownCPUs(t)
	for _, cpus := range [][]int{all[:1], all[len(all)-1:], all} {
		confined := func() { equal(t, "a worker's CPUs", ownCPUs(t), cpus) }
		given := slices.Clone(cpus)
		p := plain(t, 3, pool.WithThreadInit(func() error { confined(); return nil }), pool.WithCPUs(given...))
		given[0] = -1 // the pool has its own copy
		meet(t, p, 3, confined)
		meet(t, pinned(t, 8), 8, func() { equal(t, "another pool's CPUs", ownCPUs(t), all) })
	}
}

func TestUnknownCPUIsInvalid(t *testing.T) {
	const absent = 1023 // the last that fits the kernel's usual mask
	all := ownCPUs(t)
	if slices.Contains(all, absent) {
		t.Skipf("this machine has a CPU %d", absent)
	}
	for _, cpus := range [][]int{{absent}, {all[0], absent}, {all[0], math.MaxInt32}} {
		_, err := pool.New(pool.WithCPUs(cpus...))
		wantInvalid(t, err, fmt.Sprint("CPU ", cpus[len(cpus)-1]))
	}
}
