package ioop

import (
	"context"
	"io"
	"os"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
)

// threads has a unit for each operation that may block a thread. The runtime aborts a process at 10,000 of those.
var threads = sema.New(2048)

// file is a target that Go's poller may not be serving.
type file struct {
	*os.File
	stream bool // a read may wait for input
}

func newFile(f *os.File) *file {
	info, err := f.Stat()
	return &file{f, err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket|os.ModeCharDevice) != 0}
}

// holdsThread reports whether an operation of the lane would block in the system, where deadlines do not reach.
func (h *Handle) holdsThread(l *lane) bool {
	return h.file != nil && (l.setDeadline == nil || blocks(h.file.File))
}

// perform needs the lock, and lets go of it meanwhile.
func (h *Handle) perform(o *operation) (int, error) {
	if h.holdsThread(o.lane) {
		if !h.takeThread(o) {
			o.cutsUpTo = 0 // it has not started
			return 0, errs.ErrCanceled
		}
		defer threads.Free(1)
	}
	op := o.Op
	h.mu.Unlock()
	defer h.mu.Lock()
	switch op.Kind {
	case Read:
		return h.target.(io.Reader).Read(op.Buf)
	case Write:
		return h.target.(io.Writer).Write(op.Buf)
	case WriteAt:
		return h.target.(io.WriterAt).WriteAt(op.Buf, op.Off)
	default:
		return h.target.(io.ReaderAt).ReadAt(op.Buf, op.Off)
	}
}

// takeThread does what waiting it can before o goes into the system, and reports false if o is aborted meanwhile.
func (h *Handle) takeThread(o *operation) bool {
	needsInput := o.Kind == Read && h.file.stream && len(o.Buf) > 0 && canAwaitInput
	if !needsInput && threads.TryTake(1) {
		return true
	}
	var ctx context.Context
	ctx, o.stopWait = context.WithCancel(context.Background())
	h.mu.Unlock()
	if needsInput {
		awaitInput(ctx, h.file.File)
	}
	taken := ctx.Err() == nil && threads.Acquire(ctx, false) == nil
	h.mu.Lock()
	if taken && o.aborted {
		threads.Free(1)
	}
	return taken && !o.aborted
}
