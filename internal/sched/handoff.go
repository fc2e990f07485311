package sched

import "github.com/threadpool/threadpool/internal/runq"

// A callback that finds a root pool's queues clear and a worker dozing goes straight to that worker, with a permit:
// the submitter does what the worker would have done on waking. As it has made that worker the only searcher, the
// root's one slot for a claim is its own until the worker has emptied it.

// MayHandOff reports whether HandOff is worth trying.
func (p *Pool) MayHandOff() bool { return p.root.workers.Dozing() && p.parent == nil }

// HandOff reports whether it has given a worker the callback of q that claim fills in. That is called with the permit
// held, and must report false if the pool is closing. It counts nothing.
func (p *Pool) HandOff(q *Queue, claim func(*Claim) bool) bool {
	r := p.root
	if p.queues.Timed() || !q.Clear() {
		return false
	}
	w := r.workers.TakeDozer()
	if w == nil {
		return false
	}
	handed := w.Active(q.Rank()) && w.Acquire()
	if handed {
		if handed = claim(&r.handed); handed {
			r.handOffs.Add(1)
		} else {
			r.releaseFor(p)
		}
	}
	w.Rouse(handed)
	return handed
}

func (p *Pool) handOffFunction(q *Queue, job Job) bool {
	return p.HandOff(q, func(c *Claim) bool {
		if p.Closing() {
			return false
		}
		c.Job, c.Queue, c.Flags = job, q, runq.Function|runq.HoldsRoom|runq.Ownerless
		return true
	})
}

func (p *Pool) handOffEntry(e *Entry, flags runq.Flags) bool {
	return flags&(runq.OnCaller|runq.Uncounted) == 0 && p.HandOff(e.Queue(), func(c *Claim) bool { return e.StealHeld(c, flags) })
}

// claimHanded is claimNext for a worker that has been handed a callback.
func (f *Frame) claimHanded() {
	from := &f.worker.root.handed
	f.claim.Job, f.claim.Queue, f.claim.Source, f.claim.Flags = from.Job, from.Queue, from.Source, from.Flags
	f.last, from.Job, from.Source = from.Queue, nil, nil
}

// doze reports whether the worker has given up its permit, and must sleep.
func (w *Worker) doze() bool {
	if w.root.idler.Idle != nil || w.pace.Crowded || !w.member.Doze() {
		return false
	}
	w.phase = parked
	w.root.releaseFor(w.root.pool)
	return true
}
