package sched

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/pace"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/priority"
)

// Func is the job of a plain function.
type Func func()

// Run calls the function.
func (fn Func) Run(*Frame) { fn() }

// SubmitFunc is Submit for a plain function.
func (p *Pool) SubmitFunc(level priority.Level, fn Func) error {
	if fn == nil {
		return errs.ErrNilCallback
	}
	return p.submit(level, fn, false)
}

// Submit queues a job that has no owner: it runs whenever it is taken, and nobody waits for it in
// particular.
func (p *Pool) Submit(level priority.Level, job Job) error { return p.submit(level, job, false) }

// SubmitWithRoom is Submit for a caller that has taken a unit of the pool's Room, if it has one.
func (p *Pool) SubmitWithRoom(level priority.Level, job Job) error { return p.submit(level, job, true) }

func (p *Pool) submit(level priority.Level, job Job, hasRoom bool) (err error) {
	var q *Queue
	if rank := rankOf(level); rank < runq.Levels {
		q = p.queues.Existing(int(rank))
	}
	if q == nil {
		if q, err = p.Queue(level); err != nil {
			if hasRoom {
				p.room.Free(1)
			}
			return err
		}
	}
	if p.room != nil && !hasRoom {
		if err := p.TakeRoom(); err != nil {
			return err
		}
	}
	if p.MayHandOff() && p.handOffFunction(q, job) {
		return nil
	}
	if p.queues.Timed() {
		job = &timed{job, runq.Now()}
	}
	var ticket uint64
	var ok bool
	if r := p.root; p.parent != nil {
		ticket, ok = q.PushLimited(job)
	} else if ticket, ok = q.Push(job); r.idler.Wake != nil {
		r.idler.Wake()
	} else if ok && r.workers.Wanted() {
		r.workers.Wake(q.Rank())
	} else if ok {
		r.workers.Spread(q.Rank(), 1)
	}
	if !ok {
		p.room.Free(1)
		return errs.ErrClosed
	}
	if ticket%pace.DrainEvery == pace.DrainEvery-1 {
		pace.LetDrain(q.Functions)
	}
	return nil
}

// Enqueue queues a held entry, whose job must be [Owned]. With runq.HoldsRoom among the flags the caller has
// taken a unit of room, which is no longer its to free. An entry that is no longer held is left alone.
func Enqueue(e *Entry, flags runq.Flags) error {
	p := PoolOf(e.Queue())
	if p.MayHandOff() && p.handOffEntry(e, flags) {
		return nil
	}
	searching := p.Searching()
	queued, err := e.Submit(flags)
	if !queued {
		freeRoom(&Claim{Queue: e.Queue(), Flags: flags})
	} else if searching {
		p.Spread(e.Queue(), 1)
	}
	return err
}

// Searching reports whether a worker is on its way to the queues.
func (p *Pool) Searching() bool { return p.root.workers.Searchers() > 0 }

// Spread follows the submission of n callbacks to q, beyond one that has seen to a searcher.
func (p *Pool) Spread(q *Queue, n int) {
	if !p.queues.Permits.Full() {
		p.root.workers.Spread(q.Rank(), n)
	}
}

// Withdraw takes back an entry that has not started, counts it as cancelled, and reports whether it
// was in time. The caller must then tell the entry's owner.
func Withdraw(e *Entry) bool {
	var c Claim
	ok := e.Withdraw(&c)
	freeRoom(&c)
	return ok
}

// Retract is Withdraw for an Uncounted entry that is queued, and counts nothing.
func Retract(e *Entry) bool {
	var c Claim
	ok := e.Steal(&c, nil)
	freeRoom(&c)
	return ok
}

// CancelPending discards what is queued, and returns how many callbacks that was.
func (p *Pool) CancelPending() (n uint64, err error) {
	if err := p.Private("cancelled"); err != nil {
		return 0, err
	}
	return p.discard(), nil
}

func (p *Pool) discard() (n uint64) {
	p.queues.Discard(func(d *Discarded) {
		n = d.Count
		p.room.Free(int(d.Functions))
		for i := range d.Claims {
			freeRoom(&d.Claims[i])
		}
		for i := range d.Claims {
			ownerOf(&d.Claims[i]).Discarded()
		}
	})
	return n
}
