package waitable_test

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

func init() {
	sources["event handle"] = source{consumed: true, open: func(t *testing.T) (waitable.Waitable, func()) {
		h, _ := newEventHandle(t)
		return waitable.Handle(h), func() { testkit.Is(t, windows.SetEvent(h), nil) }
	}}
}

func TestABadHandleIsRefused(t *testing.T) {
	for _, h := range []windows.Handle{0, windows.InvalidHandle, 0x7ff0} {
		_, err := newProbe(t).Set(waitable.Handle(h), 0)
		testkit.Is(t, err, pool.ErrInvalid)
	}
}

func TestAMutexIsRefusedAndNotTaken(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	mutex, err := windows.CreateMutex(nil, false, nil)
	testkit.OK(t, err)
	testkit.CloseHandle(t, mutex)
	_, err = newProbe(t).Set(waitable.Handle(mutex), 0)
	testkit.Is(t, err, pool.ErrInvalid)
	testkit.Is(t, windows.ReleaseMutex(mutex), windows.ERROR_NOT_OWNER)
}

func newEventHandle(t *testing.T) (h windows.Handle, closeNow func()) {
	h, err := windows.CreateEvent(nil, 0, 0, nil)
	testkit.OK(t, err)
	return h, testkit.CloseHandle(t, h)
}

func TestStoppingAWaitOrClosingItsHandleDisturbsNoOther(t *testing.T) {
	const n = 150
	var probes [n]probe
	var events [n]windows.Handle
	for i := range n {
		var closeNow func()
		probes[i] = newProbe(t)
		events[i], closeNow = newEventHandle(t)
		probes[i].set(waitable.Handle(events[i]), work.Infinite)
		if i%3 == 0 {
			closeNow()
		}
	}
	for i := 0; i < n; i += 3 {
		stopped := probes[i+1].Stop()
		testkit.OK(t, errors.Join(windows.SetEvent(events[i+1]), windows.SetEvent(events[i+2])))
		probes[i+2].want("beside a stopped wait", work.Signaled)
		if state, _ := windows.WaitForSingleObject(events[i+1], 0); !stopped || state != windows.WAIT_OBJECT_0 {
			t.Errorf("Stop gave %v, and left the event in state %#x", stopped, state)
		}
		if !probes[i].Stop() {
			t.Error("closing a handle fired its wait")
		}
	}
}

func TestAWaitOnAHandleWorksInABubbleWhileAnotherIsArmedOutside(t *testing.T) {
	outside, _ := newEventHandle(t)
	newProbe(t).set(waitable.Handle(outside), work.Infinite)
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t)
		inside, _ := newEventHandle(t)
		p.set(waitable.Handle(inside), work.Infinite)
		testkit.OK(t, windows.SetEvent(inside))
		p.want("in the bubble", work.Signaled)
	})
}
