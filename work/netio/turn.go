package netio

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
)

// turns lets calls use one direction of a socket, one at a time.
//
// A deadline interrupts every call that is in the socket. So only the call whose turn it is goes in, and the
// rest wait outside, where each can leave by itself. If that call's context ends, interrupt sets a deadline
// in the past. The call waits for it to have done so, and clears the deadline, before it gives up the turn.
// So there is no deadline when a turn begins, and none is set on behalf of a call that has returned.
type turns struct {
	setDeadline func(time.Time) error
	taken       chan struct{} // full while it is some call's turn
	interrupt   func()
	interrupted chan struct{} // interrupt's last act is to send on this
}

// init clears any deadline that the socket has, which also shows whether it can have one.
func (t *turns) init(socket any, setDeadline func(time.Time) error) error {
	if err := setDeadline(time.Time{}); err != nil {
		return fmt.Errorf("%w: %T takes no deadline: %w", errs.ErrInvalid, socket, err)
	}
	t.setDeadline, t.taken, t.interrupted = setDeadline, make(chan struct{}, 1), make(chan struct{}, 1)
	t.interrupt = func() {
		_ = setDeadline(time.Unix(1, 0)) // fails once the socket is closed, which ends the call too
		t.interrupted <- struct{}{}
	}
	return nil
}

// do makes a call on the socket in its turn, unless ctx ends first.
func (t *turns) do(ctx context.Context, name string, call func() error) (err error) {
	if err := t.take(ctx); err != nil {
		return errs.In(name, err)
	}
	defer func() { <-t.taken }()
	if ctx.Done() == nil {
		return call()
	}
	stop := context.AfterFunc(ctx, t.interrupt)
	defer func() {
		if stop() {
			return
		}
		<-t.interrupted
		_ = t.setDeadline(time.Time{}) // fails once the socket is closed, as later calls will
		if errs.IsTimeout(err) {
			err = ctx.Err()
		}
	}()
	return call()
}

func (t *turns) take(ctx context.Context) error {
	if t.taken == nil {
		return errs.Invalid("a zero value, which has no socket")
	}
	if err := errs.OfContext(ctx); err != nil {
		return err
	}
	select {
	case t.taken <- struct{}{}: // much cheaper than the select below
		return nil
	default:
	}
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkNotNil also refuses a nil pointer, such as a failed net.ListenUDP returns.
func checkNotNil(socket any) error {
	if v := reflect.ValueOf(socket); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return errs.Invalid("nil socket")
	}
	return nil
}
