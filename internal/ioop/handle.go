// Package ioop performs one handle's reads and writes in the background. It knows nothing of
// pools: it only reports to a Sink.
//
// Operations queue in three lanes: reads, writes, and positioned reads. A lane has a goroutine
// for each operation in flight, blocked in Go's poller if the handle allows, and none when it
// is empty, except as linger says. Every operation is completed under the handle's lock, by whoever removes it from
// its lane, and so exactly once.
package ioop

import (
	"context"
	"errors"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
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
	// Complete takes the result of an operation that Begin let start, and reports whether it has posted a callback. If so,
	// the sink must call Rest later. If late is set, the operation is to have no callback.
	Complete(op *Op, n int, err error, late bool) (posted bool)
	// Settle wakes whoever waits for the operations. It is called after Complete, and any other change to the answer of Owes.
	Settle()
	// WritesCut says that a drain has ended with writes unfinished.
	WritesCut()
}

// readAtsInFlight is how many positioned reads a handle overlaps.
const readAtsInFlight = 8

// Handle performs the operations on one target. It needs Init before use.
type Handle struct {
	target any
	can    [kinds]bool
	file   *file                                  // nil unless the target is an *os.File
	device func(context.Context, Op) (int, error) // nil unless the target is an overlapped handle of Windows
	sink   Sink

	mu                     xsync.Mutex
	handshake              *handshake // nil unless one may be unfinished
	reads, writes, readAts lane
	posted                 bool       // what the last Complete reported
	lingering, asleep      bool       // a goroutine is in linger; and nobody has woken it
	wake                   chan *lane // for the goroutine that lingers; nil tells it to end
	tags                   tags
	watchdog               *time.Timer // is set while an interrupted operation may yet return
	drain                  drain
	flush                  flush
}

type lane struct {
	waiting, running list.List[*operation]
	// owed counts the operations in both lists that have not been abandoned. It is written under the lock.
	owed          xsync.Int32
	vacant        int // how many more goroutines there may be
	serve         func()
	unused        *operation
	setDeadline   func(time.Time) error // nil without deadlines
	deadlineIsSet bool
}

type operation struct {
	Op
	lane   *lane
	node   list.Node[*operation]
	tagged tagged
	number uint64 // of a write

	running   bool
	stop      context.CancelFunc // interrupts it in place of a deadline; may be nil
	aborted   bool
	checks    int    // how often the watchdog has found it still running since then
	cutsUpTo  uint64 // if it is cut short, so are the writes up to this number
	abandoned bool
}

func (h *Handle) lanes() [3]*lane { return [...]*lane{&h.reads, &h.writes, &h.readAts} }

// Start begins op, or queues it behind its lane's.
func (h *Handle) Start(op Op) error {
	if !h.can[op.Kind] {
		return errs.Invalid("this handle, of type %T, does not support the operation", h.target)
	}
	if op.Off < 0 {
		return errs.Invalid("offset %d", op.Off)
	}
	l := [kinds]*lane{Read: &h.reads, ReadAt: &h.readAts, Write: &h.writes, WriteAt: &h.writes}[op.Kind]
	h.mu.Lock()
	defer h.mu.Unlock()
	if start, err := h.sink.Begin(); !start {
		if err == nil && l == &h.writes {
			h.flush.failed(errs.ErrCanceled)
		}
		return err
	}
	h.add(l, op)
	if l.vacant == 0 {
		return nil
	}
	l.vacant--
	if !h.wakeLingerer(l) {
		if l.serve == nil {
			l.serve = func() { h.serve(l) } // once, since a closure would be allocated for each go statement
		}
		go l.serve()
	}
	return nil
}

func (h *Handle) add(l *lane, op Op) {
	o := l.unused
	l.unused = nil
	if o == nil {
		o = new(operation)
	}
	o.Op, o.lane, o.node.Value = op, l, o
	if l == &h.writes {
		o.number = h.flush.accepted()
	}
	l.waiting.PushBack(&o.node)
	l.owed.Add(1)
	h.tags.add(o)
	h.fitTags()
}

func (h *Handle) serve(l *lane) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var o *operation
	defer func() {
		if value := recover(); value != nil {
			errs.Crash(errs.Panic(value)) // before any waiter wakes
		} else if l != nil { // the target has called runtime.Goexit
			h.finish(o, 0, errs.ErrGoexit)
			go h.serve(l)
		}
	}()
	for ; l != nil; l = h.linger() {
		for h.posted = false; l.waiting.Front() != nil; {
			o = l.waiting.Front().Value
			l.waiting.Remove(&o.node)
			l.running.PushBack(&o.node)
			o.running = true
			h.setDeadlines()
			n, err := h.perform(o)
			h.finish(o, n, err)
		}
		l.vacant++
	}
}

// linger keeps a goroutine that has just posted a completion until that callback has ended, since it will probably
// start the next operation, and a new goroutine would have to grow its stack again. It returns the lane to serve.
func (h *Handle) linger() *lane {
	if !h.posted || h.lingering || h.drain.begun {
		return nil
	}
	if h.wake == nil {
		h.wake = make(chan *lane, 1)
	}
	h.lingering, h.asleep = true, true
	h.mu.Unlock()
	l := <-h.wake
	h.mu.Lock()
	h.lingering = false
	return l
}

func (h *Handle) wakeLingerer(l *lane) (woken bool) {
	woken = h.asleep
	if woken {
		h.asleep = false
		h.wake <- l
	}
	return woken
}

// Rest ends the goroutine that lingers, if there is one. Call it once a completion's callback has ended or been cancelled.
func (h *Handle) Rest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wakeLingerer(nil)
}

// finish completes an operation that has been performed, and those that were aborted behind it.
func (h *Handle) finish(o *operation, n int, err error) {
	l, cutsUpTo := o.lane, uint64(0)
	if o.aborted && err != nil && err != errs.ErrCanceled { //nolint:errorlint // only the bare one is from perform
		cutsUpTo = o.cutsUpTo
	}
	if o.aborted && (errs.IsTimeout(err) || errors.Is(err, context.Canceled)) {
		err = errs.ErrCanceled
	}
	h.complete(o, n, err)
	h.completeAborted(l, cutsUpTo)
	h.review()
}

// completeAborted completes the waiting operations that are aborted, which come first, and the writes up to a number.
func (h *Handle) completeAborted(l *lane, upTo uint64) {
	for n := l.waiting.Front(); n != nil && (n.Value.aborted || upTo > 0 && n.Value.number <= upTo); n = l.waiting.Front() {
		h.complete(n.Value, 0, errs.ErrCanceled)
	}
}

// complete removes o from its lane, and gives its result to the sink. Call review afterwards.
func (h *Handle) complete(o *operation, n int, err error) {
	l := o.lane
	if o.running {
		l.running.Remove(&o.node)
	} else {
		l.waiting.Remove(&o.node)
	}
	h.tags.remove(o)
	if l == &h.writes && !o.abandoned {
		h.flush.ended(l, err)
	}
	h.setDeadlines() // before the handle's owner hears, and uses it
	h.posted = h.sink.Complete(&o.Op, n, err, o.abandoned && h.drain.final)
	if !o.abandoned {
		l.owed.Add(-1)
	}
	h.sink.Settle()
	*o, l.unused = operation{}, o
}

// Owes reports whether a write is unfinished, or with reads set any operation. It leaves out what is abandoned.
func (h *Handle) Owes(reads bool) bool {
	return h.writes.owed.Load() > 0 || reads && h.reads.owed.Load()+h.readAts.owed.Load() > 0
}
