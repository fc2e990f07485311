package signal

import (
	"os"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
)

// Handle is signalled when a wait on h is satisfied. Each watch has its own copy of the
// handle, and blocks a thread on it.
func Handle(h windows.Handle) Source {
	return func() (Watch, error) {
		var own windows.Handle
		self := windows.CurrentProcess()
		if h == 0 || h == windows.InvalidHandle { // the second would mean this process
			return nil, errs.Invalid("waitable.Handle(%#x)", uintptr(h))
		}
		if err := windows.DuplicateHandle(self, h, self, &own, windows.SYNCHRONIZE, false, 0); err != nil {
			return nil, errs.Invalid("waitable.Handle(%#x): %v", uintptr(h), err)
		}
		if err := osthread.Reserve(1); err != nil {
			_ = windows.CloseHandle(own)
			return nil, err
		}
		stop, err := windows.CreateEvent(nil, 1, 0, nil)
		release := func() {
			_, _ = windows.CloseHandle(own), windows.CloseHandle(stop)
			osthread.Release(1)
		}
		if err != nil {
			release()
			return nil, os.NewSyscallError("CreateEvent", err)
		}
		wait := func(millis uint32) bool {
			which, _ := windows.WaitForMultipleObjects([]windows.Handle{own, stop}, false, millis)
			return which == windows.WAIT_OBJECT_0
		}
		return &blocking{
			poll:      func() bool { return wait(0) },
			wait:      func() bool { return wait(windows.INFINITE) },
			interrupt: func() { _ = windows.SetEvent(stop) },
			release:   release,
		}, nil
	}
}

func watchProcess(p *os.Process) (watch Watch, err error) {
	if noHandle := p.WithHandle(func(h uintptr) { watch, err = Handle(windows.Handle(h))() }); noHandle != nil {
		return nil, noHandle
	}
	return watch, err
}
