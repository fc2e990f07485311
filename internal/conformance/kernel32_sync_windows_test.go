package conformance_test

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

type k32Signal struct {
	kernel32
	handle      uintptr
	isSemaphore bool
}

func handleOf(s signal) uintptr { return s.(k32Signal).handle }

func (k kernel32) newEvent(r reset) signal {
	return k32Signal{k, k.create("CreateEventW", 0, toBOOL(r), 0, 0), false}
}

func (k kernel32) newSemaphore(limit int) signal {
	return k32Signal{k, k.create("CreateSemaphoreW", 0, 0, uintptr(limit), 0), true}
}

func (s k32Signal) raise() {
	if s.isSemaphore {
		s.do("ReleaseSemaphore", s.handle, 1, 0)
	} else {
		s.do("SetEvent", s.handle)
	}
}

func (s k32Signal) tryTake() bool { return s.take(s.handle, 0) }

func (k kernel32) take(handle, timeout uintptr) bool {
	return uint32(k.call("WaitForSingleObject", handle, timeout)) == windows.WAIT_OBJECT_0
}

func (i k32Instance) raiseOnReturn(s signal) {
	if s.(k32Signal).isSemaphore {
		i.call("ReleaseSemaphoreWhenCallbackReturns", i.ptr, handleOf(s), 1)
	} else {
		i.call("SetEventWhenCallbackReturns", i.ptr, handleOf(s))
	}
}

func (i k32Instance) lockUntilReturn(l lock) {
	switch l := l.(type) {
	case k32Mutex:
		i.take(l.handle, windows.INFINITE)
		i.call("ReleaseMutexWhenCallbackReturns", i.ptr, l.handle)
	case k32CriticalSection:
		i.call("EnterCriticalSection", l.ptr)
		i.call("LeaveCriticalSectionWhenCallbackReturns", i.ptr, l.ptr)
	}
}

type k32Mutex struct {
	kernel32
	handle uintptr
}

func (k kernel32) newMutex() lock { return k32Mutex{k, k.create("CreateMutexW", 0, 0, 0)} }

func (m k32Mutex) isFree() bool {
	return tryLock(func() bool { return m.take(m.handle, 0) }, func() { m.do("ReleaseMutex", m.handle) })
}

type k32CriticalSection struct {
	kernel32
	ptr uintptr
}

func (k kernel32) newCriticalSection() lock {
	const size = 6 * unsafe.Sizeof(uintptr(0)) // enough on 32 and 64 bits
	ptr := k.create("LocalAlloc", windows.LPTR, size)
	k.call("InitializeCriticalSection", ptr)
	return k32CriticalSection{k, ptr}
}

func (c k32CriticalSection) isFree() bool {
	return tryLock(
		func() bool { return isTrue(c.call("TryEnterCriticalSection", c.ptr)) },
		func() { c.call("LeaveCriticalSection", c.ptr) },
	)
}
