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
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"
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
	set := unix.NewCPUSet(1 << 16)
	testkit.Is(t, unix.SchedGetaffinityDynamic(0, set), nil)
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

// confineProcess does what taskset -a -p does.
func confineProcess(t *testing.T, to int) {
	set, old := unix.NewCPUSet(1<<16), unix.NewCPUSet(1<<16)
	set.Set(to)
	for again := true; again; { // a thread may start another meanwhile
		again = false
		tasks, err := os.ReadDir("/proc/self/task")
		testkit.OK(t, err)
		for _, task := range tasks {
			id, err := strconv.Atoi(task.Name())
			testkit.OK(t, err)
			if unix.SchedGetaffinityDynamic(id, old) == nil && !slices.Equal(old, set) {
				testkit.OK(t, unix.SchedSetaffinityDynamic(id, set))
				again = true
			}
		}
	}
}

func TestWithCPUsStaysWithinWhatTasksetAllows(t *testing.T) {
	all := ownCPUs(t)
	if len(all) < 2 {
		t.Skip("needs two CPUs")
	}
	output, err := testkit.Subprocess(t, func() {
		confineProcess(t, all[0])
		for _, cpus := range [][]int{all[1:2], all[:2]} {
			_, err := pool.New(pool.WithCPUs(cpus...))
			wantInvalid(t, err, fmt.Sprint("CPU ", all[1]))
		}
		plain(t, 1, pool.WithCPUs(all[0]))
	})
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

// refuseShortCPUMasks makes this process's sched_getaffinity fail as it does on a machine with 2,048 CPUs.
func refuseShortCPUMasks(t *testing.T) {
	const number, secondArgument = 0, 24 // offsets in struct seccomp_data, if it is little-endian
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: number},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_SCHED_GETAFFINITY, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: secondArgument},
		{Code: unix.BPF_JMP | unix.BPF_JGE, K: 2048 / 8, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	testkit.OK(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(program)))
	if errno != 0 || cpu.IsBigEndian {
		t.Skipf("cannot filter system calls here: %v", errno)
	}
	testkit.Is(t, unix.SchedGetaffinity(0, new(unix.CPUSet)), unix.EINVAL)
}

func TestWithCPUsWorksOnAMachineWithMoreThan1024(t *testing.T) {
	first := ownCPUs(t)[0]
	output, err := testkit.Subprocess(t, func() {
		refuseShortCPUMasks(t)
		equal(t, "a worker's CPUs", inside(t, plain(t, 1, pool.WithCPUs(first)), func() []int { return ownCPUs(t) }), []int{first})
	})
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}
