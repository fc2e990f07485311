package mainthread_test

import (
	"os"
	"runtime"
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
