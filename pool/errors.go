package pool

import (
	"fmt"
	"runtime/debug"

	"github.com/threadpool/threadpool/internal/errs"
)

// These are the errors of every package in the module, where Win32 has last-error codes
// or undefined behaviour. Most arrive wrapped with the name of the call, so test for
// them with errors.Is. A call that is refused changes nothing.
var (
	// ErrClosed means that the pool, object or group has begun to close.
	ErrClosed = errs.ErrClosed
	// ErrInvalid means a nil callback, an unknown priority, a number out of range,
	// contradictory options, or a call that this kind of pool or handle does not support.
	ErrInvalid = errs.ErrInvalid
	// ErrQueueFull means that the pool is at its queue limit, that a queue or a key is at its
	// capacity, or that a Work has 2^32-1 submissions pending.
	ErrQueueFull = errs.ErrQueueFull
	// ErrThreadLimit means that the process would have more than 4,096 pinned threads
	// or, on Windows, more than 129,024 waits on handles and overlapped operations. The Go
	// runtime aborts a process at 10,000 threads.
	ErrThreadLimit = errs.ErrThreadLimit
	// ErrDeadlock means that a wait could never have ended: a callback waited for itself, or
	// for something queued behind it in a pool with a maximum of 1, or callbacks of any pools
	// were blocked in waits of this module's that only they could end. Then one wait is refused,
	// and its error spells out the cycle. A cycle through a context with a deadline is left to
	// that. Waits on the program's own channels and locks are not seen, nor are those that a
	// callback makes on another goroutine, which includes an iterator under iter.Pull.
	ErrDeadlock = errs.ErrDeadlock
	// ErrCanceled is the outcome of a call or task that was discarded before it started,
	// and of an aborted I/O operation.
	ErrCanceled = errs.ErrCanceled
	// ErrGoexit is the outcome of a task that called runtime.Goexit.
	ErrGoexit = errs.ErrGoexit
)

// PanicError is a panic that was recovered from a callback. Win32 has no counterpart.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // the callback's stack, as debug.Stack formats it
}

// Error gives the value and then the stack, which a repeated panic would otherwise lose.
func (e *PanicError) Error() string {
	return fmt.Sprintf("%s%v\n\n%s", errs.Panicked, e.Value, e.Stack)
}

// Unwrap returns the value if it is an error, so that errors.Is and errors.As find it.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

func init() {
	errs.Panic = func(value any) error {
		if pe, relayed := value.(*PanicError); relayed && pe != nil {
			return pe // a Call has repeated it, and it keeps its first stack
		}
		return &PanicError{Value: value, Stack: debug.Stack()}
	}
}
