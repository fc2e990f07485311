package tree

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/pace"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/priority"
)

// Submit queues a job that has no owner: it runs whenever it is taken, and nobody waits for it in
// particular. With hasRoom set, the caller has taken a unit of the pool's Room, if it has one.
func (p *Pool[J]) Submit(level priority.Level, job J, hasRoom bool) (err error) {
	var q *runq.Queue[J]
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
		job = p.root.runner.Stamp(job)
	}
	var ticket uint64
	var ok bool
	if r := p.root; p.parent != nil {
		ticket, ok = q.PushLimited(job)
	} else if ticket, ok = q.Push(job); r.wake != nil {
		r.wake()
	} else if ok && r.Workers.Wanted() {
		r.Workers.Wake(q.Rank())
	} else if ok {
		r.Workers.Spread(q.Rank(), 1)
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

// Enqueue queues a held entry, whose job must have an owner. With runq.HoldsRoom among the flags the caller has
// taken a unit of room, which is no longer its to free. An entry that is no longer held is left alone.
func Enqueue[J any](e *runq.Entry[J], flags runq.Flags) error {
	p := PoolOf(e.Queue())
	if p.MayHandOff() && p.handOffEntry(e, flags) {
		return nil
	}
	searching := p.Searching()
	queued, err := e.Submit(flags)
	if !queued {
		FreeRoom(&runq.Claim[J]{Queue: e.Queue(), Flags: flags})
	} else if searching {
		p.Spread(e.Queue(), 1)
	}
	return err
}

// Searching reports whether a worker is on its way to the queues.
func (p *Pool[J]) Searching() bool { return p.root.Workers.Searchers() > 0 }

// Spread follows the submission of n callbacks to q, beyond one that has seen to a searcher.
func (p *Pool[J]) Spread(q *runq.Queue[J], n int) {
	if !p.queues.Permits.Full() {
		p.root.Workers.Spread(q.Rank(), n)
	}
}

// Withdraw takes back an entry that has not started, counts it as cancelled, and reports whether it
// was in time. The caller must then tell the entry's owner.
func Withdraw[J any](e *runq.Entry[J]) bool {
	var c runq.Claim[J]
	ok := e.Withdraw(&c)
	FreeRoom(&c)
	return ok
}

// Retract is Withdraw for an Uncounted entry that is queued, and counts nothing.
func Retract[J any](e *runq.Entry[J]) bool {
	var c runq.Claim[J]
	ok := e.Steal(&c, nil)
	FreeRoom(&c)
	return ok
}

// CancelPending discards what is queued, and returns how many callbacks that was.
func (p *Pool[J]) CancelPending() (n uint64, err error) {
	if err := p.Private("cancelled"); err != nil {
		return 0, err
	}
	return p.discard(), nil
}

func (p *Pool[J]) discard() (n uint64) {
	p.queues.Discard(func(d *runq.Discarded[J]) {
		n = d.Count
		p.room.Free(int(d.Functions))
		for i := range d.Claims {
			FreeRoom(&d.Claims[i])
		}
		for i := range d.Claims {
			p.root.runner.Discarded(&d.Claims[i])
		}
	})
	return n
}
