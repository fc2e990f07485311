package work

import (
	"context"

	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
)

// Instance stands for one running callback: Win32's TP_CALLBACK_INSTANCE. It belongs to
// that callback's goroutine, and only Context may be called from another. Using it after
// the callback has returned panics. It must not be copied.
type Instance struct {
	instance sched.Instance //nolint:unused // reached through sched.As
}

// instance returns the Instance for cb, which is about to be called in f.
func instance[F any](f *sched.Frame, cb F) *Instance {
	return sched.As[Instance](f.Instance(sched.Code(cb)))
}

func (i *Instance) frame(call string) *sched.Frame { return sched.As[sched.Instance](i).Frame(call) }

// MayRunLong says that this callback is not to hold back others however long it computes,
// and reports whether the maximum lets another start beside it: CallbackMayRunLong. As in
// Win32, only a callback's first call checks, and later ones return true. A callback that
// blocks needs no such warning.
func (i *Instance) MayRunLong() bool { return i.frame("Instance.MayRunLong").MayRunLong() }

// Disassociate stops this callback from counting for its object's WaitForCallbacks, which
// it may then call itself: DisassociateCurrentThreadFromCallback. It still occupies its
// worker, and its pool and cleanup group still wait for it. In a callback that belongs to
// no object it does nothing.
func (i *Instance) Disassociate() { object.Disassociate(i.frame("Instance.Disassociate")) }

// OnReturn runs fn on the worker after the callback, as a defer in it would: last first,
// after a panic too, and before any waiter wakes. It stands for SetEventWhenCallbackReturns
// and the four functions like it. A nil fn panics.
func (i *Instance) OnReturn(fn func()) {
	f := i.frame("Instance.OnReturn")
	if fn == nil {
		panic("Instance.OnReturn: nil function")
	}
	f.OnReturn(fn)
}

// Context returns a context that ends with the pool's, or when a cancelling close of the
// cleanup group covers this callback; a cancelling WaitForCallbacks does not end it. It is
// for use during the callback, and afterwards may never end. Win32 has no counterpart.
func (i *Instance) Context() context.Context { return i.frame("Instance.Context").Context() }
