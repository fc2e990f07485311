package dispatch

import (
	"math"
	"runtime"

	"github.com/threadpool/threadpool/internal/errs"
)

// CancelPending discards what is queued, and returns how many callbacks that was.
func (p *Pool) CancelPending() (int, error) {
	if p.isDefault() {
		return 0, errs.Invalid("the default pool's callbacks are not one caller's to cancel")
	}
	var n uint64
	for rank := levels - 1; rank >= 0; rank-- { // lowest first, so that none starts in place of a higher one
		if l := p.lines[rank].Load(); l != nil {
			n += l.sweepAll()
		}
	}
	return int(min(n, math.MaxInt)), nil
}

// sweepAll takes every entry that the line has now, and discards it.
//
// A place that a worker has lifted would escape, with all its backlog. So the sweeper
// sets sweeping and then waits for the lifted ones to land, while a worker lifts and
// then looks at sweeping.
func (l *line) sweepAll() (n uint64) {
	l.hold()
	defer l.leave()
	l.sweepMu.Lock()
	defer l.sweepMu.Unlock()
	l.sweeping.Store(true)
	for l.landed.Load() != l.lifted.Load() {
		runtime.Gosched()
	}
	l.lifted.Inc()
	for end := l.queue.Tail(); l.queue.Head() < end; {
		if front, ok := l.queue.Peek(); !ok {
			runtime.Gosched() // its submitter is about to publish it
		} else if front.Ticket < end {
			if job, ok := l.queue.Take(front); ok {
				n += l.discard(job, front.Ticket)
			}
		}
	}
	l.landed.Inc()
	l.sweeping.Store(false)
	if l.occupied() {
		l.announce()
	}
	l.emptied()
	return n
}

func (l *line) discard(job Job, ticket uint64) (n uint64) {
	switch job := job.(type) {
	case place:
		return job.sweep(l, ticket)
	case Task:
		if Cancel(job) {
			n = 1
		}
		l.swept.Inc()
		return n
	default:
		l.pool.room.free()
		l.pool.canceled.Inc()
		return 1
	}
}
