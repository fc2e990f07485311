package ioop

import (
	"time"

	"github.com/threadpool/threadpool/internal/errs"
)

// drainTime is how long a close with no deadline lets writes go on.
const drainTime = 10 * time.Second

// Closing describes one close of a handle's object, group or pool.
type Closing struct {
	// Deadline is when to end the drain, or zero.
	Deadline time.Time
	// Final says that what is abandoned must have no callback.
	Final bool
	// Hold, if not nil, is called if the close has to wait for an operation, and unhold once it no longer has to. A close
	// does not wait for a read that cannot be interrupted.
	Hold func() (unhold func())
}

// drain is the closing of a handle. Reads are aborted as it begins, and writes as it expires. From then on
// whatever does not heed that is abandoned: it still has its buffer, but only a wait for the object itself covers it.
type drain struct {
	begun, expired bool
	final          bool
	cut            bool // the sink's WritesCut has been called
	deadline       time.Time
	timer          *time.Timer
	unhold         func()
}

// Close begins the drain, or else may shorten it. The sink must be refusing new operations.
func (h *Handle) Close(c Closing) {
	h.mu.Lock()
	defer h.mu.Unlock()
	d := &h.drain
	if !d.begun && c.Deadline.IsZero() {
		c.Deadline = time.Now().Add(drainTime)
	}
	if !d.begun || !c.Deadline.IsZero() && c.Deadline.Before(d.deadline) {
		d.deadline = c.Deadline
	}
	d.begun, d.final = true, d.final || c.Final
	h.abortReads()
	if left := time.Until(d.deadline); left <= 0 {
		h.expire()
	} else if d.timer != nil {
		d.timer.Reset(left)
	} else if h.Owes(true) {
		d.timer = time.AfterFunc(left, h.Expire)
	}
	if c.Hold != nil && d.unhold == nil && h.delaysClose() {
		d.unhold = c.Hold()
	}
	h.review()
}

// Expire ends the drain that has begun.
func (h *Handle) Expire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.expire()
	h.review()
}

func (h *Handle) expire() {
	h.drain.expired = true
	h.abortWrites()
}

func (h *Handle) delaysClose() bool { return h.Owes(false) || h.anyReturnsSoon() }

func (h *Handle) anyReturnsSoon() bool {
	for o := range h.eachRunning {
		if o.returnsSoon() {
			return true
		}
	}
	return false
}

// review abandons the operations that have outlasted a drain, and ends whichever of the timers, the handshake and the hold
// are no longer needed. Call it after any change to the operations.
func (h *Handle) review() {
	h.fitTags()
	if h.watchdog != nil && !h.anyReturnsSoon() {
		h.watchdog.Stop()
		h.watchdog = nil
	}
	d := &h.drain
	if !d.begun {
		return
	}
	for o := range h.eachRunning {
		if d.expired && !o.abandoned && !o.returnsSoon() {
			h.abandon(o)
		}
	}
	if h.handshake != nil && !h.Owes(false) {
		h.handshake.stop()
	}
	if d.timer != nil && (d.expired || !h.Owes(true)) {
		d.timer.Stop()
		d.timer = nil
	}
	if d.unhold != nil && !h.delaysClose() {
		d.unhold()
		d.unhold = nil
	}
}

func (h *Handle) abandon(o *operation) {
	o.abandoned = true
	if o.lane == &h.writes {
		h.flush.ended(o.lane, errs.ErrCanceled)
	}
	o.lane.owed.Add(-1)
	h.sink.Settle()
}
