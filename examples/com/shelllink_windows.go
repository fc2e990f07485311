package main

import (
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	ole32            = windows.NewLazySystemDLL("ole32.dll")
	coCreateInstance = ole32.NewProc("CoCreateInstance")

	clsidShellLink = windows.GUID{Data1: 0x00021401, Data4: [8]byte{0: 0xc0, 7: 0x46}}
	iidShellLinkW  = windows.GUID{Data1: 0x000214f9, Data4: [8]byte{0: 0xc0, 7: 0x46}}
)

// hresult is a failure reported by COM.
type hresult uint32

func (h hresult) Error() string { return fmt.Sprintf("HRESULT %#x", uint32(h)) }

// check takes the results of a system call that returns an HRESULT.
func check(result, _ uintptr, _ error) error {
	if int32(result) < 0 {
		return hresult(result)
	}
	return nil
}

// shellLink is the shell's shortcut object, an apartment-threaded COM class,
// seen through the start of its interface IShellLinkW.
type shellLink struct {
	methods *struct {
		_, _, release                  uintptr
		_, _, _                        uintptr
		getDescription, setDescription uintptr
	}
}

func newShellLink() (link *shellLink, err error) {
	err = check(coCreateInstance.Call(uintptr(unsafe.Pointer(&clsidShellLink)), 0, windows.CLSCTX_INPROC_SERVER,
		uintptr(unsafe.Pointer(&iidShellLinkW)), uintptr(unsafe.Pointer(&link))))
	return link, err
}

func (l *shellLink) release() {
	_, _, _ = syscall.SyscallN(l.methods.release, uintptr(unsafe.Pointer(l)))
}

func (l *shellLink) setDescription(text string) error {
	wide, err := windows.UTF16PtrFromString(text)
	if err != nil {
		return err
	}
	return check(syscall.SyscallN(l.methods.setDescription, uintptr(unsafe.Pointer(l)), uintptr(unsafe.Pointer(wide))))
}

func (l *shellLink) description() (string, error) {
	var wide [windows.MAX_PATH]uint16
	err := check(syscall.SyscallN(l.methods.getDescription, uintptr(unsafe.Pointer(l)), uintptr(unsafe.Pointer(&wide)), uintptr(len(wide))))
	return windows.UTF16ToString(wide[:]), err
}
