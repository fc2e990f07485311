package work

import (
	"cmp"
	"context"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/await"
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

	Offset int64 // of a ReadAt or WriteAt
}

// IO queues its callback each time a read or write on a handle completes: Win32's TP_IO. It
// starts the operations itself, so there is no StartThreadpoolIo or CancelThreadpoolIo to pair
// with them. An operation in flight holds a goroutine, but no worker.
//
// Reads are performed in order, as are writes, positioned or not; up to 8 ReadAts are in flight
// at once. Each operation that is accepted completes exactly once.
//
// It aborts operations through the handle's SetReadDeadline and SetWriteDeadline, and so owns its deadlines; they
// must not block, and SetDeadline alone is not used. On Unix a read from a blocking *os.File, such as standard
// input, can be aborted too, unless another reader takes the input first; a timeout of the file's own, such as a
// terminal's VTIME, still applies. On Windows so can an operation on an overlapped handle or on an anonymous pipe, such
// as a child's standard output, though the system may count none of what an aborted write has sent to a pipe. Anything
// else that has started runs to its end: an operation on a regular *os.File, on an overlapped one after its Fd was
// called, or on a handle without working deadlines. Closing the pool waits a second at most for such a read, whose
// callback then counts as cancelled.
//
// A TLS connection's handshake goes on when the operations that are waiting for it are aborted. Closing the IO stops it
// once no write needs it, and crypto/tls then closes the connection. After the handshake, a connection is of no use once
// a write on it has been aborted.
//
// At most 2,048 operations in a process hold a thread, on files that cannot be polled. Others of that kind wait.
type IO struct {
	object  object.Operator[Completion]
	cb      func(*Instance, *IO, Completion)
	handle  ioop.Handle
	closing scope.Listener // of the pool
	overdue scope.Listener // of its drain
}

// NewIO binds a handle to the environment: CreateThreadpoolIo. The handle is an io.Reader,
// Writer, ReaderAt or WriterAt; anything else gives pool.ErrInvalid. The pool keeps the IO until
// one of them is closed. Closing the handle is the caller's job.
//
// On Windows, handle may be a windows.Handle opened with FILE_FLAG_OVERLAPPED: a file, a pipe or a device. Its reads
// and writes hold no thread, do not wait for each other, and can be aborted; each is as an overlapped.Do. A file has no
// position, so it needs ReadAt and WriteAt. The end of a file or a pipe is io.EOF, and other errors are the system's.
// An empty message, or a serial port's timeout, is a Read of no bytes with no error. Keep the handle open until the
// operations have ended, since Windows reuses its number.
func NewIO(handle any, cb func(*Instance, *IO, Completion), env environ.CallbackEnviron) (*IO, error) {
	if cb == nil {
		return nil, errs.In("work.NewIO", errs.ErrNilCallback)
	}
	o := &IO{cb: cb}
	body := (*ioBody)(o)
	o.closing.Value = body.poolClosing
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
	o.handle.Abort()
	return nil
}

// Cancel is [IO.Abort] for the operations with this tag, and reports whether there are any: CancelIoEx. Nil is a
// tag like any other, and one that cannot be compared matches nothing. Cutting short a Write that has started also
// aborts the writes behind it, which would leave a gap in the stream; nothing else is disturbed.
func (o *IO) Cancel(tag any) bool { return o.handle.Cancel(tag) }

// Flush waits until the writes that have been accepted so far have ended, or until ctx ends, and returns the first
// error of a write since the last Flush. An aborted write is one. It needs no worker, does not wait for callbacks,
// and works after Close. Unlike FlushFileBuffers it does not sync a file.
func (o *IO) Flush(ctx context.Context) error {
	w := new(flushWait)
	o.handle.BeginFlush(&w.FlushWait)
	wait := await.Wait{Call: "IO.Flush", Pool: o.object.Pool(), Target: w, Signal: &w.Signal}
	err := wait.Run(ctx)
	return errs.In("IO.Flush", cmp.Or(o.handle.EndFlush(&w.FlushWait, err == nil), err))
}

// flushWait is the target of a Flush. It waits for no callback, and so needs no worker.
type flushWait struct{ ioop.FlushWait }

func (*flushWait) Covers(*sched.Frame) bool { return false }
func (*flushWait) Needs() await.Need        { return await.Need{} }

// WaitForCallbacks is [Work.WaitForCallbacks] for an IO, and waits for its unfinished operations
// too: WaitForThreadpoolIoCallbacks. With cancelPending it aborts them and discards their
// completions, and returns nil only once no buffer is in use.
func (o *IO) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return o.object.Wait(ctx, "IO.WaitForCallbacks", cancelPending)
}

// Close refuses new operations and aborts the reads. Accepted writes go on for 10 seconds, and are then aborted too.
// All their callbacks still run. It is otherwise [Work.Close]: CloseThreadpoolIo. It neither waits nor closes the
// handle: call [IO.Flush] before closing that.
func (o *IO) Close() error {
	o.object.Close()
	return nil
}

// ioBody is IO as the core and the handle see it.
type ioBody IO

func (o *ioBody) Run(f *sched.Frame) {
	defer o.handle.Rest()
	o.cb(instance(f, o.cb), (*IO)(o), o.object.Results.Next())
}

func (o *ioBody) Disarm()                { o.drain(nil) }
func (o *ioBody) AbortAll()              { o.handle.Abort() }
func (o *ioBody) Owes(closing bool) bool { return o.handle.Owes(closing) }
func (o *ioBody) Begin() (bool, error)   { return o.object.Owe() }
func (o *ioBody) Settle()                { o.object.Settle() }
func (o *ioBody) WritesCut()             { o.object.CutShort() }

func (o *ioBody) Drop(n int) (tidy func()) {
	o.object.Results.Drop(n)
	return o.handle.Rest
}

// drain aborts the reads, and lets the writes go on until the deadline of the close. hold may be nil.
func (o *ioBody) drain(hold func() func()) {
	deadline, byGroup := o.object.Drain()
	o.handle.Close(ioop.Closing{Deadline: deadline, Final: byGroup, Hold: hold})
}

// poolClosing drains the handle, and keeps the pool open for its completions. It aborts the writes once the pool's time
// for them is up.
func (o *ioBody) poolClosing() {
	inTime := o.object.Pool().InTime()
	o.overdue.Value = o.handle.Expire
	o.drain(func() func() {
		unhold := o.object.HoldOpen()
		inTime.Add(&o.overdue)
		return func() {
			inTime.Remove(&o.overdue)
			unhold()
		}
	})
	if inTime.Ended() {
		o.handle.Expire()
	}
}

func (o *ioBody) Dispose() {
	o.cb = nil
	o.object.Pool().Open().Remove(&o.closing)
}

// Complete queues the callback for an operation that has ended, or counts it as cancelled if it is late.
func (o *ioBody) Complete(op *ioop.Op, n int, err error, late bool) (posted bool) {
	if late {
		o.object.Drop()
	} else {
		posted = o.object.Deliver(Completion{Buf: op.Buf, N: n, Err: err, Tag: op.Tag, Offset: op.Off})
	}
	o.object.Repay()
	return posted
}
