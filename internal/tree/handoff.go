package tree

import "github.com/threadpool/threadpool/internal/runq"

// A callback that finds a root pool's queues clear and a worker dozing goes straight to that worker, with a permit:
// the submitter does what the worker would have done on waking. As it has made that worker the only searcher, the
// root's one slot for a claim is its own until the worker has emptied it.
//
// The worker may have to wait for a processor, and meanwhile no queue shows the callback. So that nothing less urgent
// overtakes it, it is handed off only while no other is running, and whoever would start one without a searcher asks
// workers.Group.Handing first.

// MayHandOff reports whether HandOff is worth trying.
func (p *Pool[J]) MayHandOff() bool {
	return p.root.Workers.Dozing() && p.parent == nil && !p.Searching() && p.queues.Permits.Held() == 0
}

// HandOff reports whether it has given a worker the callback of q that claim fills in. That is called with the permit
// held, and must report false if the pool is closing. It counts nothing.
func (p *Pool[J]) HandOff(q *runq.Queue[J], claim func(*runq.Claim[J]) bool) bool {
	r := p.root
	if p.queues.Timed() || !q.Clear() {
		return false
	}
	w := r.Workers.TakeDozer()
	if w == nil {
		return false
	}
	if w.Active(q.Rank()) && p.queues.Permits.Held() == 0 && w.Acquire() {
		if claim(&r.handed) {
			w.Hand(q.Rank())
			return true
		}
		p.Release()
	}
	w.Rouse()
	return false
}

func (p *Pool[J]) handOffFunction(q *runq.Queue[J], job J) bool {
	return p.HandOff(q, func(c *runq.Claim[J]) bool {
		if p.Closing() {
			return false
		}
		c.Job, c.Queue, c.Flags = job, q, runq.Function|runq.HoldsRoom|runq.Ownerless
		return true
	})
}

func (p *Pool[J]) handOffEntry(e *runq.Entry[J], flags runq.Flags) bool {
	return flags&(runq.OnCaller|runq.Uncounted) == 0 && p.HandOff(e.Queue(), func(c *runq.Claim[J]) bool { return e.StealHeld(c, flags) })
}

// TakeHanded moves the claim that a worker has been handed to c.
func (r *Root[J]) TakeHanded(c *runq.Claim[J]) {
	from := &r.handed
	c.Job, c.Queue, c.Source, c.Flags = from.Job, from.Queue, from.Source, from.Flags
	var none J
	from.Job, from.Source = none, nil
}
