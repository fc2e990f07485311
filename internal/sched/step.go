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
}

// ExpectStep lets the worker spin for another step, which may come soon since this one's waiter is awake and takes part. It
// also adds the turn that is ending to stepTook.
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
		w.root.steps.Woke(time.Duration(w.root.stepsGaveUp.Load()))
		w.root.stepsGaveUp.Store(0)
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
	if r.steps.HasCredit() || xsync.Checked { // otherwise it will not spin, and a searcher could not doze
		w.member.Search()
	}
	last := stepping.Load()
	ok, gaveUp := r.steps.Spin(func() bool { return p.Ready() || p.Awaited() || stepping.Load() != last && stepping.Load() != r.id() })
	if !ok {
		r.stepsGaveUp.Store(int64(gaveUp))
	}
	if !ok || !p.Ready() {
		return false
	}
	w.sawStep = xsync.Now()
	w.expectsStep = !xsync.Checked // a checked build's clock may stand still, and then the worker would never stop spinning
	return true
}

// Awaited reports whether the pool is closing, or anybody waits for it to be idle. A worker that spins would delay either.
func (p *Pool) Awaited() bool { return p.changed.Armed() || p.Closing() }
