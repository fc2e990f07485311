package sched

import "github.com/threadpool/threadpool/internal/xsync"

// Stats has the fields of pool.Stats, which explains them.
type Stats struct {
	Name                                     string
	MinWorkers, MaxWorkers, Workers, Running int
	QueuedHigh, QueuedNormal, QueuedLow      int64
	Submitted, Completed, Canceled           uint64
	Panicked, Rejected                       uint64
}

// tally counts the callbacks of one limited pool, or those that one worker runs for a root pool, so
// that no callback there writes a word that all of them share.
type tally struct {
	completed xsync.Uint64
	uncounted xsync.Uint64 // completed without having counted as submitted
	running   xsync.Int32  // those of the pools below too
}

func (t *tally) addTo(s *Stats) {
	uncounted := t.uncounted.Load()
	s.Completed += t.completed.Load() + uncounted
	s.Submitted += uncounted
	s.Running += int(t.running.Load())
}

// CountRejected records a refusal with ErrQueueFull.
func (p *Pool) CountRejected() { p.rejected.Add(1) }

// Stats returns the pool's figures.
func (p *Pool) Stats() (s Stats) {
	r := p.root
	if r == nil {
		return s
	}
	s = Stats{Name: r.cfg.Name, Panicked: p.panicked.Load(), Rejected: p.rejected.Load()}
	if p.parent == nil {
		s.MinWorkers, s.MaxWorkers, s.Workers = r.workers.Counts()
		r.mu.Lock()
		p.tally.addTo(&s)
		for n := r.roster.Front(); n != nil; n = n.Next() {
			n.Value.tally.addTo(&s)
		}
		r.mu.Unlock()
	} else {
		s.Workers, s.MaxWorkers = p.queues.Permits.Load()
		p.tally.addTo(&s)
	}
	counts := p.queues.Counts()
	s.QueuedHigh, s.QueuedNormal, s.QueuedLow = counts.Queued[0], counts.Queued[1], counts.Queued[2]
	s.Canceled = counts.Canceled
	s.Submitted = max(s.Submitted+counts.Accepted, s.Completed+s.Canceled) // a post is counted just after it is made
	s.Running = min(s.Running, p.queues.Permits.Held())
	return s
}

// enrol and retire bracket a worker's life. Its counts pass to the pool in one step, so no sum of them
// ever falls.
func (r *root) enrol(w *Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.roster.Value = w
	r.roster.PushBack(&w.roster)
}

func (r *root) retire(w *Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.roster.Remove(&w.roster); r.roster.Front() == nil {
		r.stopSampling()
	}
	r.pool.tally.completed.Add(w.tally.completed.Load())
	r.pool.tally.uncounted.Add(w.tally.uncounted.Load())
}
