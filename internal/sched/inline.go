package sched

import (
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/tree"
)

// These are the ways to run something on a worker other than through its own loop.

// maxIdleFrames is how many frames a worker keeps for reuse after a deep recursion.
const maxIdleFrames = 64

// push returns the frame for a callback that is to run inside the current one, if there is one.
func (w *Worker) push() *Frame {
	top := w.top
	if top == nil {
		return &w.base
	}
	if top.inner != nil {
		return top.inner
	}
	f := &Frame{worker: w, outer: top, depth: top.depth + 1}
	if f.depth < maxIdleFrames {
		top.inner = f
	}
	return f
}

// MayHelp reports whether the worker, which may be nil, is one that could run a callback of p.
func (w *Worker) MayHelp(p *Pool) bool {
	w = w.Of(p)
	return w != nil && (w.phase == busy || w.phase == searching)
}

// CouldRun is MayHelp, and also reports false if a limited pool is full. The worker's next wait then ends when that
// has a permit again.
func (w *Worker) CouldRun(p *Pool) bool {
	if !w.MayHelp(p) {
		return false
	}
	w = w.Of(p)
	return !w.lacksPermit(p.Queues().AwaitPermit(w.nearestHeld(p).Queues()))
}

// MustRun reports whether a callback of p cannot start on another worker, for want of a permit that this one has.
// It needs MayHelp.
func (w *Worker) MustRun(p *Pool) bool {
	return w.Of(p).nearestHeld(p).Queues().Full() || p.Root().Config.Serial
}

// RunInline runs a queued entry inside the current callback or hook, and reports whether it did. It does not
// if the worker is another root pool's, if somebody has taken the entry, or if a limited pool is full.
func (w *Worker) RunInline(e *Entry, owner Owner) bool {
	switch q, top := e.Queue(), w.innermost(); {
	case q == nil || top == nil:
		return false
	case top.claim.Queue == q:
		return w.steal(e, owner, true)
	}
	p := tree.PoolOf(e.Queue())
	if !w.MayHelp(p) {
		return false
	}
	_, queued := e.Stage()
	w = w.Of(p)
	return queued && w.borrowAndRun(p, func(inline bool) bool { return w.steal(e, owner, inline) })
}

// RunHeld is RunInline for an entry that has not been submitted. It does not run it on a closing pool either.
func (w *Worker) RunHeld(e *Entry, owner Owner, flags runq.Flags) bool {
	p := tree.PoolOf(e.Queue())
	if !w.MayHelp(p) {
		return false
	}
	w = w.Of(p)
	return w.borrowAndRun(p, func(inline bool) bool {
		f := w.push()
		return e.StealHeld(&f.claim, flags|runq.Unqueued) && f.runFor(owner, inline)
	})
}

func (w *Worker) steal(e *Entry, owner Owner, inline bool) bool {
	f := w.push()
	return e.Steal(&f.claim, w.deque(e.Queue())) && f.runFor(owner, inline)
}

func (f *Frame) runFor(owner Owner, inline bool) (ran bool) {
	f.owner, f.inline = owner, inline
	f.run(false)
	return true
}

// borrowAndRun takes the permits for p that the worker lacks, and calls run. If a pool is full, the worker's next
// wait also ends when that has a permit again.
func (w *Worker) borrowAndRun(p *Pool, run func(inline bool) bool) bool {
	if w.acquireInHook() {
		defer w.release()
	}
	held := w.nearestHeld(p)
	if held != p {
		if w.lacksPermit(p.Queues().Borrow(held.Queues())) {
			return false
		}
	}
	return w.runBorrowed(p, held, run)
}

// lacksPermit reports whether freed is not nil, and makes the goroutine's next wait wake for it, in place of any other.
func (w *Worker) lacksPermit(freed <-chan struct{}) bool {
	for w.host != nil {
		w = w.host
	}
	w.permitFreed = freed
	return freed != nil
}

// nearestHeld returns p, or the first pool above it whose permit the worker has.
func (w *Worker) nearestHeld(p *Pool) *Pool {
	for p.Parent() != nil && !w.RunsOn(p) {
		p = p.Parent()
	}
	return p
}

// runBorrowed calls run, and then gives back the permits from p up to held.
func (w *Worker) runBorrowed(p, held *Pool, run func(inline bool) bool) bool {
	inline := w.seen.Running.Load() > 0
	if held != p {
		defer w.seen.Shown.Helping.Store(w.seen.Shown.Helping.Swap(p))
		defer w.root.Notify()
		defer w.leaveLimited(p, held)
		if inline {
			p.CountRunning(1, held)
			defer p.CountRunning(-1, held)
		}
	}
	return run(inline)
}

// acquireInHook takes the permit for a hook of an Idler's, if that has none yet.
func (w *Worker) acquireInHook() bool { return w.phase == searching && w.member.Acquire() }

// RunUnqueued runs a callback that belongs to a queue whose permits the worker has, but has not been in it.
func (w *Worker) RunUnqueued(q *Queue, job Job, owner Owner) {
	if w.acquireInHook() {
		defer w.release()
	}
	f := w.push()
	f.claim, f.owner, f.inline = Claim{Job: job, Queue: q, Flags: runq.Unqueued}, owner, w.seen.Running.Load() > 0
	f.run(false)
}

// Hook runs code of the user's that is not a callback, and is not counted as one. It returns the
// error of a handled panic.
func (w *Worker) Hook(fn func()) error {
	if w.top == nil {
		w.base.leaveQueue()
	}
	var h hook
	f := w.push()
	f.claim, f.owner, f.hook = Claim{Job: Func(fn)}, &h, true
	f.run(false)
	return h.err
}

type hook struct {
	Unrelated
	err error
}

func (h *hook) Finish(err error) { h.err = err }

// RunQueued runs at most n queued callbacks inside the current callback or hook, and returns how many.
// It is for a pool's only worker.
func (w *Worker) RunQueued(n int64) (ran int) {
	if w.acquireInHook() {
		defer w.release()
	}
	f := w.push()
	defer f.leaveQueue()
	for ; int64(ran) < n && f.claimNext(); ran++ {
		f.run(false)
	}
	return ran
}
