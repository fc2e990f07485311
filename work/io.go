package work

import (
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/ioop"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Completion is the outcome of one operation of an [IO].
type Completion struct {
	Buf []byte // the whole buffer that was passed, which is the caller's again
	N   int    // how many bytes were transferred, whatever Err is
	Err error  // the handle's error, or pool.ErrCanceled if the operation was aborted
	Tag any    // what was passed, in the place of Win32's OVERLAPPED pointer
}

// IO queues its callback each time a read or write on a handle completes: Win32's TP_IO. It
// starts the operations itself, so there is no StartThreadpoolIo or CancelThreadpoolIo to pair
// with them. An operation in flight holds a goroutine, but no worker.
//
// Reads are performed in order, as are writes, positioned or not; up to 8 ReadAts are in flight
// at once. Each operation that is accepted completes exactly once.
//
// It aborts operations through the handle's deadlines, which it therefore owns. Where those do
// not work, as on regular files and blocking pipes, an operation that has started runs to its
// end. Closing the pool does not wait for that one, and its callback then counts as cancelled.
type IO struct {
	object      object.Object
	completions object.Values[Completion]
	cb          func(*Instance, *IO, Completion)
	handle      ioop.Handle
	closing     scope.Listener // of the pool
}

// NewIO binds a handle to the environment: CreateThreadpoolIo. The handle is an io.Reader,
// Writer, ReaderAt or WriterAt; anything else gives pool.ErrInvalid. The pool keeps the IO until
// one of them is closed. Closing the handle is the caller's job.
func NewIO(handle any, cb func(*Instance, *IO, Completion), env environ.CallbackEnviron) (*IO, error) {
	if cb == nil {
		return nil, errs.In("work.NewIO", errs.ErrNilCallback)
	}
	o := &IO{cb: cb}
	body := (*ioBody)(o)
	o.closing.Value = func() { o.handle.Abort(o.object.HoldOpen) }
	if err := o.handle.Init(handle, body); err != nil {
		return nil, errs.In("work.NewIO", err)
	}
	if err := o.object.Init(bind.Env(env), body, func() { o.object.Pool().Open().Add(&o.closing) }); err != nil {
		return nil, errs.In("work.NewIO", err)
	}
	o.handle.OwnDeadlines()
	return o, nil
}

// Read starts one Read of the handle, which may be short, and returns: an overlapped ReadFile.
// The buffer belongs to the operation until it completes. Like the other three, it gives
// pool.ErrInvalid if the handle cannot do it, and after an error there is no completion.
func (o *IO) Read(buf []byte, tag any) error {
	return errs.In("IO.Read", o.handle.Start(ioop.Op{Kind: ioop.Read, Buf: buf, Tag: tag}))
}

// Write is [IO.Read] for one Write: an overlapped WriteFile.
func (o *IO) Write(buf []byte, tag any) error {
	return errs.In("IO.Write", o.handle.Start(ioop.Op{Kind: ioop.Write, Buf: buf, Tag: tag}))
}

// ReadAt is [IO.Read] for one ReadAt: ReadFile with an offset.
func (o *IO) ReadAt(buf []byte, off int64, tag any) error {
	return errs.In("IO.ReadAt", o.handle.Start(ioop.Op{Kind: ioop.ReadAt, Buf: buf, Off: off, Tag: tag}))
}

// WriteAt is [IO.Read] for one WriteAt: WriteFile with an offset.
func (o *IO) WriteAt(buf []byte, off int64, tag any) error {
	return errs.In("IO.WriteAt", o.handle.Start(ioop.Op{Kind: ioop.WriteAt, Buf: buf, Off: off, Tag: tag}))
}

// Abort makes the unfinished operations complete with pool.ErrCanceled, and does not wait for
// that: CancelIo. One that finishes first keeps its own result. The IO stays usable.
func (o *IO) Abort() error {
	if o.object.Closed() {
		return errs.In("IO.Abort", errs.ErrClosed)
	}
	o.handle.Abort(nil)
	return nil
}

// WaitForCallbacks is [Work.WaitForCallbacks] for an IO, and waits for its unfinished operations
// too: WaitForThreadpoolIoCallbacks. With cancelPending it aborts them and discards their
// completions, and returns nil only once no buffer is in use.
func (o *IO) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return o.object.Wait(ctx, "IO.WaitForCallbacks", cancelPending)
}

// Close refuses new operations and aborts the unfinished ones, whose callbacks still run. It is
// otherwise [Work.Close]: CloseThreadpoolIo. It does not close the handle.
func (o *IO) Close() error {
	o.object.Close()
	return nil
}

// ioBody is IO as the core and the handle see it.
type ioBody IO

func (o *ioBody) Run(f *sched.Frame)   { o.cb(instance(f), (*IO)(o), o.completions.Next()) }
func (o *ioBody) Disarm()              { o.AbortAll() }
func (o *ioBody) AbortAll()            { o.handle.Abort(nil) }
func (o *ioBody) Drop(n int)           { o.completions.Drop(n) }
func (o *ioBody) Begin() (bool, error) { return o.object.Owe() }

func (o *ioBody) Release() {
	o.cb = nil
	o.object.Pool().Open().Remove(&o.closing)
}

func (o *ioBody) Complete(op ioop.Op, n int, err error) {
	o.completions.Deliver(&o.object, Completion{Buf: op.Buf, N: n, Err: err, Tag: op.Tag})
	o.object.Repay()
}
