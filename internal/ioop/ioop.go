// Package ioop performs one handle's reads and writes in the background. It knows nothing of
// pools: it only reports to a Sink.
//
// Operations queue in three lanes: reads, writes, and positioned reads. A lane has a goroutine
// for each operation in flight, blocked in Go's poller if the handle allows, and none when it
// is empty. Every operation is completed under the handle's lock, by whoever removes it from
// its lane, and so exactly once.
package ioop

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Kind is what an operation does.
type Kind uint8

// The kinds.
const (
	Read Kind = iota
	Write
	ReadAt
	WriteAt
	kinds
)

// Op is one operation.
type Op struct {
	Kind Kind
	Buf  []byte
	Off  int64
	Tag  any
}

// Sink accounts for a handle's operations. It is called under the handle's lock.
type Sink interface {
	// Begin reports whether an operation may start.
	Begin() (start bool, err error)
	// Complete follows each Begin that said so.
	Complete(op Op, n int, err error)
}

// A positioned read holds a thread for as long as the disk takes.
const (
	readAtsPerHandle  = 8
	readAtsPerProcess = 1024
)

var diskThreads = func() *sema.Semaphore {
	s := new(sema.Semaphore)
	s.Init(readAtsPerProcess, readAtsPerProcess, sema.OldestFirst)
	return s
}()

// Handle needs Init before use.
type Handle struct {
	target any
	can    [kinds]bool
	sink   Sink

	mu                     xsync.Mutex
	reads, writes, readAts lane
}

type lane struct {
	waiting     []Op
	running     int
	setDeadline func(time.Time) error // nil if nothing can interrupt the lane

	// While the running operation is being interrupted:
	interrupted bool
	doomed      int    // how many of the waiting ones are aborted too
	release     func() // to call once they have all completed
}

// Init finds out what target can do.
func (h *Handle) Init(target any, sink Sink) error {
	h.target, h.sink, h.can = target, sink, abilities(target)
	if h.can == [kinds]bool{} {
		return errs.Invalid("a handle of type %T can neither read nor write", target)
	}
	return nil
}

// OwnDeadlines clears the target's deadlines, and notes whether it has any.
func (h *Handle) OwnDeadlines() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if d, ok := h.target.(interface{ SetReadDeadline(time.Time) error }); ok && d.SetReadDeadline(time.Time{}) == nil {
		h.reads.setDeadline = d.SetReadDeadline
	}
	if d, ok := h.target.(interface{ SetWriteDeadline(time.Time) error }); ok && d.SetWriteDeadline(time.Time{}) == nil {
		h.writes.setDeadline = d.SetWriteDeadline
	}
}

// Start begins op, or queues it behind its lane's.
func (h *Handle) Start(op Op) error {
	if !h.can[op.Kind] {
		return errs.Invalid("this handle, of type %T, does not support the operation", h.target)
	}
	if op.Off < 0 {
		return errs.Invalid("offset %d", op.Off)
	}
	l, width := &h.writes, 1
	switch op.Kind {
	case Read:
		l = &h.reads
	case ReadAt:
		l, width = &h.readAts, readAtsPerHandle
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if start, err := h.sink.Begin(); !start {
		return err
	}
	if l.running == width {
		l.waiting = append(l.waiting, op)
		return nil
	}
	l.running++
	go h.run(l, op)
	return nil
}

func (h *Handle) run(l *lane, op Op) {
	for more := true; more; {
		n, err := h.perform(op)
		op, more = h.finish(l, op, n, err)
	}
}

func (h *Handle) perform(op Op) (int, error) {
	switch op.Kind {
	case Read:
		return h.target.(io.Reader).Read(op.Buf)
	case Write:
		return h.target.(io.Writer).Write(op.Buf)
	case WriteAt:
		return h.target.(io.WriterAt).WriteAt(op.Buf, op.Off)
	default:
		if !diskThreads.TryAcquire() {
			_ = diskThreads.Acquire(context.Background()) // nothing can end it
		}
		defer diskThreads.Release(1)
		return h.target.(io.ReaderAt).ReadAt(op.Buf, op.Off)
	}
}

// finish completes op, and returns the lane's next.
func (h *Handle) finish(l *lane, op Op, n int, err error) (next Op, more bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.interrupted {
		_ = l.setDeadline(time.Time{}) // fails only on a closed handle
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = errs.ErrCanceled
		}
	}
	h.sink.Complete(op, n, err)
	h.abortWaiting(l, l.doomed)
	if l.release != nil {
		l.release()
	}
	l.interrupted, l.doomed, l.release = false, 0, nil
	if len(l.waiting) == 0 {
		l.running--
		return Op{}, false
	}
	return l.pop(), true
}

func (l *lane) pop() (op Op) {
	op, l.waiting[0] = l.waiting[0], op
	if l.waiting = l.waiting[1:]; len(l.waiting) == 0 {
		l.waiting = nil
	}
	return op
}

func (h *Handle) abortWaiting(l *lane, n int) {
	for range n {
		h.sink.Complete(l.pop(), 0, errs.ErrCanceled)
	}
}

// Abort makes every unfinished operation complete soon, in order, except one that has started
// and cannot be interrupted. If hold is not nil it is called for each lane whose completions
// are still on their way, and what it returns is called after them.
func (h *Handle) Abort(hold func() (release func())) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range [...]*lane{&h.reads, &h.writes, &h.readAts} {
		if l.running > 0 && l.setDeadline != nil {
			l.interrupted = true
			_ = l.setDeadline(time.Unix(1, 0)) // a closed handle ends the operation by itself
		}
		if !l.interrupted || blocks(h.target) {
			h.abortWaiting(l, len(l.waiting))
		} else if hold != nil && l.release == nil {
			l.release = hold()
		}
		l.doomed = len(l.waiting)
	}
}
