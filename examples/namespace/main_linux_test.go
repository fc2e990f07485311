package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/examples/internal/proof"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/serialpool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const inside = "threadpool-test-sandbox"

// start returns a sandbox, and the host name outside it.
func start(t *testing.T) (sandbox *serialpool.Pool, outside string) {
	t.Helper()
	outside, err := os.Hostname()
	testkit.OK(t, err)
	sandbox, err = newSandbox(inside)
	if errors.Is(err, os.ErrPermission) {
		proof.Missing(t, `CAP_SYS_ADMIN (run as root, or under "unshare --map-root-user"): `+err.Error())
	}
	testkit.OK(t, err)
	proof.CloseAtEnd(t, sandbox)
	return sandbox, outside
}

func wantHostname(t *testing.T, want string) error {
	t.Helper()
	got, err := os.Hostname()
	if got != want {
		t.Errorf("host name = %q, want %q", got, want)
	}
	return err
}

func TestCallbacksStayInsideWhateverEarlierOnesDid(t *testing.T) {
	sandbox, _ := start(t)
	for _, mischief := range []func(){runtime.Gosched, runtime.UnlockOSThread, runtime.Goexit, runtime.GC} {
		for range 10 {
			testkit.OK(t, sandbox.Submit(mischief))
			proof.On(t, sandbox, func() error { return wantHostname(t, inside) })
		}
	}
}

func TestWrongThreadIsOutside(t *testing.T) {
	_, outside := start(t)
	proof.WrongThread(t, func() error { return wantHostname(t, outside) })
}

// Each goroutine keeps a thread until all have one. That uses up the idle
// threads and makes the runtime create more, none of which may inherit the
// namespace.
func TestGoroutinesOfACallbackAreOutside(t *testing.T) {
	const n = 64
	sandbox, outside := start(t)
	proof.On(t, sandbox, func() error {
		var locked, done sync.WaitGroup
		locked.Add(n)
		for range n {
			done.Go(func() {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				locked.Done()
				locked.Wait()
				testkit.Is(t, wantHostname(t, outside), nil)
			})
		}
		done.Wait()
		return wantHostname(t, inside)
	})
}

func TestOneThreadIsInsideAndNoneAfterClose(t *testing.T) {
	sandbox, _ := start(t)
	namespace, err := serialpool.Eval(t.Context(), sandbox, func() (string, error) {
		return os.Readlink("/proc/thread-self/ns/uts")
	})
	testkit.OK(t, err)
	threadsInside := func() (n int) {
		links, err := filepath.Glob("/proc/self/task/*/ns/uts")
		testkit.OK(t, err)
		for _, link := range links {
			// An error means that the thread has just ended.
			if target, err := os.Readlink(link); err == nil && target == namespace {
				n++
			}
		}
		return n
	}

	if n := threadsInside(); n != 1 {
		t.Errorf("%d threads are in the namespace, want 1", n)
	}
	testkit.OK(t, sandbox.Close())
	testkit.Eventually(t, "no thread is in the namespace", func() bool { return threadsInside() == 0 })
}
