package sched

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/threadpool/threadpool/internal/xsync"
)

// This file lets short parallel steps use every core: the goroutine that waits for a step takes part in it, and the workers spin
// for a moment before the next.
//
// A waiter that is no worker takes part as a guest. It needs all that a worker would: the permits, a place among the active
// workers, and nothing more urgent queued. Taking those cannot strand a callback, since it gives them back as a worker does, and
// then looks at the queues. Nothing depends on its taking part, because a worker is on its way regardless.

// TakePart runs what take claims from q on the calling goroutine, if a worker could have started that; and for a backlog, which
// may be nil, it goes on until others have waited for a turn. It reports whether it ran anything. The goroutine is w, or with a
// nil w no worker. It does nothing for a worker of q's root, which has RunHere.
func (w *Worker) TakePart(q *Queue, b *Backlog, take func(*Claim) bool) (ran bool) {
	if q.pool.Pinned() || w.Of(q.pool) != nil {
		return false
	}
	for host := range w.Hosts {
		if host.Pool().Pinned() {
			return false
		}
	}
	if !q.MayStart() || !q.acquire(nil, nil) {
		return false
	}
	guest := w.enterAsGuest(q)
	defer guest.leaveGuest(q, nil)
	alone := q.alone(b)
	if !alone && !q.shared(b) || !guest.member.Enter(q.rank, alone) {
		return false
	}
	if id := q.pool.root.id(); b != nil && stepping.Load() != id {
		stepping.Store(id)
	}
	f := &guest.base
	f.claim.turn.begin(!alone)
	guest.takingPart = true
	for more := true; more; more = b != nil && f.MayGoOn(b) {
		f.claim.queue = q
		if !take(&f.claim) {
			break
		}
		ran = true
		guest.member.Relay()
		f.run(b != nil) //nolint:errcheck // its owner has been told
		f.claim.queue = q
	}
	f.claim.queue = nil
	return ran
}

// alone reports whether nothing waits in q or above it, other than a backlog or with a nil b one entry.
func (q *Queue) alone(b *Backlog) bool {
	if b == nil {
		return q.Len() <= 1 && q.unopposed()
	}
	return b.unopposed(q) && q.unopposed()
}

// shared reports whether only shares decide between a backlog in q, which may be nil, and whatever else waits: no pool of maximum
// 1 has an order that taking it would break.
func (q *Queue) shared(b *Backlog) bool {
	for ; q != nil; q, b = q.parent, &q.backlog {
		if b != nil && q.pool.Max() == 1 && !b.unopposed(q) {
			return false
		}
	}
	return true
}

// mayKeepPart is MayGoOn for a guest that takes part.
func (f *Frame) mayKeepPart(b *Backlog) bool {
	member, q := f.worker.member, f.claim.queue
	if !q.unrestricted() && !q.MayStart() || !q.alone(b) && !(q.shared(b) && f.claim.turn.lasts()) {
		return false
	}
	if member.Active(q.rank) {
		return true
	}
	admitted := member.Admit(q.rank)
	member.Relay()
	return admitted
}

// Waiters returns the spinner of those who wait for a step's last callback, or for a call to a pinned thread.
func (p *Pool) Waiters() *xsync.Spinner { return &p.root.waiters }

// stepper is a worker's part in a series of steps.
type stepper struct {
	expectsStep bool
	idleStep    bool          // it had too little of the last one
	sawStep     time.Duration // when it saw the present one, or 0 if it knows of none
	stepBegan   time.Duration // when it began its latest turn at that
	stepTook    time.Duration // in those turns, as opposed to coming and going
}

// ExpectStep says that the callback's waiter is awake and takes part, and so may soon have another step for the worker.
func (f *Frame) ExpectStep() {
	w := f.worker
	w.expectsStep = f.ownsGoroutine()
	if w.expectsStep && w.sawStep != 0 {
		w.stepTook += xsync.Now() - w.stepBegan
	}
}

// stepping identifies the root pool whose step a guest has last taken part in. When that changes, the workers of the one before stop
// spinning, since the new one's may need their cores.
var stepping atomic.Uintptr

func (r *root) id() uintptr { return uintptr(unsafe.Pointer(r)) }

// beginStep notes the time at which the worker starts on what may be the next step.
func (w *Worker) beginStep() {
	w.stepBegan = xsync.Now()
	if w.sawStep == 0 {
		w.sawStep = w.stepBegan - joinTime
		w.root.steps.Woke(w.root.stepsGaveUp.Swap(0))
	}
}

// joinTime is about what it costs a worker to join a step.
const joinTime = time.Microsecond

// awaitStep spins for the next step, and reports whether something is ready. The worker keeps its permit, and counts as a
// searcher, so that the step wakes nobody.
//
// A step is worth it if the worker spends more time in it than on joining and leaving it, which costs the waiter about as much.
//
// On many cores each worker spins only if it had a part in the last step. If the steps are too small for them all, those that get
// too little stop and use up the credit, so about as many spin as the steps keep busy. Between steps that are too far apart all
// fail once, and the budget then keeps them from spinning for ten times as long.
func (w *Worker) awaitStep() bool {
	r, p := w.root, w.root.pool
	if w.sawStep != 0 {
		useful := 2*w.stepTook > xsync.Now()-w.sawStep
		r.steps.Paid(useful)
		w.expectsStep = w.expectsStep && (useful || !w.idleStep)
		w.sawStep, w.stepTook, w.idleStep = 0, 0, !useful
	}
	if !w.expectsStep || !w.member.Admitted() || p.permits.exceeded() {
		return false
	}
	if r.steps.HasCredit() || xsync.Checked { // or else it may still doze
		w.member.Search()
	}
	last := stepping.Load()
	ok, gaveUp := r.steps.Spin(func() bool { return p.Ready() || p.Awaited() || stepping.Load() != last && stepping.Load() != r.id() })
	if !ok {
		r.stepsGaveUp.Store(gaveUp)
	}
	if !ok || !p.Ready() {
		return false
	}
	w.sawStep = xsync.Now()
	w.expectsStep = !xsync.Checked // whose clock stands still, and so would never end a run of steps in which it has no part
	return true
}

// Awaited reports whether anybody waits for the pool to be idle, which it is not while a worker spins.
func (p *Pool) Awaited() bool { return p.changed.Armed() || p.Closing() }
