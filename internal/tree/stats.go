package tree

import "github.com/threadpool/threadpool/internal/roster"

// Stats has the fields of pool.Stats, which explains them.
type Stats struct {
	Name                                     string
	MinWorkers, MaxWorkers, Workers, Running int
	QueuedHigh, QueuedNormal, QueuedLow      int64
	Submitted, Completed, Canceled           uint64
	Panicked, Rejected                       uint64
}

// CountRejected records a refusal with ErrQueueFull.
func (p *Pool[J]) CountRejected() { p.rejected.Add(1) }

// CountPanicked records a callback's panic.
func (p *Pool[J]) CountPanicked() { p.panicked.Add(1) }

// Tally returns the counts of a limited pool. A root pool's are in its workers.
func (p *Pool[J]) Tally() *roster.Tally { return &p.tally }

// CountRunning counts a callback in the limited pools from p up to another, which is left out.
func (p *Pool[J]) CountRunning(n int32, end *Pool[J]) {
	for ; p.parent != nil && p != end; p = p.parent {
		p.tally.Running.Add(n)
	}
}

// CountGuest counts a caller that holds the permits of the limited pools from p up.
func (p *Pool[J]) CountGuest(n int32) {
	for ; p.parent != nil; p = p.parent {
		p.guests.Add(n)
	}
}

// Stats returns the pool's figures.
func (p *Pool[J]) Stats() (s Stats) {
	r := p.root
	if r == nil {
		return s
	}
	s = Stats{Name: p.own.Name, Panicked: p.panicked.Load(), Rejected: p.rejected.Load()}
	var ran roster.Totals
	if p.parent == nil {
		s.MinWorkers, s.MaxWorkers, s.Workers = r.Workers.Counts()
		ran = r.Roster.Totals()
		ran.Unqueued += r.Workers.HandOffs()
	} else {
		s.Workers, s.MaxWorkers = p.queues.Permits.Load()
		s.Workers = max(s.Workers-int(p.guests.Load()), 0)
		ran.Add(&p.tally)
	}
	counts := p.queues.Counts()
	s.QueuedHigh, s.QueuedNormal, s.QueuedLow = counts.Queued[0], counts.Queued[1], counts.Queued[2]
	s.Completed, s.Canceled = ran.Completed+ran.Uncounted, counts.Canceled
	s.Submitted = max(ran.Uncounted+ran.Unqueued+counts.Accepted, s.Completed+s.Canceled) // a post is counted just after it is made
	s.Running = min(ran.Running, p.queues.Permits.Held())
	return s
}
