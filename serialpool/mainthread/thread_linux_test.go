package mainthread_test

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/serialpool/mainthread"
)

func TestWorkerIsTheMainThreadAndStaysThere(t *testing.T) {
	wantMain := func() {
		// Blocking gives an unpinned goroutine the chance to move.
		time.Sleep(50 * time.Microsecond)
		if id := unix.Gettid(); id != os.Getpid() {
			t.Errorf("running on thread %d of process %d", id, os.Getpid())
		}
	}
	passAsMain(t, func() {
		for range 5 {
			wantMain()
			testkit.Is(t, mainthread.Run(func(p *serialpool.Pool) error {
				if p.ThreadID() != uint64(os.Getpid()) {
					t.Errorf("ThreadID = %d in process %d", p.ThreadID(), os.Getpid())
				}
				for range 10 {
					testkit.Is(t, p.Submit(func() { runtime.UnlockOSThread(); wantMain() }), nil)
				}
				return nil
			}, pool.WithThreadInit(func() error { wantMain(); return nil }), pool.WithThreadExit(wantMain)), nil)
		}
	})
}

// mainCPUs lists the CPUs on which the main thread may run.
func mainCPUs(t *testing.T) (cpus []int) {
	set := unix.NewCPUSet(1 << 16)
	testkit.Is(t, unix.SchedGetaffinityDynamic(os.Getpid(), set), nil)
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func wantMainCPUs(t *testing.T, want ...int) {
	if got := mainCPUs(t); !slices.Equal(got, want) {
		t.Errorf("the main thread's CPUs = %v, want %v", got, want)
	}
}

func TestRefusedCPUsLeaveTheMainThreadAsItWas(t *testing.T) {
	passAsMain(t, func() {
		all := mainCPUs(t)
		err := mainthread.Run(func(*serialpool.Pool) error { return nil }, pool.WithCPUs(all[0], all[len(all)-1]+1))
		testkit.Is(t, err, pool.ErrInvalid)
		wantMainCPUs(t, all...)
	})
}

func TestConfiningTheMainThreadTakesNoCPUFromLaterPools(t *testing.T) {
	passAsMain(t, func() {
		all := mainCPUs(t)
		for _, cpu := range []int{all[0], all[len(all)-1]} {
			testkit.Is(t, mainthread.Run(func(*serialpool.Pool) error {
				other, err := pool.New(pool.WithCPUs(all...))
				if err != nil {
					return err
				}
				return other.Close()
			}, pool.WithCPUs(cpu)), nil)
			wantMainCPUs(t, cpu)
		}
	})
}
