package sched

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/threadpool/threadpool/internal/xsync"
)

// This file lets a series of short steps (part.go) use every core: after one, the workers spin for a moment for the next.

// Waiters returns the spinner of those who wait for a step's last callback, or for a call to a pinned thread.
func (p *Pool) Waiters() *xsync.Spinner { return &p.root.waiters }

// stepper is what a worker remembers of the steps that it has joined, to decide whether to spin for the next.
type stepper struct {
	expectsStep bool
	idleStep    bool          // it spent too little of the last step in callbacks
	sawStep     time.Duration // when it saw the present step, or 0 if it knows of none
	stepBegan   time.Duration // when it began its latest turn in that step
	stepTook    time.Duration // the time in those turns, as opposed to joining and leaving
	drained     *Backlog      // whose place may be stale, or nil
	accepted    uint64        // its queue's count as it was drained
}

// ExpectStep lets the worker spin for another step, which may come soon since this one's waiter is awake and takes part. It
// also adds the turn that is ending to stepTook.
//
// If drained is not nil, it is a backlog that has nothing left to start, and may be used again for that step. ExpectStep reports
// whether the worker will spin without first removing its place.
func (f *Frame) ExpectStep(drained *Backlog) bool {
	w, q := f.worker, f.claim.queue
	w.expectsStep = f.ownsGoroutine()
	if w.expectsStep && w.sawStep != 0 {
		w.stepTook += xsync.Now() - w.stepBegan
	}
	if drained == nil || !w.expectsStep || !q.MayKeepPlace() || !w.root.steps.HasCredit() && !xsync.Checked {
		return false
	}
	w.drained, w.accepted = drained, q.accepted.Load()
	return true
}

// MayKeepPlace reports whether a loop in q may leave its place stale between steps, which then need neither the lock nor the
// cache lines under it. The place must be alone, or the next step would inherit its position. A worker that removes it has the
// root's permit, and so sees to whoever waits for the root to be idle; but it has no limited pool's. On a pinned pool a stale
// place could start a thread.
func (q *Queue) MayKeepPlace() bool {
	return q.parent == nil && !q.pool.Pinned() && q.pool.Max() > 1 && q.Len() <= 1
}

// stepHasCome reports whether anything is ready, not counting the place of a backlog that the worker has drained, unless that
// may have gained a callback since.
func (w *Worker) stepHasCome() bool {
	if w.drained == nil {
		return w.root.pool.Ready()
	}
	return w.drained.place.Queue().accepted.Load() != w.accepted || !w.drained.onlyReady()
}

// onlyReady reports whether nothing but the backlog waits in its pool, at any priority.
func (b *Backlog) onlyReady() bool {
	own := b.place.Queue()
	for q := range own.pool.eachQueue {
		if q != own && !q.empty() {
			return false
		}
	}
	return b.unopposed(own)
}

// awaitRestart spins for the next step of the backlog that the worker has drained. Unless that comes, and nothing else does, it
// removes the stale place: the worker might not look at it next, and meanwhile it would outrank lower priorities.
func (w *Worker) awaitRestart() {
	b := w.drained
	if !w.awaitStep() || !b.onlyReady() {
		b.place.Update(nil)
	}
	w.drained = nil
}

// stepping identifies the root pool whose step a guest has last taken part in. When that changes, the workers of the one before stop
// spinning, since the new one's may need their cores.
var stepping atomic.Uintptr

func (r *root) id() uintptr { return uintptr(unsafe.Pointer(r)) }

// beginStep notes the time at which the worker starts on what may be the next step. One that comes long after the last earns no
// credit, however useful the worker is in it, since no spin would have caught it.
func (w *Worker) beginStep() {
	w.stepBegan = xsync.Now()
	if w.sawStep != 0 {
		return
	}
	gaveUp := time.Duration(w.root.stepsGaveUp.Load())
	w.root.stepsGaveUp.Store(0)
	if xsync.IsRecent(gaveUp) {
		w.sawStep = w.stepBegan - joinTime
		w.root.steps.Woke(gaveUp)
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
	if !w.expectsStep || !w.member.Admitted() || p.permits.exceeded() || r.steps.HasCredit() && w.member.InTheWay() {
		w.expectsStep = false
		return false
	}
	if r.steps.HasCredit() || xsync.Checked { // otherwise it will not spin, and a searcher could not doze
		w.member.Search()
	}
	last := stepping.Load()
	ok, gaveUp := r.steps.Spin(func() bool {
		return w.stepHasCome() || p.Awaited() || stepping.Load() != last && stepping.Load() != r.id()
	})
	if !ok {
		r.stepsGaveUp.Store(int64(gaveUp))
	}
	if !ok || !w.stepHasCome() {
		w.expectsStep = false
		return false
	}
	w.sawStep = xsync.Now()
	w.expectsStep = !xsync.Checked // a checked build's clock may stand still, and then the worker would never stop spinning
	return true
}

// Awaited reports whether the pool is closing, or anybody waits for it to be idle. A worker that spins would delay either.
func (p *Pool) Awaited() bool { return p.changed.Armed() || p.Closing() }
