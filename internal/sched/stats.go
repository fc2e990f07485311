package sched

import (
	"math"

	"github.com/threadpool/threadpool/internal/xsync"
)

// The counts serve only Stats and estimates: none of them decides whether a pool is idle.
//
// A callback is counted as accepted, and later as completed or as cancelled. Those counts only grow, so any sum of them
// does too. What is accepted, unfinished and not in a frame is queued.

// tally counts callbacks of one priority. Each worker has its own for a root pool's, so that ending one writes nothing
// that the workers share.
type tally struct {
	accepted, completed, canceled xsync.Uint64
	begun                         xsync.Int32 // in a frame now, and counted as accepted
}

func (w *Worker) tallyFor(q *Queue) *tally {
	if q.parent != nil {
		return &q.tally
	}
	return &w.tallies[q.rank]
}

func (t *tally) begin(flags Flags) {
	if flags&Spawned == 0 {
		t.begun.Add(1)
	}
	if flags&Unqueued != 0 {
		t.accepted.Add(1)
	}
}

func (t *tally) end(flags Flags, canceled bool) {
	if canceled {
		t.canceled.Add(1)
	} else {
		t.completed.Add(1)
	}
	if flags&Spawned == 0 {
		t.begun.Add(-1)
	} else {
		t.accepted.Add(1)
	}
}

// totals is a sum of tallies.
type totals struct{ accepted, completed, canceled, begun uint64 }

func (s *totals) add(t *tally) {
	s.accepted += t.accepted.Load()
	s.begun += uint64(t.begun.Load())
	s.completed += t.completed.Load()
	s.canceled += t.canceled.Load()
}

// CountAccepted records callbacks that a source has gained.
func (q *Queue) CountAccepted(n uint64) { q.accepted.Add(n) }

// CountCanceled records accepted callbacks that will not run.
func (q *Queue) CountCanceled(n uint64) { q.tally.canceled.Add(n) }

// CountDropped records callbacks that are cancelled as they are accepted.
func (q *Queue) CountDropped(n uint64) {
	q.CountAccepted(n)
	q.CountCanceled(n)
}

// addRunning adds n, which is 1 or -1, to the counts of running callbacks. It ignores a hook.
func (f *Frame) addRunning(n int32) {
	w, q := f.worker, f.claim.queue
	if q == nil {
		return
	}
	if running := w.shown.running.Add(n); running == 1 && n == 1 {
		if w.shown.queue.Load() != q {
			w.shown.queue.Store(q)
		}
		w.root.roster.started(w)
	} else if running == 0 && q.parent != nil {
		w.shown.queue.Store(nil) // or it would keep the pool alive
	}
	q.pool.countRunning(n, nil)
}

// countRunning adds n to the running callbacks of the limited pools from p up to but not including end.
func (p *Pool) countRunning(n int32, end *Pool) {
	for ; p.parent != nil && p != end; p = p.parent {
		p.running.Add(n)
	}
}

// countGuest counts a guest that holds the permits of the limited pools from p up.
func (p *Pool) countGuest(n int32) {
	for ; p.parent != nil; p = p.parent {
		p.guests.Add(n)
	}
}

// Gauge is a count that a pool keeps for itself and the pools below it together.
type Gauge uint8

// The gauges.
const (
	Timers     Gauge = iota // that are armed
	Waits                   // that are armed
	Operations              // that are unfinished
	Cut                     // times that an object has left accepted work undone as it closed
	gauges
)

// Add adds n to a gauge.
func (p *Pool) Add(g Gauge, n int32) {
	for ; p != nil; p = p.parent {
		p.counts[g].Add(n)
	}
}

// Count reads a gauge.
func (p *Pool) Count(g Gauge) int { return int(p.counts[g].Load()) }

// Stats has the fields of pool.Stats, which explains them.
type Stats struct {
	Name                                     string
	MinWorkers, MaxWorkers, Workers, Running int
	QueuedHigh, QueuedNormal, QueuedLow      int64
	Submitted, Completed, Canceled           uint64
	Panicked, Rejected                       uint64
}

// Stats returns the pool's figures.
func (p *Pool) Stats() Stats {
	if p.root == nil {
		return Stats{}
	}
	s := p.tallied()
	s.Name, s.Panicked, s.Rejected = p.own.Name, p.panicked.Load(), p.rejected.Load()
	held, most := p.permits.load()
	if p.parent == nil {
		s.MinWorkers, s.MaxWorkers, s.Workers = p.root.workers.Counts()
	} else {
		s.Workers, s.MaxWorkers = max(held-int(p.guests.Load()), 0), most
	}
	s.Running = min(s.Running, held)
	return s
}

// tallied returns the figures that come from tallies.
func (p *Pool) tallied() (s Stats) {
	var sums [levels]totals
	s.Running = int(p.running.Load())
	if p.parent == nil {
		sums, s.Running = p.root.roster.totals()
	}
	queued := [levels]*int64{&s.QueuedHigh, &s.QueuedNormal, &s.QueuedLow}
	for q := range p.eachQueue {
		sum := &sums[q.rank]
		sum.add(&q.tally)
		sum.accepted += q.ring.Pushed() + q.accepted.Load()
		*queued[q.rank] = max(int64(sum.accepted-sum.completed-sum.canceled-sum.begun), 0)
		s.Submitted += max(sum.accepted, sum.completed+sum.canceled) // some are counted just after they are accepted
		s.Completed += sum.completed
		s.Canceled += sum.canceled
	}
	return s
}

func (s Stats) queued() int64 { return s.QueuedHigh + s.QueuedNormal + s.QueuedLow }

// Backlog returns about how many callbacks could start, counting a limited pool or a deque as one.
func (p *Pool) Backlog() (items int64) {
	for q := range p.eachQueue {
		items += q.Len()
	}
	if items == 0 {
		return 0
	}
	return max(items, p.tallied().queued())
}

// QueuedBelow returns how many callbacks are queued in the limited pools below p.
func (p *Pool) QueuedBelow() (n int64) {
	for _, child := range p.children() {
		n += child.tallied().queued() + child.QueuedBelow()
	}
	return n
}

// unstarted returns how many callbacks are queued in p and in the pools below it, counting each index of a loop as one.
func (p *Pool) unstarted() int64 {
	n := p.tallied().queued()
	p.root.mu.Lock()
	for q := range p.eachQueue {
		for _, b := range q.backlogs.Values() {
			if loop, ok := b.place.Source().(interface{ Uncounted() int }); ok {
				n += min(int64(loop.Uncounted()), math.MaxInt32)
			}
		}
	}
	p.root.mu.Unlock()
	for _, child := range p.children() {
		n += child.unstarted()
	}
	return n
}

// StartError returns why the last of the pool's workers failed to start, or nil if one has started since.
func (p *Pool) StartError() error { return p.root.workers.StartError() }
