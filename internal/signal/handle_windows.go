package signal

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/errs"
)

// Handle returns a source that is signalled when a wait on h is satisfied. Each watch has its own copy of the handle.
func Handle(h windows.Handle) Source {
	return func() (Watch, error) {
		var own windows.Handle
		self := windows.CurrentProcess()
		if h == 0 || h == windows.InvalidHandle { // the second would mean this process
			return nil, errs.Invalid("waitable.Handle(%#x)", uintptr(h))
		}
		unset := isUnsetEvent(h)
		if !unset && isMutex(h) {
			return nil, errs.Invalid("waitable.Handle(%#x): a mutex would belong to the thread that waited", uintptr(h))
		}
		if err := windows.DuplicateHandle(self, h, self, &own, windows.SYNCHRONIZE, false, 0); err != nil {
			return nil, errs.Invalid("waitable.Handle(%#x): %v", uintptr(h), err)
		}
		return adopt(own, unset)
	}
}

// Adopt returns a watch on h. It closes h when the watch fires or is stopped, or at once if it fails.
func Adopt(h windows.Handle) (Watch, error) { return adopt(h, false) }

var (
	ntdll         = windows.NewLazySystemDLL("ntdll.dll")
	ntQueryEvent  = ntdll.NewProc("NtQueryEvent")
	ntQueryObject = ntdll.NewProc("NtQueryObject")
)

// isUnsetEvent reports whether h is an event that is not set, and may err towards false. That settles the usual case in one
// system call, where isMutex and a first poll would make two.
func isUnsetEvent(h windows.Handle) bool {
	const eventBasicInformation = 0
	var info struct{ _, state int32 }
	status, _, _ := ntQueryEvent.Call(uintptr(h), eventBasicInformation, uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info), 0)
	return windows.NTStatus(status) == windows.STATUS_SUCCESS && info.state == 0
}

// isMutex reports whether h is a mutex. It asks for the name of h's type, which needs no access to the object.
func isMutex(h windows.Handle) bool {
	const objectTypeInformation = 2
	var info struct {
		name windows.NTUnicodeString
		_    [256]byte // reserved fields, and then the name's characters
	}
	status, _, _ := ntQueryObject.Call(uintptr(h), objectTypeInformation, uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info), 0)
	return windows.NTStatus(status) == windows.STATUS_SUCCESS && info.name.String() == "Mutant"
}

func watchProcess(p *os.Process) (watch Watch, err error) {
	if noHandle := p.WithHandle(func(h uintptr) { watch, err = Handle(windows.Handle(h))() }); noHandle != nil {
		return nil, noHandle
	}
	return watch, err
}
