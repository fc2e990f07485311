package dispatch

import "github.com/threadpool/threadpool/internal/caller"

// A wait that only its own caller could end is refused. To know, it has to learn which
// worker is calling, if any, which takes a walk of the stack or a system call. So it asks
// only when it is about to block, and some worker of the pool is in the user's code.

var workers caller.Registry[worker]

// caller returns the worker of p's root that is making this call, or nil.
func (p *Pool) caller() *worker {
	c := p.crew
	if c.serial != nil {
		return c.serial.caller()
	}
	if c.pool.state.load().busy() == 0 && c.inHooks.Load() == 0 && len(c.cfg.Inits) == 0 {
		return nil
	}
	if w := workers.Current(); w != nil && w.crew == c {
		return w
	}
	return nil
}

// frames yields the calling worker's running callbacks, innermost first. Like the
// methods built on it, it takes a nil worker for a caller that is none.
func (w *worker) frames(yield func(*Frame) bool) {
	if w == nil {
		return
	}
	for f := w.top; f != nil && yield(f); {
		f = f.outer
	}
}

// runsOn reports whether the worker is inside a callback of p, or of a pool that
// borrows from p.
func (w *worker) runsOn(p *Pool) bool {
	for f := range w.frames {
		if f.tally != nil && f.pool().within(p) {
			return true
		}
	}
	return false
}

// blocks reports whether nothing queued on p can start until the worker moves on.
func (w *worker) blocks(p *Pool) bool {
	if w == nil {
		return false
	}
	if w.crew.serial != nil {
		return true // even outside a callback: there is no other worker
	}
	for ; p != nil; p = p.parent {
		if p.state.load().max() == 1 && w.runsOn(p) {
			return true
		}
	}
	return false
}

// over reports whether p, or a pool above it, runs more callbacks than its maximum.
func (p *Pool) over() bool { return p != nil && (p.state.load().over() || p.parent.over()) }

// isIn reports whether the worker is inside t, or inside an attached child of it.
func (w *worker) isIn(t Task) bool {
	return w.holdsUp(func(job Job, _ bool) bool { return job == t })
}

// holdsUp reports whether the worker is inside a job for which is returns true, or
// inside an attached child of one. It tells is whether that job has been
// disassociated from its object.
func (w *worker) holdsUp(is func(job Job, detached bool) bool) bool {
	for f := range w.frames {
		for job, detached := f.job, f.detached; job != nil; {
			if is(job, detached) {
				return true
			}
			child, ok := job.(*part)
			if !ok || child.batch == nil {
				break
			}
			job, detached = child.batch.parent, child.batch.detached.Load()
		}
	}
	return false
}
