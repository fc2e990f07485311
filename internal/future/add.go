package future

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/sched"
)

// Add submits job as a part. A refusal is the part's failure. At a queue limit it waits for room, or makes room by
// running parts; it skips the job if ctx ends or the set stops meanwhile.
func (s *Set) Add(ctx context.Context, job sched.Job) {
	if q := s.queue(job); q != nil && (sched.PoolOf(q).Room().Spin() || s.awaitRoom(ctx, q, job)) {
		s.addWithRoom(job)
	}
}

// TryAdd is Add that does not wait, and reports whether the part was accepted. Want of room is no failure.
func (s *Set) TryAdd(job sched.Job) bool {
	q := s.queue(job)
	return q != nil && sched.PoolOf(q).TakeRoom() == nil && s.addWithRoom(job)
}

// queue returns the parts' queue, or else fails job.
func (s *Set) queue(job sched.Job) *sched.Queue {
	q, err := s.env.Queue()
	if err != nil {
		s.owner.PartFailed(job, errs.In(s.call, err))
	}
	return q
}

func (s *Set) addWithRoom(job sched.Job) bool {
	p := s.newPart(job)
	if Hold(&s.env, p, s.call) != nil {
		s.env.Pool().Room().Free(1)
		return false
	}
	return s.release(p, s.flags|runq.HoldsRoom)
}

// AddSpare submits a part that Retract may take back, and reports whether it was accepted. It needs no
// room in the queue, and counts in Stats only once it has run.
func (s *Set) AddSpare(job sched.Job) bool {
	p := s.newPart(job)
	return Hold(&s.env, p, s.call) == nil && s.release(p, runq.Uncounted)
}

func (s *Set) release(p *part, flags runq.Flags) bool {
	ok := p.Release(s.call, flags) == nil
	if ok {
		s.list(p)
	}
	return ok
}

// awaitRoom reports whether it has taken a unit. If not, the job has been run, failed or skipped. It is no part
// meanwhile, or a callback that holds the room could be waiting for it.
func (s *Set) awaitRoom(ctx context.Context, q *sched.Queue, job sched.Job) bool {
	a := &adding{set: s, job: job}
	wait := await.PoolRoom(s.call, q)
	wait.Helper, wait.Over, wait.Interrupt, wait.Remedy = a, a.over, s.stopping.Arm(), await.RefuseLast
	taken, err := wait.Run(ctx)
	switch {
	case taken && a.over():
		wait.Room.Free(1)
		return false
	case err != nil && ctx.Err() == nil && !a.ran:
		s.owner.PartFailed(job, errs.In(s.call, err))
	}
	return taken
}

// adding is an Add that has found no room.
type adding struct {
	set *Set
	job sched.Job
	ran bool
}

func (a *adding) over() bool { return a.ran || a.set.Stopped() }

// Help runs the oldest part, or failing that the new one. A part that adds others runs only those, so that the
// stack grows with the depth of a tree of them, and not with its size.
func (a *adding) Help(w *sched.Worker) bool {
	s := a.set
	if s.Stopped() || !w.MayHelp(s.env.Pool()) {
		return false
	}
	if !s.isRunningOn(w) && s.Help(w) {
		return true
	}
	p := s.newPart(a.job)
	a.ran = Hold(&s.env, p, s.call) != nil || p.RunHeld(w, 0) || !p.entry.Refuse()
	if !a.ran {
		p.resolve(nil)
	}
	return a.ran
}

// isRunningOn reports whether the worker's innermost callback is one of the parts.
func (s *Set) isRunningOn(w *sched.Worker) bool {
	for f := range w.Frames {
		return s.Covers(f)
	}
	return false
}
