package conformance_test

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// These scenarios pin down what a port leaves behind: calls and duties that have
// no counterpart in Go.
var kernel32OnlyScenarios = []scenario{
	{documented, "stack sizes are read back as they were set", "reserve 2097152, commit 8192", func(s *stage) {
		type stackInformation struct{ reserve, commit uintptr }
		p, set, got := s.newPool().(k32Pool), stackInformation{2 << 20, 8 << 10}, stackInformation{}
		p.do("SetThreadpoolStackInformation", p.ptr, uintptr(unsafe.Pointer(&set)))
		p.do("QueryThreadpoolStackInformation", p.ptr, uintptr(unsafe.Pointer(&got)))
		s.notef("reserve %d, commit %d", got.reserve, got.commit)
	}},
	{documented, "waiting on a mutex raises an exception", crash, func(s *stage) {
		s.newWait(s.serial(), s.saysResult).(k32Wait).arm(s.newMutex().(k32Mutex).handle, nil)
		s.await(1)
	}},
	{documented, "a completion that was not announced is dropped", "announced: b", func(s *stage) {
		p, o := s.pipeIO(s.serial(), s.saysCompletion)
		p.(k32Pipe).begin(windows.ReadFile, operation{tag: "unannounced", buf: make([]byte, 1)})
		p.send("ab")
		s.pause(soon)
		o.read("announced", 1)
		s.await(1)
	}},
	{documented, "an announcement is awaited until it is retracted", "retracting, returned", func(s *stage) {
		_, o := s.pipeIO(s.serial(), s.saysCompletion)
		o.(k32IO).announce()
		s.start(func() {
			o.wait(runPending)
			s.note("returned")
		})
		s.note("retracting")
		o.(k32IO).retract()
		s.await(2)
	}},
	{documented, "a handle can skip the callback of an operation that ends at once", "nothing to await", func(s *stage) {
		p, o := s.pipeIO(s.serial(), s.saysCompletion)
		s.driver.(kernel32).check(windows.SetFileCompletionNotificationModes(
			p.(k32Pipe).near, windows.FILE_SKIP_COMPLETION_PORT_ON_SUCCESS))
		p.send("a")
		o.read("read", 1)
		s.settle()
		o.(k32IO).retract()
		o.wait(runPending)
		s.note("nothing to await")
	}},
}
