package work

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
)

// Local gives each worker, of any pool, its own value, which its callbacks can use without
// a lock. It does the job of Win32's thread-local storage. A worker keeps its value until
// it ends, so make a Local once and not for each callback.
//
// The default pool keeps no idle worker, so there a value may be opened and closed for every
// callback, and nothing waits for the close. Use a pool of your own.
type Local[T any] struct {
	key   sched.LocalKey
	open  func() (T, error)
	close func(T)
}

// NewLocal returns a Local whose values come from open: TlsAlloc. Each worker passes its values to
// close, which may be nil, as it ends: newest first, before its thread's exit hooks.
func NewLocal[T any](open func() (T, error), close func(T)) *Local[T] { //nolint:revive // close is the natural name
	return &Local[T]{open: open, close: close}
}

// Get returns the value of the worker that runs the callback: TlsGetValue. It calls open, there and
// then, at that worker's first Get and again after open has failed.
//
// With a nil i it finds the innermost callback that the calling goroutine is in, such as the body of a loop. Outside any it
// gives pool.ErrInvalid.
func (l *Local[T]) Get(i *Instance) (T, error) {
	var zero T
	w := sched.Current()
	if i != nil {
		w = i.frame("Local.Get").Worker()
	} else if w == nil || !w.InCallback() {
		return zero, errs.In("Local.Get", errs.Invalid("nil Instance, outside a callback"))
	}
	if v := w.Local(&l.key); v != nil {
		return v.(*localValue[T]).value, nil
	}
	if l.open == nil {
		return zero, errs.In("Local.Get", errs.Invalid("nil open function"))
	}
	value, err := l.open()
	if err != nil {
		return zero, err
	}
	w.SetLocal(&l.key, &localValue[T]{value, l.close})
	return value, nil
}

type localValue[T any] struct {
	value T
	close func(T)
}

func (v *localValue[T]) Close() {
	if v.close != nil {
		v.close(v.value)
	}
}
