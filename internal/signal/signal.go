// Package signal watches the things that a Wait can wait on. It knows nothing of pools:
// a watch only calls a fire function.
package signal

import (
	"context"
	"reflect"

	"github.com/threadpool/threadpool/internal/errs"
)

// Watch is one wait for one signal.
type Watch interface {
	// Start calls fire, which must not block, at most once: when it has taken a signal.
	// If one is there already it does so before it returns.
	Start(fire func())
	// Stop ends the watch, started or not. When it returns, either fire has returned or
	// it will never be called and nothing has been taken.
	Stop()
}

// Expire stops a started watch whose time is up. If a signal is there, it is taken and fired first.
//
// Where the signaller itself calls fire, no signal can be there. Any other watch learns of its signal late, from a
// goroutine or the system, which a busy process may run after the timeout. Such a watch must have an expire method,
// which looks for itself.
func Expire(w Watch) {
	if late, ok := w.(interface{ expire() }); ok {
		late.expire()
	} else {
		w.Stop()
	}
}

// Source makes watches. It may fail, but takes no signal before one is started.
type Source func() (Watch, error)

// Waitable is implemented by Source, and by embedding one. Its method is unexported, so
// public types can have it without showing it.
type Waitable interface{ source() Source }

func (s Source) source() Source { return s }

var errNil = errs.Invalid("nil waitable")

// Open returns a watch on w.
func Open(w Waitable) (Watch, error) {
	if v := reflect.ValueOf(w); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() || w.source() == nil {
		return nil, errNil
	}
	return w.source()()
}

// Await blocks until it has taken a signal from w, or else until ctx ends.
func Await(ctx context.Context, w Waitable) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	watch, err := Open(w)
	if err != nil {
		return err
	}
	fired := make(chan struct{})
	watch.Start(func() { close(fired) })
	select {
	case <-fired:
		return nil
	case <-ctx.Done():
	}
	Expire(watch)
	select {
	case <-fired:
		return nil
	default:
		return ctx.Err()
	}
}
