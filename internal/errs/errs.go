// Package errs defines the errors of every package in the module. Package pool
// exports them.
package errs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// The sentinels are documented where package pool exports them.
var (
	ErrClosed      = errors.New("closed")
	ErrInvalid     = errors.New("invalid argument")
	ErrQueueFull   = errors.New("queue is full")
	ErrThreadLimit = errors.New("too many threads")
	ErrDeadlock    = errors.New("the wait would deadlock")
	ErrCanceled    = errors.New("callback canceled")
	ErrGoexit      = errors.New("callback called runtime.Goexit")
)

// The refusals that many calls share.
var (
	ErrNilCallback = Invalid("nil callback")
	ErrNilContext  = Invalid("nil context")
)

// Panicked begins the text of the error for a panic.
const Panicked = "callback panicked: "

// Panic returns the error for a panic that is being recovered. Package pool sets it, since that error's type is its own.
var Panic func(value any) error

// Invalid returns an ErrInvalid that says what was wrong.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// OfContext returns ctx.Err(), or ErrInvalid for a nil context.
func OfContext(ctx context.Context) error {
	if ctx == nil {
		return ErrNilContext
	}
	return ctx.Err()
}

// IsTimeout reports whether err is what a handle gives when its deadline has passed. Some have an error of their own for that.
func IsTimeout(err error) bool {
	timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && timeout.Timeout() || errors.Is(err, os.ErrDeadlineExceeded)
}

// CanceledBy returns an error that matches ErrCanceled and that of ctx, which has ended.
func CanceledBy(ctx context.Context) error { return fmt.Errorf("%w: %w", ErrCanceled, ctx.Err()) }

// CutShort returns the error of a close, under ctx, that has left accepted work undone.
func CutShort(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded // though ctx's own timer may not have run yet
	}
	return fmt.Errorf("%w: accepted writes were aborted, or values were left behind a refused Retry", ErrCanceled)
}

// In names the public call that failed with err. It returns nil, and the errors
// of a context, as they are.
//
// Errors, panics and the text of a cycle all name a call in one way. A function is package.Function, as in "pool.New", and
// a method is Type.Method, as in "Pool.Wait". Where two packages have a type of one name, the package comes first, as in
// "serialpool.Pool.Wait" and "throttle.Semaphore.Acquire"; only pool.Pool goes without. An option is one of a call's values,
// and so has its bare name.
func In(call string, err error) error {
	if err == nil {
		return nil
	}
	return name(call, err)
}

func name(call string, err error) error {
	if err == context.Canceled || err == context.DeadlineExceeded { //nolint:errorlint // only the bare ones
		return err
	}
	return &callError{call, err}
}

// callError is an error with the name of its call. It formats late, because an overloaded pool refuses at a high rate.
type callError struct {
	call string
	err  error
}

func (e *callError) Error() string { return e.call + ": " + e.err.Error() }
func (e *callError) Unwrap() error { return e.err }

// Crash ends the process with the error of a panic. It panics on a new goroutine and blocks this one, because unwinding
// would run the deferred calls of any enclosing callback, which might recover, or wake a waiter who then exits first.
func Crash(err error) {
	go panic(strings.TrimPrefix(err.Error(), Panicked))
	select {}
}

// CrashOnPanic ends the process if the goroutine is panicking. Defer it around code whose panic nobody may handle.
func CrashOnPanic() {
	if value := recover(); value != nil {
		Crash(Panic(value))
	}
}
