package dispatch

// Stats has the fields of pool.Stats, which explains them.
type Stats struct {
	Name                                     string
	MinWorkers, MaxWorkers, Workers, Running int
	QueuedHigh, QueuedNormal, QueuedLow      int64
	Submitted, Completed, Canceled           uint64
	Panicked, Rejected                       uint64
}

// Stats works the figures out from the lines' ends and the workers' own counts, so
// that no callback has to write a word that all of them share.
func (p *Pool) Stats() Stats {
	s := Stats{Name: p.crew.cfg.Name, Panicked: p.panicked.Load(), Rejected: p.rejected.Load()}
	var unqueued uint64
	var aside int
	if c := p.crew; p.parent == nil {
		c.mu.Lock()
		s.MinWorkers, s.MaxWorkers, s.Workers = c.min, p.state.load().max(), c.workers
		s.Completed, unqueued = c.past.completed, c.past.unqueued
		for _, w := range c.roster.Values() {
			s.Completed += w.completed.Load()
			unqueued += w.unqueued.Load()
			if w.aside.Load() {
				aside++
			}
		}
		c.mu.Unlock()
	} else {
		now := p.state.load()
		s.MaxWorkers, s.Workers = now.max(), now.busy()
		aside = int(p.lent.Load())
	}
	s.Canceled = p.canceled.Load()

	var queued [levels]int64
	for l := range p.eachLine {
		s.Completed += l.completed.Load()
		waiting, accepted := l.count()
		queued[l.rank] = waiting
		s.Submitted += accepted
	}
	s.QueuedHigh, s.QueuedNormal, s.QueuedLow = queued[0], queued[1], queued[2]
	running := int64(s.Submitted-s.Completed-s.Canceled) - queued[0] - queued[1] - queued[2]
	s.Running = int(min(max(running, 0)+int64(aside), int64(p.state.load().busy())))
	s.Completed += unqueued
	s.Submitted = max(s.Submitted+unqueued, s.Completed+s.Canceled)
	return s
}

// count returns how many callbacks are queued, and how many were ever accepted.
func (l *line) count() (queued int64, accepted uint64) {
	left := l.queue.Head() + l.takes.Load() + l.killed.Load() - l.swept.Load()
	accepted = l.posts.Load()
	accepted += l.queue.Tail()
	return max(int64(accepted-left), 0), accepted
}
