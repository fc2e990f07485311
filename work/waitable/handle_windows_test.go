package waitable_test

import (
	"testing"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work/waitable"
)

func init() {
	sources["event handle"] = source{consumed: true, open: func(t *testing.T) (waitable.Waitable, func()) {
		h, err := windows.CreateEvent(nil, 0, 0, nil)
		testkit.OK(t, err)
		t.Cleanup(func() { testkit.OK(t, windows.CloseHandle(h)) })
		return waitable.Handle(h), func() { testkit.Is(t, windows.SetEvent(h), nil) }
	}}
}

func TestABadHandleIsRefused(t *testing.T) {
	for _, h := range []windows.Handle{0, windows.InvalidHandle, 0x7ff0} {
		_, err := newProbe(t).Set(waitable.Handle(h), 0)
		testkit.Is(t, err, pool.ErrInvalid)
	}
}
