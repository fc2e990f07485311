package runq

import "github.com/threadpool/threadpool/internal/xsync"

// Discarded is what a call of Discard has cancelled.
type Discarded[J any] struct {
	Count     uint64     // callbacks of every kind
	Functions uint64     // of those, plain functions
	Claims    []Claim[J] // one for each entry and each source, which have yet to be told
}

func (d *Discarded[J]) addEntry(c Claim[J]) {
	c.CountCanceled()
	d.Count++
	d.Claims = append(d.Claims, c)
}

// Discard cancels what is queued, and passes it to report before the pool can be idle.
func (p *Pool[J]) Discard(report func(*Discarded[J])) {
	p.Hold()
	defer p.Unhold()
	var d Discarded[J]
	for rank := Levels - 1; rank >= 0; rank-- { // lowest first, so that none starts in place of a higher one
		if q := p.Existing(rank); q != nil {
			q.discardRing(&d)
			q.discardList(&d)
		}
	}
	p.canceled.Add(d.Functions)
	d.Count += d.Functions
	report(&d)
}

func (q *Queue[J]) discardRing(d *Discarded[J]) {
	for end := q.ring.Tail(); q.ring.Head() < end; {
		if front, ok := q.ring.Peek(); !ok {
			xsync.Yield() // its submitter is about to publish it
		} else if front.Ticket < end {
			if _, ok := q.ring.Take(front); ok {
				d.Functions++
			}
		}
	}
}

// discardList visits as many items as the list has now. It lets go of the lock now and then, for the
// sake of submitters. Workers leave the list alone meanwhile, or a place could escape to the back.
func (q *Queue[J]) discardList(d *Discarded[J]) {
	const itemsForEachLock = 64
	q.pool.mu.Lock()
	q.discarding++
	q.discardReserves(d)
	for left := q.length; left > 0 && q.length > 0; left-- {
		if n := q.items.Front(); n.Value.kind == place {
			source := n.Value.home.source
			q.unlink(n)
			if source.Discard(d); source.Ready() {
				q.link(n)
			}
		} else {
			var c Claim[J]
			q.remove((*Entry[J])(n), &c)
			d.addEntry(c)
		}
		if left%itemsForEachLock == 0 {
			q.unlock(false)
			xsync.Backoff()
			q.pool.mu.Lock()
		}
	}
	q.discarding--
	q.unlock(false)
}
