package runq

import "github.com/threadpool/threadpool/internal/fifo"

// The counters of accepted and of cancelled callbacks only grow, so any sum of them does too.

// CountAccepted records callbacks that a source has added to its backlog.
func (q *Queue[J]) CountAccepted(n uint64) { q.accepted.Add(n) }

// CountLeft records callbacks that have left a source's backlog, to run or not.
func (q *Queue[J]) CountLeft(n uint64) { q.left.Add(n) }

// CountReturned undoes CountLeft.
func (q *Queue[J]) CountReturned(n uint64) { q.left.Add(-n) }

// CountCanceled records callbacks that have left, and will not run.
func (q *Queue[J]) CountCanceled(n uint64) { q.pool.canceled.Add(n) }

// CountDropped records callbacks that are cancelled without ever having counted as queued.
func (q *Queue[J]) CountDropped(n uint64) {
	q.CountAccepted(n)
	q.CountLeft(n)
	q.CountCanceled(n)
}

// CountCanceled records that the callback will not run.
func (c *Claim[J]) CountCanceled() {
	if c.Flags&Uncounted != 0 {
		c.Queue.CountDropped(1)
	} else {
		c.Queue.CountCanceled(1)
	}
}

// Unclaimed returns about how many callbacks are in the list or in its sources.
func (q *Queue[J]) Unclaimed() int64 { return int64(q.accepted.Load() - q.left.Load()) }

// Counts are a pool's own callbacks, not those of the pools below it.
type Counts struct {
	Queued             [Levels]int64
	Accepted, Canceled uint64
}

// AllQueued returns the sum of Queued.
func (c Counts) AllQueued() int64 { return c.Queued[0] + c.Queued[1] + c.Queued[2] }

// Counts is exact while no callback is arriving or leaving.
func (p *Pool[J]) Counts() Counts {
	c := p.counts()
	for rank, n := range p.unstarted() {
		c.Queued[rank] += n
	}
	return c
}

// counts takes no lock, and leaves out what reserves have taken ahead of need.
func (p *Pool[J]) counts() Counts {
	c := Counts{Canceled: p.canceled.Load()}
	for q := range p.eachQueue {
		left := q.ring.Head() + q.left.Load()
		accepted := q.ring.Tail() + q.accepted.Load()
		c.Queued[q.rank] = max(int64(accepted-left), 0)
		c.Accepted += accepted - fifo.FirstTicket()
	}
	return c
}

// Backlog returns about how many callbacks could start, counting a limited pool or a deque as one.
func (p *Pool[J]) Backlog() int64 {
	var items int64
	for q := range p.eachQueue {
		items += q.Len()
	}
	return max(items, p.counts().AllQueued())
}

// Progress returns a number that grows by about one for each callback that leaves the queues.
func (p *Pool[J]) Progress() (n uint64) {
	for q := range p.eachQueue {
		n += q.ring.Head() + q.left.Load()
	}
	return n
}
