package tree

import (
	"runtime/debug"

	"github.com/threadpool/threadpool/internal/errs"
)

// PanicError describes a panic that is being recovered. Unless it is to be repeated verbatim, one that a Call has
// relayed keeps its first stack.
func PanicError(value any, verbatim bool) *errs.PanicError {
	if pe, relayed := value.(*errs.PanicError); relayed && pe != nil && !verbatim {
		return pe
	}
	return &errs.PanicError{Value: value, Stack: debug.Stack()}
}

// Report passes a panic to the pool's handler, or else ends the process.
func (p *Pool[J]) Report(pe *errs.PanicError) {
	if p.own.OnPanic == nil {
		errs.Crash(pe.Value, pe.Stack)
	}
	defer func() {
		if value := recover(); value != nil {
			errs.Crash(value, debug.Stack())
		}
	}()
	p.own.OnPanic(pe)
}

// Recover is deferred around code of the user's that is on no worker. It treats a panic as a callback's, and makes it
// the error.
func (p *Pool[J]) Recover(err *error) {
	if value := recover(); value != nil {
		pe := PanicError(value, false)
		*err = pe
		p.panicked.Add(1)
		p.Report(pe)
	}
}
