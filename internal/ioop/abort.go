package ioop

import (
	"time"

	"github.com/threadpool/threadpool/internal/errs"
)

// An operation that is running is interrupted through its context if it has one, and otherwise by a deadline in the
// past. That may do nothing: a write can be waiting in a read that its protocol needs, and some handles only pretend
// to have deadlines. So a watchdog checks on it. After one check the watchdog uses the other direction's deadline too,
// if that is free, and after allChecks it gives up. It counts checks and not time, so that a slow process waits longer.
const (
	checkInterval = 100 * time.Millisecond
	allChecks     = 10
)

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

// setDeadlines sets or clears the deadlines that interrupt operations. Call it after any change to what is running or aborted.
func (h *Handle) setDeadlines() {
	h.reads.followAborts(&h.writes)
	h.writes.followAborts(&h.reads)
}

func (l *lane) followAborts(other *lane) {
	own, others := l.running.Front(), other.running.Front()
	set := own != nil && own.Value.needsDeadline() || own == nil && others != nil && others.Value.needsDeadline() && others.Value.checks > 0
	if set == l.deadlineIsSet || l.setDeadline == nil {
		return
	}
	var deadline time.Time
	l.deadlineIsSet = set
	if set {
		deadline = time.Unix(1, 0)
	}
	_ = l.setDeadline(deadline) // a closed handle ends the operation by itself
}

func (o *operation) needsDeadline() bool { return o.aborted && o.stop == nil }

// returnsSoon reports whether o is running, has been aborted, and is expected to heed that.
func (o *operation) returnsSoon() bool { return o.aborted && o.checks < allChecks }

// interrupt aborts an operation that is running.
func (h *Handle) interrupt(o *operation) {
	if o.aborted {
		return
	}
	o.aborted = true
	switch {
	case o.stop != nil:
		o.stop()
	case o.lane.setDeadline == nil:
		o.checks = allChecks
		return
	}
	h.setDeadlines()
	if h.watchdog == nil {
		h.watchdog = time.AfterFunc(checkInterval, h.check)
	}
}

func (h *Handle) check() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for o := range h.eachRunning {
		if o.returnsSoon() {
			o.checks++
			h.completeAborted(o.lane, 0)
		}
	}
	h.setDeadlines()
	h.review()
	if h.watchdog != nil {
		h.watchdog.Reset(checkInterval)
	}
}

func (h *Handle) eachRunning(yield func(*operation) bool) {
	for _, l := range h.lanes() {
		for n := l.running.Front(); n != nil; n = n.Next() {
			if !yield(n.Value) {
				return
			}
		}
	}
}

// Abort makes every unfinished operation complete soon, in order, except one that has started and cannot be
// interrupted.
func (h *Handle) Abort() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.abortReads()
	h.abortWrites()
	h.review()
}

func (h *Handle) abortReads() {
	h.abortLane(&h.reads)
	h.abortLane(&h.readAts)
}

func (h *Handle) abortWrites() {
	if d := &h.drain; d.begun && !d.cut && h.Owes(false) {
		d.cut = true
		h.sink.WritesCut()
	}
	h.abortLane(&h.writes)
}

// abortLane aborts all of a lane's operations. To keep the order, those that wait complete after a running one that returns soon.
func (h *Handle) abortLane(l *lane) {
	soon := false
	for n := l.running.Front(); n != nil; n = n.Next() {
		h.interrupt(n.Value)
		soon = soon || n.Value.returnsSoon()
	}
	for n := l.waiting.Front(); n != nil; n = n.Next() {
		n.Value.aborted = true
	}
	if !soon {
		h.completeAborted(l, 0)
	}
}

// Cancel aborts the operations with a tag, and reports whether there are any.
func (h *Handle) Cancel(tag any) (matched bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, o := range h.tagged(tag) {
		matched = true
		if !o.running {
			h.complete(o, 0, errs.ErrCanceled)
			continue
		}
		h.interrupt(o)
		if o.Kind == Write {
			o.cutsUpTo = h.flush.last
		}
	}
	h.review()
	return matched
}
