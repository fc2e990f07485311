package conformance_test

import (
	"runtime"
	"time"

	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

// A driver is a thread pool implementation, in the shape of the Win32 API. No
// method returns an error: a call that fails says so in the transcript, where no
// scenario can overlook it.
type driver interface {
	newPool() threadPool
	newGroup() cleanupGroup
	submit(environment, callback)
	newWork(environment, callback) workObject
	newTimer(environment, callback) timerObject
	newWait(environment, callback) waitObject
	newIO(environment, pipe, callback) ioObject

	newEvent(reset) signal
	newSemaphore(limit int) signal
	newMutex() lock
	newCriticalSection() lock
	newPipe(access) pipe

	queueUserWorkItem(callback)
	registerWait(on signal, timeout time.Duration, how recurrence, cb callback) registration
	newTimerQueue() timerQueue
	bindIOCompletion(pipe, callback) reader
}

// The words for failures, which both drivers share.
const (
	aborted     = "aborted"
	closed      = "refused as closed"
	deadlock    = "refused as a deadlock"
	endOfStream = "end of stream"
	invalid     = "refused as invalid"
)

type environment struct {
	pool                 threadPool
	priority             priority.Level
	group                cleanupGroup
	onCancel             func()
	finalize             func()
	runsLong, persistent bool
}

func (e environment) at(level priority.Level) environment {
	e.priority = level
	return e
}

func (e environment) in(group cleanupGroup, onCancel func()) environment {
	e.group, e.onCancel = group, onCancel
	return e
}

type callback func(call)

// A call is what a callback is given. Each kind of object fills in its part.
type call struct {
	instance
	self     object
	timedOut bool

	tag, data string
	failure   string // empty if the I/O operation succeeded
}

type instance interface {
	mayRunLong() bool
	disassociate()
	raiseOnReturn(signal)
	lockUntilReturn(lock)
	worker() uint32
}

type threadPool interface {
	setMin(int)
	setMax(int)
	workers() int
	close()
}

type cleanupGroup interface {
	closeMembers(pending)
	close()
}

// pending says what a wait does with callbacks that have not started.
type pending bool

const (
	runPending    pending = false
	cancelPending pending = true
)

type object interface {
	wait(pending)
	close()
}

type workObject interface {
	object
	submit()
}

type timerObject interface {
	object
	set(work.Schedule)
	stop()
	isSet() bool
	setEx(work.Schedule) (prevented bool)
	stopEx() (prevented bool)
}

type waitObject interface {
	object
	set(on signal, timeout time.Duration)
	setUntil(on signal, deadline time.Time)
	stop()
	setEx(on signal) (prevented bool)
	stopEx() (prevented bool)
}

type reader interface {
	read(tag string, size int)
}

type ioObject interface {
	object
	reader
	write(tag, data string)
	abort()
}

// A signal is an event or a semaphore.
type signal interface {
	raise()
	tryTake() bool
}

type reset bool

const (
	autoReset   reset = false
	manualReset reset = true
)

type lock interface {
	isFree() bool
}

// tryLock takes and gives back a lock, on one thread in case it belongs to that.
func tryLock(take func() bool, giveBack func()) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if !take() {
		return false
	}
	giveBack()
	return true
}

// A pipe has a near end, for an I/O object, and a far end with these methods.
type pipe interface {
	send(data string)
	receive(size int) string
	hangUp()
}

// access is what the near end of a pipe may do.
type access bool

const (
	readOnly  access = false
	readWrite access = true
)

type recurrence bool

const (
	repeatedly recurrence = false
	onlyOnce   recurrence = true
)

// A registration is a wait or timer of the legacy API.
type registration interface {
	remove()
	removeAndWait()
	removeThenRaise(event signal)
}

type timerQueue interface {
	newTimer(due, period time.Duration, cb callback) queueTimer
	removeAndWait()
}

type queueTimer interface {
	registration
	change(due, period time.Duration)
}
