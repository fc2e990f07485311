package overlapped_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work/overlapped"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type outcome struct {
	data string
	err  error
}

func (o outcome) want(t *testing.T, data string, err error) {
	t.Helper()
	if o.data != data || !errors.Is(o.err, err) {
		t.Errorf("got %q, %v; want %q, %v", o.data, o.err, data, err)
	}
}

// read reads up to 4 bytes, and calls begun once the system has the operation.
func read(ctx context.Context, h windows.Handle, begun func()) outcome {
	var buf [4]byte // on the stack, unless Do sees to it
	n, err := overlapped.Do(ctx, h, func(o *windows.Overlapped) error {
		defer begun()
		return windows.ReadFile(h, buf[:], new(uint32), o)
	})
	return outcome{string(buf[:n]), err}
}

// beginRead returns once the read is pending.
func beginRead(ctx context.Context, h windows.Handle) <-chan outcome {
	begun, done := make(chan struct{}), make(chan outcome, 1)
	go func() { done <- read(ctx, h, func() { close(begun) }) }()
	<-begun
	return done
}

func connected(t *testing.T) (server, client windows.Handle) {
	server, dial := testkit.MessagePipe(t)
	client, _ = dial()
	return server, client
}

func TestDoWaitsForAPendingCallAndReturnsOtherErrorsAsTheyAre(t *testing.T) {
	server, dial := testkit.MessagePipe(t)
	_, err := overlapped.Do(t.Context(), server, func(o *windows.Overlapped) error {
		defer dial()
		return windows.ConnectNamedPipe(server, o)
	})
	testkit.OK(t, err)
	_, err = overlapped.Do(t.Context(), server, func(o *windows.Overlapped) error { return windows.ConnectNamedPipe(server, o) })
	if err != windows.ERROR_PIPE_CONNECTED { //nolint:errorlint // it must not be wrapped
		t.Errorf("connecting again gave %v", err)
	}
}

func TestALongMessageGivesMoreDataWithItsCount(t *testing.T) {
	server, client := connected(t)
	pending := beginRead(t.Context(), server)
	testkit.Send(t, client, "0123456789")
	(<-pending).want(t, "0123", windows.ERROR_MORE_DATA)
	read(t.Context(), server, func() {}).want(t, "4567", windows.ERROR_MORE_DATA)
	read(t.Context(), server, func() {}).want(t, "89", nil)
}

func TestAContextCancelsItsOwnOperationAlone(t *testing.T) {
	server, client := connected(t)
	ctx, cancel := context.WithCancel(t.Context())
	first, second := beginRead(ctx, server), beginRead(t.Context(), server)
	cancel()
	(<-first).want(t, "", context.Canceled)
	testkit.Send(t, client, "data")
	(<-second).want(t, "data", nil)
}

func TestAnOperationThatCompletesAsItsContextEndsKeepsItsResult(t *testing.T) {
	server, client := connected(t)
	for range 20 {
		ctx, cancel := context.WithCancel(t.Context())
		read(ctx, server, func() {
			testkit.Send(t, client, "data")
			cancel()
		}).want(t, "data", nil)
	}
}

func TestAnAbortByAnotherIsNotTakenForTheContexts(t *testing.T) {
	server, _ := connected(t)
	pending := beginRead(t.Context(), server)
	testkit.OK(t, windows.CancelIoEx(server, nil))
	(<-pending).want(t, "", windows.ERROR_OPERATION_ABORTED)
}

func TestBadArgumentsAndAnEndedContextStartNothing(t *testing.T) {
	server, _ := connected(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var none context.Context
	started := func() { t.Error("it started") }
	read(ended, server, started).want(t, "", context.Canceled)
	read(none, server, started).want(t, "", pool.ErrInvalid)
	_, err := overlapped.Do(t.Context(), server, nil)
	testkit.Is(t, err, pool.ErrInvalid)
}

//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	if depth > 0 {
		frame[depth] = growStack(depth - 1)
	}
	return frame[depth/2]
}

func TestABufferStaysInPlaceWhenTheStackMoves(t *testing.T) {
	server, client := connected(t)
	read(t.Context(), server, func() {
		growStack(1000)
		runtime.GC()
		testkit.Send(t, client, "data")
	}).want(t, "data", nil)
}

func TestACompletionPortGetsNoPacket(t *testing.T) {
	server, client := connected(t)
	port, err := windows.CreateIoCompletionPort(server, 0, 1, 0)
	testkit.OK(t, err)
	testkit.CloseHandle(t, port)
	read(t.Context(), server, func() { testkit.Send(t, client, "data") }).want(t, "data", nil)
	err = windows.GetQueuedCompletionStatus(port, new(uint32), new(uintptr), new(*windows.Overlapped), 0)
	testkit.Is(t, err, windows.WAIT_TIMEOUT)
}

func TestPendingOperationsHoldNoThreadEach(t *testing.T) {
	const n = 300
	server, client := connected(t)
	before := pprof.Lookup("threadcreate").Count()
	var reads []<-chan outcome
	for range n {
		reads = append(reads, beginRead(t.Context(), server))
	}
	for _, pending := range reads {
		testkit.Send(t, client, "data")
		(<-pending).want(t, "data", nil)
	}
	if more := pprof.Lookup("threadcreate").Count() - before; more > n/4 {
		t.Errorf("%d more threads for %d operations", more, n)
	}
}

// A pinned pool takes threads that other goroutines have used, and ends them when it closes.
func TestClosingAPinnedPoolAbortsNoOperation(t *testing.T) {
	const n = 16
	server, client := connected(t)
	var begun sync.WaitGroup
	begun.Add(n)
	done := make(chan outcome, n)
	for range n {
		go func() {
			done <- read(t.Context(), server, func() {
				begun.Done()
				begun.Wait() // so that each has a thread of its own
			})
		}()
	}
	begun.Wait()
	for range 3 {
		testkit.OK(t, testkit.Pool(t, pool.WithPinnedThreads(), pool.WithMinWorkers(2*n)).Close())
	}
	for range n {
		testkit.Send(t, client, "data")
		(<-done).want(t, "data", nil)
	}
}
