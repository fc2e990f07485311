package ioop

import (
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// flush keeps track of the writes for those who wait for them. Writes are numbered from 1 as they are accepted.
type flush struct {
	last    uint64
	err     error // the first since the last flush
	waiters list.List[*FlushWait]
}

// FlushWait is a wait for the writes that a handle had accepted when it began.
type FlushWait struct {
	Signal xsync.Signal // is notified once it is Done
	done   xsync.Bool
	upTo   uint64
	node   list.Node[*FlushWait]
}

// Done reports whether those writes have ended.
func (w *FlushWait) Done() bool { return w.done.Load() }

func (f *flush) accepted() (number uint64) {
	f.last++
	return f.last
}

func (f *flush) failed(err error) {
	if f.err == nil {
		f.err = err
	}
}

// ended records the error of a write that has completed or been abandoned, and wakes the waiters whose writes have all ended.
func (f *flush) ended(writes *lane, err error) {
	f.failed(err)
	for n := f.waiters.Front(); n != nil && !writes.hasUpTo(n.Value.upTo); n = f.waiters.Front() {
		f.waiters.Remove(n)
		n.Value.done.Store(true)
		n.Value.Signal.Notify()
	}
}

func (l *lane) hasUpTo(number uint64) bool {
	oldest := l.running.Front()
	if oldest == nil || oldest.Value.abandoned {
		oldest = l.waiting.Front()
	}
	return oldest != nil && oldest.Value.number <= number
}

// BeginFlush makes w wait for the writes that have been accepted so far.
func (h *Handle) BeginFlush(w *FlushWait) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.upTo, w.node.Value = h.flush.last, w
	h.flush.waiters.PushBack(&w.node)
	h.flush.ended(&h.writes, nil)
}

// EndFlush ends w. If the wait succeeded, it returns the first error of a write since the last wait that succeeded.
func (h *Handle) EndFlush(w *FlushWait, succeeded bool) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.flush.waiters.Remove(&w.node)
	if succeeded {
		err, h.flush.err = h.flush.err, nil
	}
	return err
}
