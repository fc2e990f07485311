package conformance_test

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/windows"
)

// A k32Pipe is a named pipe whose near end is overlapped.
type k32Pipe struct {
	kernel32
	near, far windows.Handle
}

func (k kernel32) newPipe(a access) pipe {
	nearMode, farMode := uint32(windows.PIPE_ACCESS_INBOUND), uint32(windows.GENERIC_WRITE)
	if a == readWrite {
		nearMode, farMode = windows.PIPE_ACCESS_DUPLEX, windows.GENERIC_READ|windows.GENERIC_WRITE
	}
	name, err := windows.UTF16PtrFromString(
		fmt.Sprintf(`\\.\pipe\conformance-%d-%d`, windows.GetCurrentProcessId(), lastContext.Add(1)))
	k.check(err)
	const bufferSize = 4096
	near, err := windows.CreateNamedPipe(name, nearMode|windows.FILE_FLAG_OVERLAPPED,
		windows.PIPE_TYPE_BYTE, 1, bufferSize, bufferSize, 0, nil)
	k.check(err)
	far, err := windows.CreateFile(name, farMode, 0, nil, windows.OPEN_EXISTING, 0, 0)
	k.check(err)
	return k32Pipe{k, near, far}
}

func (p k32Pipe) send(data string) { p.check(windows.WriteFile(p.far, []byte(data), new(uint32), nil)) }
func (p k32Pipe) hangUp()          { p.check(windows.CloseHandle(p.far)) }

func (p k32Pipe) receive(size int) string {
	buf := make([]byte, size)
	var n uint32
	p.check(windows.ReadFile(p.far, buf, &n, nil))
	return string(buf[:n])
}

type operation struct {
	tag     string
	buf     []byte
	context uintptr // for BindIoCompletionCallback, which has none of its own
}

// operations maps each OVERLAPPED to its operation, and keeps both allocated.
var operations sync.Map

type transfer func(windows.Handle, []byte, *uint32, *windows.Overlapped) error

// begin starts an operation and reports whether a completion will follow.
func (p k32Pipe) begin(start transfer, op operation) bool {
	overlapped := new(windows.Overlapped)
	operations.Store(overlapped, op)
	err := start(p.near, op.buf, new(uint32), overlapped)
	if err == nil || errors.Is(err, windows.ERROR_IO_PENDING) {
		return true
	}
	p.check(err)
	return false
}

func operationOf(overlapped *windows.Overlapped) operation {
	op, _ := operations.Load(overlapped)
	return op.(operation)
}

func (op operation) completion(result, n uint32) call {
	c := call{tag: op.tag, data: string(op.buf[:n])}
	if result != 0 {
		c.failure = describeWin32(windows.Errno(result))
	}
	return c
}

var onIO = windows.NewCallback(
	func(inst, context uintptr, overlapped *windows.Overlapped, result uint32, n, self uintptr) uintptr {
		b, c := lookUp(context), operationOf(overlapped).completion(result, uint32(n))
		c.self = k32Object{b.kernel32, "Io", self}
		return b.run(inst, c)
	})

type k32IO struct {
	k32Object
	pipe k32Pipe
}

func (k kernel32) newIO(env environment, p pipe, cb callback) ioObject {
	near := p.(k32Pipe)
	withPipe := func(c call) {
		c.self = k32IO{c.self.(k32Object), near}
		cb(c)
	}
	ptr := k.createObject("CreateThreadpoolIo", env, withPipe, uintptr(near.near), onIO)
	return k32IO{k32Object{k, "Io", ptr}, near}
}

func (o k32IO) announce() { o.call("StartThreadpoolIo", o.ptr) }
func (o k32IO) retract()  { o.call("CancelThreadpoolIo", o.ptr) }

func (o k32IO) start(start transfer, tag string, buf []byte) {
	o.announce()
	if !o.pipe.begin(start, operation{tag: tag, buf: buf}) {
		o.retract()
	}
}

func (o k32IO) read(tag string, size int) { o.start(windows.ReadFile, tag, make([]byte, size)) }
func (o k32IO) write(tag, data string)    { o.start(windows.WriteFile, tag, []byte(data)) }
func (o k32IO) abort()                    { o.check(windows.CancelIoEx(o.pipe.near, nil)) }
