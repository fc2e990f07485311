package future

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
)

// Add submits job as a part. A refusal is the part's failure. At a queue limit it waits for room, or makes room by
// running parts; it skips the job if ctx ends or the set stops meanwhile, and reports that.
func (s *Set) Add(ctx context.Context, job sched.Job) (skipped bool) {
	q := s.queue(job)
	if q == nil {
		return false
	}
	if !q.Pool().Room().TryTake(1) {
		if a := (&adding{set: s, job: job}); !a.awaitRoom(ctx, q) {
			return !a.handled
		}
	}
	s.addWithRoom(job)
	return false
}

// An Optional job is also skipped if it becomes needless while it waits for room. Recheck must follow that.
type Optional interface{ Needless() bool }

// Recheck makes those who wait for room skip their jobs.
func (s *Set) Recheck() { s.stopping.Notify() }

// TryAdd is Add that does not wait, and reports whether the part was accepted. Want of room is no failure.
func (s *Set) TryAdd(job sched.Job) bool {
	q := s.queue(job)
	return q != nil && q.Pool().TakeRoom() == nil && s.addWithRoom(job)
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
	return s.release(p, s.flags|sched.HoldsRoom)
}

// AddSpare submits a part that Retract may take back, and reports whether it was accepted. It is for the part that
// is running in f, and continues that: it needs no room, passes a closing gate, and counts in Stats only once it has
// run.
func (s *Set) AddSpare(f *sched.Frame, job sched.Job) bool {
	p := s.newPart(job)
	return hold(&s.env, f.Queue(), p, s.call) == nil && s.release(p, sched.Spawned|sched.Promised)
}

func (s *Set) release(p *part, flags sched.Flags) bool {
	ok := p.Release(s.call, flags) == nil
	if ok {
		s.list(p)
	}
	return ok
}

// awaitRoom reports whether it has taken a unit. If not, the job has been run, failed or skipped. It is no part
// meanwhile, or a callback that holds the room could be waiting for it.
func (a *adding) awaitRoom(ctx context.Context, q *sched.Queue) bool {
	s := a.set
	wait := await.PoolRoom(s.call, q)
	wait.Helper, wait.Over, wait.Interrupt, wait.Remedy = a, a.over, s.stopping.Arm(), await.RefuseLast
	taken, err := wait.Run(ctx)
	switch {
	case taken && a.over():
		wait.Room.Free(1)
		return false
	case err != nil && ctx.Err() == nil && !a.handled:
		a.handled = true
		s.owner.PartFailed(a.job, errs.In(s.call, err))
	}
	return taken
}

// adding is an Add that has found no room.
type adding struct {
	set     *Set
	job     sched.Job
	handled bool // the job has been run or failed
}

func (a *adding) over() bool {
	optional, ok := a.job.(Optional)
	return a.handled || a.set.Stopped() || ok && optional.Needless()
}

// Help runs the oldest part, or failing that the new one. A part that adds others runs only those, so that the
// stack grows with the depth of a tree of them, and not with its size.
func (a *adding) Help(w *sched.Worker) bool {
	s := a.set
	if a.over() {
		return false
	}
	if !s.isRunningOn(w) && s.Help(w) {
		return true
	}
	p := s.newPart(a.job)
	a.handled = Hold(&s.env, p, s.call) != nil || p.RunHeld(w) || !p.entry.Refuse()
	if !a.handled {
		p.Finish(nil)
	}
	return a.handled
}

// isRunningOn reports whether the worker's innermost callback is one of the parts.
func (s *Set) isRunningOn(w *sched.Worker) bool {
	for f := range w.Frames {
		return s.Covers(f)
	}
	return false
}
