package conformance_test

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	onWorkItem = windows.NewCallback(func(context uintptr) uintptr {
		return lookUp(context).run(0, call{})
	})
	onWaitOrTimer = windows.NewCallback(func(context uintptr, timedOut uint8) uintptr {
		return lookUp(context).run(0, call{timedOut: timedOut != 0})
	})
	onBoundIO = windows.NewCallback(func(result, n uint32, overlapped *windows.Overlapped) uintptr {
		op := operationOf(overlapped)
		return lookUp(op.context).run(0, op.completion(result, n))
	})
)

func (k kernel32) queueUserWorkItem(cb callback) {
	k.do("QueueUserWorkItem", onWorkItem, k.bind(environment{}, cb), 0)
}

// A k32Registration is removed by a function that takes a completion event.
type k32Registration func(event uintptr)

func (r k32Registration) remove()                      { r(0) }
func (r k32Registration) removeAndWait()               { r(uintptr(windows.InvalidHandle)) }
func (r k32Registration) removeThenRaise(event signal) { r(handleOf(event)) }

func (k kernel32) registerWait(on signal, timeout time.Duration, how recurrence, cb callback) registration {
	const executeOnlyOnce = 8
	var handle uintptr
	k.do("RegisterWaitForSingleObject", uintptr(unsafe.Pointer(&handle)), handleOf(on),
		onWaitOrTimer, k.bind(environment{}, cb), milliseconds(timeout), executeOnlyOnce*toBOOL(how))
	return k32Registration(func(event uintptr) { k.do("UnregisterWaitEx", handle, event) })
}

type k32TimerQueue struct {
	kernel32
	k32Registration
	handle uintptr
}

func (k kernel32) newTimerQueue() timerQueue {
	handle := k.create("CreateTimerQueue")
	return k32TimerQueue{k, func(event uintptr) { k.do("DeleteTimerQueueEx", handle, event) }, handle}
}

type k32QueueTimer struct {
	k32Registration
	queue  k32TimerQueue
	handle uintptr
}

func (q k32TimerQueue) newTimer(due, period time.Duration, cb callback) queueTimer {
	var handle uintptr
	q.do("CreateTimerQueueTimer", uintptr(unsafe.Pointer(&handle)), q.handle,
		onWaitOrTimer, q.bind(environment{}, cb), milliseconds(due), milliseconds(period), 0)
	return k32QueueTimer{func(event uintptr) { q.do("DeleteTimerQueueTimer", q.handle, handle, event) }, q, handle}
}

func (t k32QueueTimer) change(due, period time.Duration) {
	t.queue.do("ChangeTimerQueueTimer", t.queue.handle, t.handle, milliseconds(due), milliseconds(period))
}

type k32BoundPipe struct {
	k32Pipe
	context uintptr
}

func (k kernel32) bindIOCompletion(p pipe, cb callback) reader {
	bound := k32BoundPipe{p.(k32Pipe), k.bind(environment{}, cb)}
	k.do("BindIoCompletionCallback", uintptr(bound.near), onBoundIO, 0)
	return bound
}

func (p k32BoundPipe) read(tag string, size int) {
	p.begin(windows.ReadFile, operation{tag, make([]byte, size), p.context})
}
