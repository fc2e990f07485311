package ioop

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
)

// perform does o's read or write. It needs the lock, and lets go of it meanwhile. It gives ErrCanceled itself if o was
// aborted before it reached the target.
func (h *Handle) perform(o *operation) (int, error) {
	if h.handshake != nil {
		_, _ = h.unlocked(o, h.handshake.await)
		if o.aborted {
			return 0, errs.ErrCanceled
		}
		h.handshake = nil
	}
	switch {
	case h.device != nil:
		return h.unlocked(o, h.device)
	case h.file != nil && (o.lane.setDeadline == nil || blocks(h.file.File)): // deadlines do not reach it
		return h.unlocked(o, h.file.perform)
	}
	op := o.Op
	h.mu.Unlock()
	defer h.mu.Lock()
	return transfer(h.target, op)
}

// unlocked calls step without the lock. Meanwhile an abort of o ends step's context, and sets no deadline.
func (h *Handle) unlocked(o *operation, step func(context.Context, Op) (int, error)) (int, error) {
	ctx, stop := context.WithCancel(context.Background())
	op := o.Op
	o.stop = stop
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		o.stop = nil
	}()
	return step(ctx, op)
}

func transfer(target any, op Op) (int, error) {
	switch op.Kind {
	case Read:
		return target.(io.Reader).Read(op.Buf)
	case Write:
		return target.(io.Writer).Write(op.Buf)
	case WriteAt:
		return target.(io.WriterAt).WriteAt(op.Buf, op.Off)
	default:
		return target.(io.ReaderAt).ReadAt(op.Buf, op.Off)
	}
}

// threads has a unit for each operation that may block a thread. The runtime aborts a process at 10,000 of those.
var threads = sema.New(2048)

// file is a target that Go's poller may not be serving.
type file struct {
	*os.File
	stream bool // a read may wait for input
}

// perform does op on the file. A system call blocks a thread, so it first waits for input without one, where it can.
func (f *file) perform(ctx context.Context, op Op) (int, error) {
	if op.Kind == Read && f.stream && len(op.Buf) > 0 {
		if err := awaitInput(ctx, f.File); err != nil {
			return 0, err
		}
	}
	if !threads.TryTake(1) && threads.Acquire(ctx, false) != nil {
		return 0, errs.ErrCanceled
	}
	defer threads.Free(1)
	if ctx.Err() != nil {
		return 0, errs.ErrCanceled
	}
	return f.transfer(ctx, op)
}

// handshake is the handshake of a target like a tls.Conn. Interrupting it would break the target for good, so it runs on a
// goroutine of its own. The operations wait for that, and each can be aborted meanwhile. Only a close stops the handshake,
// once no write needs it.
type handshake struct {
	begin, stop func()
	ended       chan struct{}
}

func newHandshake(shake func(context.Context) error) *handshake {
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	run := func() {
		defer close(ended)
		_ = shake(ctx) // reads and writes repeat its error
	}
	return &handshake{begin: sync.OnceFunc(func() { go run() }), stop: stop, ended: ended}
}

func (s *handshake) await(ctx context.Context, _ Op) (int, error) {
	s.begin()
	select {
	case <-s.ended:
	case <-ctx.Done():
	}
	return 0, nil
}
