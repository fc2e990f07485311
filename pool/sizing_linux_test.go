package pool_test

import (
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
)

func processorTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	testkit.OK(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Reading random bytes computes in the kernel, as a codec does in C.
func TestCallbacksThatComputeInTheKernelDoNotGrowThePool(t *testing.T) {
	useTwoProcessors(t)
	wantCrowdOfAtMost(t, 8, func() int {
		start, used := time.Now(), processorTime(t)
		crowd := laterCrowd(t, testkit.Pool(t), 60, func() {
			f, err := os.Open("/dev/urandom")
			testkit.OK(t, err)
			_, err = f.Read(make([]byte, 8<<20))
			testkit.OK(t, err)
			testkit.OK(t, f.Close())
		})
		cores := float64(processorTime(t)-used) / float64(time.Since(start))
		if crowd > 8 && cores < 0.9*float64(min(2, runtime.NumCPU())) {
			t.Skipf("other processes have left this one only %.1f cores, which the pool takes for blocking", cores)
		}
		return crowd
	})
}
