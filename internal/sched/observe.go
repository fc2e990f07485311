package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/tree"
)

// timed is a job of the ring that knows when it was queued. Only a pool with an observer has them.
type timed struct {
	Job
	queuedAt time.Duration
}

// Stamp is part of tree.Runner.
func (*root) Stamp(job Job) Job { return &timed{job, runq.Now()} }

// startObserving precedes a callback on a pool that has an observer, and returns the job to run.
func (f *Frame) startObserving(job Job) Job {
	f.observed, f.eventful, f.startedAt = true, true, runq.Now()
	if t, ok := job.(*timed); ok {
		job, f.claim.QueuedAt = t.Job, t.queuedAt
	} else if f.claim.QueuedAt == 0 {
		f.claim.QueuedAt = f.startedAt // it has been in no queue
	}
	return job
}

// observe follows the callback and its OnReturn functions.
func (f *Frame) observe() {
	cfg := f.pool.Own()
	f.observed = false
	cfg.Observer(config.Observation{
		Pool:     cfg.Name,
		Priority: tree.LevelOf(f.claim.Queue),
		Waited:   f.startedAt - f.claim.QueuedAt,
		Ran:      runq.Now() - f.startedAt,
		Panicked: f.panicked,
	})
}
