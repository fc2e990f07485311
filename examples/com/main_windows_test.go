package main

import (
	"strconv"
	"sync"
	"testing"
	"unsafe"

	"go.uber.org/goleak"
	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/examples/internal/proof"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	main()
	// Output: the shortcut says: made in an apartment
}

const errNotInitialized hresult = 0x800401f0 // CO_E_NOTINITIALIZED

func start(t *testing.T) *serialpool.Pool {
	t.Helper()
	sta, err := newApartment()
	testkit.OK(t, err)
	proof.CloseAtEnd(t, sta)
	return sta
}

// singleThreaded asks COM about the calling thread's apartment.
func singleThreaded() (bool, error) {
	const sta, mainSTA = 0, 3
	var kind, qualifier int32
	err := check(ole32.NewProc("CoGetApartmentType").Call(uintptr(unsafe.Pointer(&kind)), uintptr(unsafe.Pointer(&qualifier))))
	return kind == sta || kind == mainSTA, err
}

func TestManyGoroutinesUseCOMThroughOneApartment(t *testing.T) {
	sta := start(t)
	var callers sync.WaitGroup
	for i := range 32 {
		callers.Go(func() {
			want := strconv.Itoa(i)
			got, err := serialpool.Eval(t.Context(), sta, func() (string, error) { return roundTrip(want) })
			if err != nil || got != want {
				t.Errorf("stored %q, read %q, error %v", want, got, err)
			}
		})
	}
	callers.Wait()
}

func TestWrongThreadCannotCreateAnObject(t *testing.T) {
	start(t)
	proof.WrongThread(t, func() error {
		_, err := roundTrip("lost")
		testkit.Is(t, err, errNotInitialized)
		return nil
	})
}

func TestThreadEntersInInitAndLeavesInExit(t *testing.T) {
	var before, after error
	sta, err := newApartment(
		pool.WithThreadInit(func() error { _, before = singleThreaded(); return nil }),
		pool.WithThreadExit(func() { _, after = singleThreaded() }),
	)
	testkit.OK(t, err)
	if single, err := serialpool.Eval(t.Context(), sta, singleThreaded); !single || err != nil {
		t.Errorf("in a callback: single-threaded = %v, error %v", single, err)
	}
	testkit.OK(t, sta.Close())
	testkit.Is(t, before, errNotInitialized)
	testkit.Is(t, after, errNotInitialized)
}

// A timer's procedure is called only by dispatching its WM_TIMER message.
func TestIdleThreadPumpsMessages(t *testing.T) {
	sta := start(t)
	onThread := make(chan bool, 1)
	procedure := windows.NewCallback(func(_, _, timer, _ uintptr) uintptr {
		_, _, _ = user32.NewProc("KillTimer").Call(0, timer)
		onThread <- sta.OnThread()
		return 0
	})
	proof.On(t, sta, func() error {
		if timer, _, err := user32.NewProc("SetTimer").Call(0, 0, 10, procedure); timer == 0 {
			return err
		}
		return nil
	})
	if !<-onThread {
		t.Error("the message was dispatched on another thread")
	}
}
