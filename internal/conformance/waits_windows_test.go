package conformance_test

import (
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// threadCount returns how many threads the process has, Go's and the system's.
func threadCount(t testing.TB) int {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	testkit.OK(t, err)
	defer func() { testkit.OK(t, windows.CloseHandle(snapshot)) }()
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	testkit.OK(t, windows.Process32First(snapshot, &entry))
	for entry.ProcessID != windows.GetCurrentProcessId() {
		testkit.OK(t, windows.Process32Next(snapshot, &entry))
	}
	return int(entry.Threads)
}

// An armFunc makes a wait and sets it on an event. It returns the call that closes the wait.
type armFunc func(event windows.Handle) (closeWait func())

func libraryWaits(t testing.TB, fired func()) armFunc {
	env := environ.CallbackEnviron{Pool: testkit.Pool(t)}
	return func(event windows.Handle) func() {
		w, err := work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { fired() }, env)
		testkit.OK(t, err)
		_, err = w.Set(waitable.Handle(event), work.Infinite)
		testkit.OK(t, err)
		return func() { testkit.OK(t, w.Close()) }
	}
}

func kernel32Waits(_ testing.TB, fired func()) armFunc {
	create, set := kernel32DLL.NewProc("CreateThreadpoolWait"), kernel32DLL.NewProc("SetThreadpoolWait")
	callback := windows.NewCallback(func(_, _, _, _ uintptr) uintptr {
		fired()
		return 0
	})
	return func(event windows.Handle) func() {
		w, _, _ := create.Call(callback, 0, 0)
		_, _, _ = set.Call(w, uintptr(event), 0)
		return func() { kernel32{}.call("CloseThreadpoolWait", w) }
	}
}

// armAndFire arms 10,000 waits, each on an event of its own, and then sets the events and awaits every callback.
func armAndFire(t testing.TB, waits func(testing.TB, func()) armFunc) (arming, firing time.Duration, threads int) {
	const n = 10_000
	var pending sync.WaitGroup
	pending.Add(n)
	arm, events, closers := waits(t, pending.Done), make([]windows.Handle, n), make([]func(), n)
	for i := range events {
		var err error
		events[i], err = windows.CreateEvent(nil, 0, 0, nil)
		testkit.OK(t, err)
	}
	start := time.Now()
	for i, event := range events {
		closers[i] = arm(event)
	}
	arming, threads = time.Since(start), threadCount(t)
	start = time.Now()
	for _, event := range events {
		testkit.OK(t, windows.SetEvent(event))
	}
	pending.Wait()
	firing = time.Since(start)
	for i, event := range events {
		closers[i]()
		testkit.OK(t, windows.CloseHandle(event))
	}
	return arming, firing, threads
}

func TestTenThousandWaitsOnHandlesNeedUnderTwoHundredThreads(t *testing.T) {
	output, err := testkit.Subprocess(t, func() {
		if _, _, threads := armAndFire(t, libraryWaits); threads >= 200 {
			t.Errorf("the process has %d threads", threads)
		}
	})
	if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// Threads outlive a run, so give each of these two a process of its own, and -benchtime=1x.

func BenchmarkArmingLibrary(b *testing.B)  { benchmarkArming(b, libraryWaits) }
func BenchmarkArmingKernel32(b *testing.B) { benchmarkArming(b, kernel32Waits) }

func benchmarkArming(b *testing.B, waits func(testing.TB, func()) armFunc) {
	for b.Loop() {
		arming, firing, threads := armAndFire(b, waits)
		b.ReportMetric(arming.Seconds(), "s-to-arm")
		b.ReportMetric(firing.Seconds(), "s-to-fire")
		b.ReportMetric(float64(threads), "threads")
	}
}
