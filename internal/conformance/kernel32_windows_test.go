package conformance_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/work"
)

// kernel32 drives the system's thread pool. It frees nothing that a scenario
// does not, since each scenario has its own process.
type kernel32 struct{ *transcript }

var kernel32DLL = windows.NewLazySystemDLL("kernel32.dll")

// try calls a function and returns its result and the last error, which means
// something only if the result says so. A missing function ends the scenario.
//
//go:uintptrescapes
func (k kernel32) try(name string, args ...uintptr) (uintptr, error) {
	proc := kernel32DLL.NewProc(name)
	if proc.Find() != nil {
		k.note("no " + name)
		runtime.Goexit()
	}
	result, _, lastErr := proc.Call(args...)
	return result, lastErr
}

// call is for functions that cannot fail.
//
//go:uintptrescapes
func (k kernel32) call(name string, args ...uintptr) uintptr {
	result, _ := k.try(name, args...)
	return result
}

// create is for functions that return NULL when they fail.
//
//go:uintptrescapes
func (k kernel32) create(name string, args ...uintptr) uintptr {
	result, err := k.try(name, args...)
	if result == 0 {
		k.check(err)
	}
	return result
}

// do is for functions that return FALSE when they fail.
//
//go:uintptrescapes
func (k kernel32) do(name string, args ...uintptr) {
	if result, err := k.try(name, args...); !isTrue(result) {
		k.check(err)
	}
}

func (k kernel32) check(err error) {
	if err != nil {
		k.note(describeWin32(err))
	}
}

func describeWin32(err error) string {
	switch {
	case errors.Is(err, windows.ERROR_INVALID_PARAMETER), errors.Is(err, windows.ERROR_ACCESS_DENIED):
		return invalid
	case errors.Is(err, windows.ERROR_OPERATION_ABORTED):
		return aborted
	case errors.Is(err, windows.ERROR_BROKEN_PIPE):
		return endOfStream
	case errors.Is(err, windows.ERROR_IO_PENDING):
		return "pending"
	}
	return err.Error()
}

// isTrue reads a BOOL, which fills only half of a 64-bit register.
func isTrue(result uintptr) bool { return uint32(result) != 0 }

func toBOOL[B ~bool](b B) uintptr {
	if b {
		return 1
	}
	return 0
}

func milliseconds(d time.Duration) uintptr {
	if d == work.Infinite {
		return windows.INFINITE
	}
	return uintptr(d.Milliseconds())
}

func relative(d time.Duration) *windows.Filetime {
	if d == work.Infinite {
		return nil
	}
	units := -d.Nanoseconds() / 100
	return &windows.Filetime{LowDateTime: uint32(units), HighDateTime: uint32(units >> 32)}
}

func absolute(t time.Time) *windows.Filetime { return new(windows.NsecToFiletime(t.UnixNano())) }

// A binding is what the context argument of a callback stands for. C is given a
// number, because it must not keep a pointer to Go's memory.
type binding struct {
	kernel32
	env environment
	cb  callback
}

var (
	bindings    sync.Map // context to binding
	lastContext atomic.Uintptr
)

func lookUp(context uintptr) binding {
	b, _ := bindings.Load(context)
	return b.(binding)
}

// The functions that kernel32 calls. NewCallback insists on a result.
var (
	onSimple = windows.NewCallback(func(inst, context uintptr) uintptr {
		return lookUp(context).run(inst, call{})
	})
	onFinalizing = windows.NewCallback(func(_, context uintptr) uintptr {
		lookUp(context).env.finalize()
		return 0
	})
	onCancel = windows.NewCallback(func(context, _ uintptr) uintptr {
		lookUp(context).env.onCancel()
		return 0
	})
	onWork = windows.NewCallback(func(inst, context, self uintptr) uintptr {
		b := lookUp(context)
		return b.run(inst, call{self: b.work(self)})
	})
	onTimer = windows.NewCallback(func(inst, context, self uintptr) uintptr {
		b := lookUp(context)
		return b.run(inst, call{self: b.timer(self)})
	})
	onWait = windows.NewCallback(func(inst, context, self uintptr, result uint32) uintptr {
		b := lookUp(context)
		return b.run(inst, call{self: b.wait(self), timedOut: result == uint32(windows.WAIT_TIMEOUT)})
	})
)

func (k kernel32) bind(env environment, cb callback) (context uintptr) {
	context = lastContext.Add(1)
	bindings.Store(context, binding{k, env, cb})
	return context
}

func (b binding) run(inst uintptr, c call) uintptr {
	c.instance = k32Instance{b.kernel32, inst}
	b.cb(c)
	return 0
}

// callbackEnviron is TP_CALLBACK_ENVIRON_V3. Its setters are inline functions
// that only store a field, so kernel32 does not export them.
type callbackEnviron struct {
	version                        uint32
	pool, group, onCancel          uintptr
	_, _                           uintptr // library, activation context
	finalize                       uintptr
	flags, callbackPriority, bytes uint32
}

func (e environment) toWin32() *callbackEnviron {
	const normalPriority = 1 // high is 0 and low is 2
	c := &callbackEnviron{
		version:          3,
		flags:            uint32(toBOOL(e.runsLong) | toBOOL(e.persistent)<<1),
		callbackPriority: uint32(normalPriority - e.priority),
		bytes:            uint32(unsafe.Sizeof(callbackEnviron{})),
	}
	if p, ok := e.pool.(k32Pool); ok {
		c.pool = p.ptr
	}
	if g, ok := e.group.(k32Group); ok {
		c.group = g.ptr
	}
	if e.onCancel != nil {
		c.onCancel = onCancel
	}
	if e.finalize != nil {
		c.finalize = onFinalizing
	}
	return c
}

// createObject calls a function whose last arguments are a context and an
// environment. It then wipes the environment, which must have been copied.
func (k kernel32) createObject(name string, env environment, cb callback, first ...uintptr) uintptr {
	c := env.toWin32()
	var pinner runtime.Pinner
	pinner.Pin(c)
	defer pinner.Unpin()
	defer func() { *c = callbackEnviron{} }()
	return k.create(name, append(first, k.bind(env, cb), uintptr(unsafe.Pointer(c)))...)
}

func (k kernel32) submit(env environment, cb callback) {
	k.do("TrySubmitThreadpoolCallback", onSimple, k.bind(env, cb), uintptr(unsafe.Pointer(env.toWin32())))
}

type k32Pool struct {
	kernel32
	ptr uintptr
}

func (k kernel32) newPool() threadPool { return k32Pool{k, k.create("CreateThreadpool", 0)} }
func (p k32Pool) setMin(n int)         { p.do("SetThreadpoolThreadMinimum", p.ptr, uintptr(n)) }
func (p k32Pool) setMax(n int)         { p.call("SetThreadpoolThreadMaximum", p.ptr, uintptr(n)) }
func (p k32Pool) close()               { p.call("CloseThreadpool", p.ptr) }

// workers counts the process's threads that began in ntdll, where pool threads
// do. So it is right only while there is one pool, and no timer or wait.
func (p k32Pool) workers() (n int) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	p.check(err)
	defer func() { p.check(windows.CloseHandle(snapshot)) }()
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err := windows.Thread32First(snapshot, &entry); err == nil; err = windows.Thread32Next(snapshot, &entry) {
		if entry.OwnerProcessID == windows.GetCurrentProcessId() && p.beganInNTDLL(entry.ThreadID) {
			n++
		}
	}
	return n
}

var ntdll = windows.NewLazySystemDLL("ntdll.dll")

func (k kernel32) beganInNTDLL(id uint32) bool {
	thread, err := windows.OpenThread(windows.THREAD_QUERY_INFORMATION, false, id)
	if err != nil {
		return false // it has ended
	}
	defer func() { k.check(windows.CloseHandle(thread)) }()
	const threadQuerySetWin32StartAddress = 9
	var start uintptr
	status, _, _ := ntdll.NewProc("NtQueryInformationThread").Call(uintptr(thread),
		threadQuerySetWin32StartAddress, uintptr(unsafe.Pointer(&start)), unsafe.Sizeof(start), 0)
	var region windows.MemoryBasicInformation
	return uint32(status) == 0 && windows.VirtualQuery(start, &region, unsafe.Sizeof(region)) == nil &&
		region.AllocationBase == ntdll.Handle()
}

type k32Group struct {
	kernel32
	ptr uintptr
}

func (k kernel32) newGroup() cleanupGroup {
	return k32Group{k, k.create("CreateThreadpoolCleanupGroup")}
}

func (g k32Group) closeMembers(p pending) {
	g.call("CloseThreadpoolCleanupGroupMembers", g.ptr, toBOOL(p), 0)
}

func (g k32Group) close() { g.call("CloseThreadpoolCleanupGroup", g.ptr) }

type k32Instance struct {
	kernel32
	ptr uintptr
}

func (i k32Instance) mayRunLong() bool { return isTrue(i.call("CallbackMayRunLong", i.ptr)) }
func (i k32Instance) disassociate()    { i.call("DisassociateCurrentThreadFromCallback", i.ptr) }
func (i k32Instance) worker() uint32   { return windows.GetCurrentThreadId() }

type k32Object struct {
	kernel32
	kind string // as it appears in function names
	ptr  uintptr
}

func (o k32Object) wait(p pending) { o.call("WaitForThreadpool"+o.kind+"Callbacks", o.ptr, toBOOL(p)) }
func (o k32Object) close()         { o.call("CloseThreadpool"+o.kind, o.ptr) }

type k32Work struct{ k32Object }

func (k kernel32) work(ptr uintptr) k32Work { return k32Work{k32Object{k, "Work", ptr}} }

func (k kernel32) newWork(env environment, cb callback) workObject {
	return k.work(k.createObject("CreateThreadpoolWork", env, cb, onWork))
}

func (w k32Work) submit() { w.call("SubmitThreadpoolWork", w.ptr) }

type k32Timer struct{ k32Object }

func (k kernel32) timer(ptr uintptr) k32Timer { return k32Timer{k32Object{k, "Timer", ptr}} }

func (k kernel32) newTimer(env environment, cb callback) timerObject {
	return k.timer(k.createObject("CreateThreadpoolTimer", env, cb, onTimer))
}

func (t k32Timer) schedule(function string, s work.Schedule) uintptr {
	due := relative(s.After)
	if !s.At.IsZero() {
		due = absolute(s.At)
	}
	return t.call(function, t.ptr, uintptr(unsafe.Pointer(due)), milliseconds(s.Period), milliseconds(s.Window))
}

func (t k32Timer) set(s work.Schedule)        { t.schedule("SetThreadpoolTimer", s) }
func (t k32Timer) setEx(s work.Schedule) bool { return isTrue(t.schedule("SetThreadpoolTimerEx", s)) }
func (t k32Timer) stop()                      { t.call("SetThreadpoolTimer", t.ptr, 0, 0, 0) }
func (t k32Timer) stopEx() bool               { return isTrue(t.call("SetThreadpoolTimerEx", t.ptr, 0, 0, 0)) }
func (t k32Timer) isSet() bool                { return isTrue(t.call("IsThreadpoolTimerSet", t.ptr)) }

type k32Wait struct{ k32Object }

func (k kernel32) wait(ptr uintptr) k32Wait { return k32Wait{k32Object{k, "Wait", ptr}} }

func (k kernel32) newWait(env environment, cb callback) waitObject {
	return k.wait(k.createObject("CreateThreadpoolWait", env, cb, onWait))
}

func (w k32Wait) arm(handle uintptr, timeout *windows.Filetime) {
	w.call("SetThreadpoolWait", w.ptr, handle, uintptr(unsafe.Pointer(timeout)))
}

func (w k32Wait) armEx(handle uintptr) bool {
	return isTrue(w.call("SetThreadpoolWaitEx", w.ptr, handle, 0, 0))
}

func (w k32Wait) set(on signal, timeout time.Duration)   { w.arm(handleOf(on), relative(timeout)) }
func (w k32Wait) setUntil(on signal, deadline time.Time) { w.arm(handleOf(on), absolute(deadline)) }
func (w k32Wait) stop()                                  { w.arm(0, nil) }
func (w k32Wait) setEx(on signal) bool                   { return w.armEx(handleOf(on)) }
func (w k32Wait) stopEx() bool                           { return w.armEx(0) }
