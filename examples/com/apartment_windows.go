package main

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

var (
	user32          = windows.NewLazySystemDLL("user32.dll")
	msgWait         = user32.NewProc("MsgWaitForMultipleObjectsEx")
	peekMessage     = user32.NewProc("PeekMessageW")
	dispatchMessage = user32.NewProc("DispatchMessageW")
)

// newApartment starts a single-threaded COM apartment. COM requires its thread to
// pump window messages, since calls from other apartments arrive that way. Any
// hooks in outer run before it is entered, and after it is left.
func newApartment(outer ...pool.Option) (*serialpool.Pool, error) {
	var a apartment
	return serialpool.New(append(outer,
		pool.WithThreadInit(a.enter),
		pool.WithThreadExit(a.leave),
		serialpool.WithEventLoop(a.pump, a.wake),
	)...)
}

type apartment struct{ wakeEvent windows.Handle }

func (a *apartment) enter() (err error) {
	if err := windows.CoInitializeEx(0, windows.COINIT_APARTMENTTHREADED); err != nil {
		return err
	}
	if a.wakeEvent, err = windows.CreateEvent(nil, 0, 0, nil); err != nil {
		windows.CoUninitialize() // no exit hook follows a failed init
	}
	return err
}

func (a *apartment) leave() {
	windows.CoUninitialize()
	_ = windows.CloseHandle(a.wakeEvent)
}

// pumpBudget is how long a flood of messages can keep the pool's callbacks waiting.
const pumpBudget = 10 * time.Millisecond

// pump sleeps until it is woken or has a message, and then dispatches all the messages that
// fit in its budget. One at a time would not do, since a busy pool calls it only between
// callbacks.
func (a *apartment) pump() {
	const qsAllInput, mwmoInputAvailable, pmRemove = 0x4ff, 4, 1
	var msg [6]uint64 // room for a MSG, which is only passed along
	_, _, _ = msgWait.Call(1, uintptr(unsafe.Pointer(&a.wakeEvent)), windows.INFINITE, qsAllInput, mwmoInputAvailable)
	for start := time.Now(); time.Since(start) < pumpBudget; {
		if got, _, _ := peekMessage.Call(uintptr(unsafe.Pointer(&msg)), 0, 0, 0, pmRemove); got == 0 {
			return
		}
		_, _, _ = dispatchMessage.Call(uintptr(unsafe.Pointer(&msg)))
	}
}

// wake cannot fail: the pool calls it only while the event is open.
func (a *apartment) wake() { _ = windows.SetEvent(a.wakeEvent) }
