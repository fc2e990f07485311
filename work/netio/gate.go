package netio

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
)

// gate lets calls use one direction of a socket, one at a time.
//
// A deadline interrupts every call that is in the socket. So only the call that has taken the gate goes in, and
// the rest wait outside, where each can leave by itself. If that call's context ends, interrupt sets a deadline
// in the past. The call waits for it to have done so, and clears the deadline, before it frees the gate.
// So there is no deadline when a call goes in, and none is set on behalf of a call that has returned.
type gate struct {
	setDeadline func(time.Time) error
	taken       chan struct{} // full while a call is in the socket
	interrupt   func()
	interrupted chan struct{} // interrupt's last act is to send on this
}

// init clears any deadline that the socket has, which also shows whether it can have one.
func (g *gate) init(socket any, setDeadline func(time.Time) error) error {
	if err := setDeadline(time.Time{}); err != nil {
		return fmt.Errorf("%w: %T takes no deadline: %w", errs.ErrInvalid, socket, err)
	}
	g.setDeadline, g.taken, g.interrupted = setDeadline, make(chan struct{}, 1), make(chan struct{}, 1)
	g.interrupt = func() {
		_ = setDeadline(time.Unix(1, 0)) // fails once the socket is closed, which ends the call too
		g.interrupted <- struct{}{}
	}
	return nil
}

// do makes a call on the socket once the gate is free, unless ctx ends first.
func (g *gate) do(ctx context.Context, name string, call func() error) (err error) {
	if err := g.take(ctx); err != nil {
		return errs.In(name, err)
	}
	defer func() { <-g.taken }()
	if ctx.Done() == nil {
		return call()
	}
	stop := context.AfterFunc(ctx, g.interrupt)
	defer func() {
		if stop() {
			return
		}
		<-g.interrupted
		_ = g.setDeadline(time.Time{}) // fails once the socket is closed, as later calls will
		if errs.IsTimeout(err) {
			err = ctx.Err()
		}
	}()
	return call()
}

// take waits until the gate is free and takes it, or returns why it cannot.
func (g *gate) take(ctx context.Context) error {
	if g.taken == nil {
		return errs.Invalid("a zero value, which has no socket")
	}
	if err := errs.OfContext(ctx); err != nil {
		return err
	}
	select {
	case g.taken <- struct{}{}: // much cheaper than the select below
		return nil
	default:
	}
	select {
	case g.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkNotNil refuses a nil interface, and a nil pointer such as a failed net.ListenUDP returns.
func checkNotNil(socket any) error {
	if v := reflect.ValueOf(socket); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return errs.Invalid("nil socket")
	}
	return nil
}
