package sched

import (
	"math"

	"github.com/threadpool/threadpool/internal/xsync"
)

// CancelPending discards what is queued, and returns how many callbacks that was, or as many as an int can hold.
func (p *Pool) CancelPending() (n int, err error) {
	if err := p.Private("cancelled"); err != nil {
		return 0, err
	}
	return int(min(p.discard(), math.MaxInt)), nil
}

func (p *Pool) discardTree() {
	for _, child := range p.children() {
		child.discardTree()
	}
	p.discard()
}

// discarded counts cancelled callbacks, and collects what must be done for them once the lock is free.
type discarded struct {
	count     uint64
	finishers []func()
}

func (d *discarded) add(n uint64, finish func()) {
	d.count += n
	if finish != nil {
		d.finishers = append(d.finishers, finish)
	}
}

func (d *discarded) finish() {
	for _, finish := range d.finishers {
		finish()
	}
}

// discard cancels what is queued, and tells the owners before the pool can be idle.
func (p *Pool) discard() uint64 {
	p.Hold()
	defer p.Unhold()
	var d discarded
	for rank := levels - 1; rank >= 0; rank-- { // lowest first, so that none starts in place of a higher one
		if q := p.queues[rank].Load(); q != nil {
			d.add(q.discardRing())
			q.discardList(&d)
		}
	}
	d.finish()
	return d.count
}

func (q *Queue) discardRing() (n uint64, finish func()) {
	for end := q.ring.Tail(); q.ring.Head() < end; {
		if front, ok := q.ring.Peek(); !ok {
			xsync.Yield() // its submitter is about to publish it
		} else if front.Ticket < end {
			if _, ok := q.ring.Take(front); ok {
				n++
			}
		}
	}
	q.CountCanceled(n)
	return n, func() { q.pool.room.Free(int(n)) }
}

// discardList cancels the callbacks of the backlogs, and of as many items as the list has now. It unlocks now and then, for the
// sake of submitters. Workers leave the list alone meanwhile, or a place could escape to the back.
func (q *Queue) discardList(d *discarded) {
	const itemsForEachLock = 64
	mu := &q.pool.root.mu
	mu.Lock()
	q.discarding++
	for _, b := range q.backlogs.Values() {
		d.add(b.place.Source().Discard())
		b.place.sync()
	}
	for left := q.length; left > 0 && q.length > 0; left-- {
		n := q.items.Front()
		q.unlink(n)
		if n.Value.kind == place {
			d.add(n.Value.home.source.Discard())
			q.sync(n)
		} else {
			d.add((*Entry)(n).discard())
		}
		if left%itemsForEachLock == 0 {
			q.unlock(false)
			xsync.Backoff()
			mu.Lock()
		}
	}
	q.discarding--
	q.unlock(false)
}
