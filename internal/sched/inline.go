package sched

import "github.com/threadpool/threadpool/internal/runq"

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

// MayRun reports whether the worker, which may be nil, holds the permits to run a callback of p.
func (w *Worker) MayRun(p *Pool) bool { return w != nil && w.root == p.root && w.runsOn(p) }

// RunInline runs a queued entry inside the current callback, if it may and nobody has taken it, and
// reports whether it did.
func (w *Worker) RunInline(e *Entry, owner Owner) bool {
	q := e.Queue()
	if top := w.innermost(); q == nil || top == nil || top.claim.Queue != q && !w.MayRun(PoolOf(q)) {
		return false
	}
	f := w.push()
	if !e.Steal(&f.claim, w.deque(q)) {
		return false
	}
	f.owner, f.inline = owner, true
	f.run(false)
	return true
}

// RunUnqueued runs a callback of the root pool that has been in no queue.
func (w *Worker) RunUnqueued(job Job, owner Owner) {
	if w.phase == searching && w.member.Acquire() { // called from an Idler, with no permit yet
		defer w.release()
	}
	f := w.push()
	f.claim, f.owner = Claim{Job: job, Flags: runq.Uncounted}, owner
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
	if w.phase == searching && w.member.Acquire() { // called from an Idler, with no permit yet
		defer w.release()
	}
	f := w.push()
	defer f.leaveQueue()
	for ; int64(ran) < n && f.claimNext(); ran++ {
		f.run(false)
	}
	return ran
}
