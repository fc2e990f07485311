package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// This file applies the rule of share.go to the queues, and says when a worker may go on with what it is running.
//
// A worker that has chosen between shares is on a turn, which lasts for one callback or for a few quick ones. Otherwise it
// goes on for as long as nothing else is queued, and reads no clock.

// turn is a worker's time on what it has chosen. A limited pool chooses too, so there is a charge for each queue that had a
// choice to make, and none if the worker is on no turn.
type turn struct {
	charges []charge
	began   time.Duration
	left    int // how many more callbacks it may have
}

// begin starts a turn, or if nothing else is waiting records that the worker is on none.
func (t *turn) begin(contested bool) {
	t.left = 0
	if contested {
		t.began, t.left = xsync.Now(), turnSteps
	}
}

// charge is the estimate that a share has paid for a turn, which endTurn corrects.
type charge struct {
	queue    *Queue
	share    *share
	estimate time.Duration
}

// claimShare claims from the share that is next. It needs the lock, and a backlog that is ready.
func (q *Queue) claimShare(c *Claim) (ok bool) {
	if !c.MayStart(q) {
		return false
	}
	s := q.shares
	s.set(&s.line, q.lineReady(), xsync.Now)
	contested := s.contested()
	payer, b := s.next()
	if b == nil {
		ok = q.claimLine(c)
	} else {
		c.queue, c.queuedAt = q, b.place.home.queuedAt
		ok = b.place.Source().Claim(c)
	}
	if ok && contested {
		t := &c.turn
		if len(t.charges) == 0 {
			t.begin(true)
		}
		t.charges = append(t.charges, charge{q, payer, s.begin(payer, t.began)})
	}
	if b != nil {
		b.place.sync()
	}
	return ok
}

// lasts counts a callback of the turn, and reports whether there may be another. Once the first few have proved quick it reads
// the clock only for some.
func (t *turn) lasts() bool {
	const stepsForEachRead = 4
	if t.left == 0 {
		return false
	}
	t.left--
	if (t.left > turnSteps-stepsForEachRead || t.left%stepsForEachRead == 0) && xsync.Now()-t.began >= turnTime {
		t.left = 0
	}
	return t.left > 0
}

// endTurn corrects the charges of a turn, if there is one. The worker must still have its permits. Time in which it was blocked
// is free, unless the pool was full and so kept other shares waiting.
func (w *Worker) endTurn(t *turn) {
	if len(t.charges) == 0 {
		return
	}
	now := xsync.Now()
	var computed time.Duration // stays 0 for a guest that the sizing policy does not watch
	if !w.isGuest || w.member.Entered() {
		computed = w.member.Computed(t.began, now)
	}
	w.root.mu.Lock()
	for _, c := range t.charges {
		q, cost := c.queue, computed
		s := q.shares
		if q.pool.Full() {
			s.fullUntil = now + turnTime // a worker that has just ended a turn may have let go of its permit for a moment
		}
		if s.fullUntil != 0 && now < s.fullUntil && (s.othersThan(c.share) || c.share != &s.line && q.lineReady()) {
			cost = now - t.began
		}
		s.end(c.share, c.estimate, cost, now)
	}
	w.root.mu.Unlock()
	clear(t.charges)
	t.charges = t.charges[:0]
}

// Contested reports whether others were waiting as the callback's turn began.
func (f *Frame) Contested() bool {
	return len(f.claim.turn.charges) > 0 || f.worker.takingPart && f.claim.turn.left > 0
}

// mayStayInLine reports whether the worker may take something else from the line of its callback's queue.
func (f *Frame) mayStayInLine(q *Queue) bool {
	if len(f.claim.turn.charges) != 0 {
		return f.claim.turn.lasts()
	}
	return q.readyBacklogs() == 0 && q.unopposed()
}

// MayRepeat reports whether the worker may start another callback of a source that is in the line and is ready.
func (f *Frame) MayRepeat() bool {
	q := f.claim.queue
	if !f.worker.member.Active(q.rank) || q.lineLength() != 1 {
		return false
	}
	return q.unrestricted() && q.readyBacklogs() == 0 && len(f.claim.turn.charges) == 0 || q.MayStart() && f.mayStayInLine(q)
}

// MayGoOn reports whether the worker may start another of a backlog's callbacks. A worker that is waiting for the backlog
// always may, since it would only return to that.
func (f *Frame) MayGoOn(b *Backlog) bool {
	w, q := f.worker, f.claim.queue
	switch {
	case f.outer == nil && len(f.claim.turn.charges) == 0 && w.member.Active(q.rank) && q.unrestricted() && b.sole(q) && q.ring.Empty():
		return true // the usual case, which makes no call
	case f.TakesPart():
		return f.mayKeepPart(b)
	case f.claim.flags&Streak != 0:
		if w.member.Watched() && w.longCallbacks == 0 { // the policy must hear that it is moving on
			w.member.Admit(q.rank)
			w.member.Relay()
		}
		return true
	case !f.ownsGoroutine() || !w.member.Active(q.rank) || !q.unrestricted() && !q.MayStart():
		return false
	case len(f.claim.turn.charges) != 0:
		return f.claim.turn.lasts() && (q.pool.Max() > 1 || b.unopposed(q))
	}
	return b.unopposed(q) && q.unopposed()
}

// unopposed reports whether nothing else waits in q, which is the backlog's queue.
func (b *Backlog) unopposed(q *Queue) bool { return b.sole(q) && q.ring.Empty() }

// sole is unopposed but for plain functions.
func (b *Backlog) sole(q *Queue) bool {
	others := q.summary.Load() >> 32
	return others == 0 || (others == 1 || others == oneBacklog) && b.placed.Load()
}

// unopposed reports whether nothing but q's own place waits in the queues above it, so that a worker may take from q again
// without going round through them.
func (q *Queue) unopposed() bool {
	for q.parent != nil && q.backlog.unopposed(q.parent) {
		q = q.parent
	}
	return q.parent == nil
}
