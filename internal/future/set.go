package future

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Set is tasks that are awaited together: a task group, the runners of a parallel loop, or a callback's
// attached children. A waiter that holds the right permits runs those that nobody has taken.
type Set struct {
	env   cleanup.Env
	call  string
	owner SetOwner
	flags sched.Flags // of its parts

	stopped  xsync.Bool
	watched  xsync.Bool   // a worker has waited. A new part may be for it to run, or may make its wait a deadlock
	changed  xsync.Signal // none is pending, it has stopped, or there is a new part to help with
	stopping xsync.Signal // for those who wait for room

	_       [xsync.CacheLine]byte
	pending xsync.Int64
	mu      xsync.Mutex
	parts   []*part     // those that no waiter has seen to, oldest first. Some have ended.
	peak    xsync.Int64 // how many were pending when the slice was last compacted
}

// SetOwner hears of the parts of a set that fail.
type SetOwner interface {
	// PartFailed gets the outcome of a part, or the reason why it did not run. The job is nil if
	// the failure is that of a wait.
	PartFailed(job sched.Job, err error)
}

// part makes a task of a job that has no owner. Its set may be nil.
type part struct {
	Task
	job sched.Job
	set *Set
}

// SubmitFunction queues a job that has no owner, as a member of env's group if it has one.
func SubmitFunction(env *cleanup.Env, job sched.Job) error {
	if env.Group == nil {
		return env.Pool().Submit(env.Level, job)
	}
	return Submit(env, &part{job: job}, "")
}

func (s *Set) newPart(job sched.Job) *part {
	s.pending.Add(1)
	return &part{job: job, set: s}
}

func (p *part) Run(f *sched.Frame) { p.job.Run(f) }

func (p *part) End(err error) {
	job, s := p.job, p.set
	p.job = nil
	if s == nil {
		return
	}
	if err != nil {
		s.owner.PartFailed(job, err)
	}
	s.partEnded()
}

func (s *Set) partEnded() {
	pending := s.pending.Add(-1)
	if pending < s.peak.Load()/8 {
		s.mu.Lock()
		s.compact(pending)
		s.mu.Unlock()
	}
	if pending != 0 {
		return
	}
	if f, ok := s.owner.(*family); ok {
		f.finish()
	}
	s.changed.Notify()
}

// Init prepares a set whose parts run in env, and are refused in the name of call.
func (s *Set) Init(env cleanup.Env, call string, owner SetOwner) {
	s.env, s.call, s.owner = env, call, owner
}

// InitUncounted is Init for a set whose parts are all as spare ones are in Stats, so that Retract may take any.
func (s *Set) InitUncounted(env cleanup.Env, call string, owner SetOwner) {
	s.Init(env, call, owner)
	s.flags = sched.Spawned
}

// Changed returns the signal for a wait that lets the set Help. The owner may notify it too.
func (s *Set) Changed() *xsync.Signal { return &s.changed }

// JobOf returns the job of the part that f is running, or nil.
func JobOf(f *sched.Frame) sched.Job {
	if p := partOf(f.Owner()); p != nil {
		return p.job
	}
	return nil
}

// OwnerOf returns the owner of the set whose part f is running.
func OwnerOf(f *sched.Frame) SetOwner { return partOf(f.Owner()).set.owner }

// partOf returns the part that o stands for, or nil.
func partOf(o sched.Owner) *part {
	p, _ := o.(*part)
	return p
}

// list shows a queued part to the waiters.
func (s *Set) list(p *part) {
	s.mu.Lock()
	if len(s.parts) == cap(s.parts) {
		s.compact(max(s.pending.Load(), 4))
	}
	s.parts = append(s.parts, p)
	s.mu.Unlock()
	if s.watched.Load() || s.Stopped() {
		s.changed.Notify()
	}
}

// oldest returns the oldest listed part, or nil.
func (s *Set) oldest() *part {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.parts) == 0 {
		return nil
	}
	return s.parts[0]
}

// forget removes the oldest part, and reports false if that is no longer p.
func (s *Set) forget(p *part) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ok := len(s.parts) > 0 && s.parts[0] == p
	if ok {
		s.parts[0], s.parts = nil, s.parts[1:]
	}
	return ok
}

// compact forgets the parts that have ended, which keeps the slice in proportion to the pending ones.
func (s *Set) compact(pending int64) {
	s.mu.AssertHeld()
	parts := make([]*part, 0, 2*pending)
	for _, p := range s.parts {
		if !p.Done() {
			parts = append(parts, p)
		}
	}
	s.parts = parts
	s.peak.Store(pending)
}

// Stop makes the waiters cancel the parts that have not started.
func (s *Set) Stop() {
	s.stopped.Store(true)
	s.stopping.Notify()
	s.changed.Notify()
}

// Stopped reports whether Stop has been called.
func (s *Set) Stopped() bool { return s.stopped.Load() }

// Retract takes back the spare parts that have not started, as if they had never been submitted. It is
// for when no other part is queued.
func (s *Set) Retract() {
	for p := s.oldest(); p != nil; p = s.oldest() {
		if s.forget(p) && p.entry.Retract() {
			p.Finish(nil)
		}
	}
}

// Wait blocks until no part is pending. Once ctx has ended it acts as after Stop. So it does in a deadlock in
// which no other wait could be refused, and then returns that error.
func (s *Set) Wait(ctx context.Context, call string) (err error) {
	if s.Done() {
		return nil
	}
	wait := await.Wait{Call: call, Pool: s.env.Pool(), Target: s, Signal: &s.changed, Helper: s, Remedy: await.RefuseLast}
	if s.mayHaveStarted() { // so the caller may be one of them, which must not help
		if err := wait.Check(); err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		if err = wait.Run(ctx); err == nil {
			return nil
		}
	}
	if errors.Is(err, errs.ErrDeadlock) {
		s.owner.PartFailed(nil, errs.In(call, err)) // or another wait would take the skipped parts for done
	} else {
		err = nil
	}
	s.Stop()
	return cmp.Or(wait.Run(context.Background()), err)
}

// mayHaveStarted spares most waits a look at each of the caller's frames. Parts start in order.
func (s *Set) mayHaveStarted() bool {
	s.mu.Lock()
	var oldest *part
	if n := len(s.parts); n > 0 && int64(n) == s.pending.Load() {
		oldest = s.parts[0]
	}
	s.mu.Unlock()
	return oldest == nil || !oldest.queued()
}

func (p *part) queued() bool {
	_, queued := p.entry.Stage()
	return queued
}

// Watch makes each new part notify Changed. It is for a worker that waits, before it decides whether to Help.
func (s *Set) Watch() { s.watched.Store(true) }

// Help is part of await.Helper. It skips or runs one part.
func (s *Set) Help(w *sched.Worker) bool {
	if s.Stopped() {
		p := s.oldest()
		if p != nil && s.forget(p) && p.withdraw() {
			p.Finish(nil) // the set has its reason already
		}
		return p != nil
	}
	if w != nil {
		s.Watch()
	}
	if !w.MayRun(s.env.Pool()) {
		return false
	}
	p := s.oldest()
	if p == nil || !p.runQueued(w) && p.queued() { // its pool may be full
		return false
	}
	s.forget(p)
	return true
}

// Done is part of await.Target.
func (s *Set) Done() bool { return s.pending.Load() == 0 }

// Covers is part of await.Target.
func (s *Set) Covers(f *sched.Frame) bool {
	for o := range f.Owners {
		if p := partOf(o); p != nil && p.set == s {
			return true
		}
	}
	return false
}

// Needs is part of await.Target.
func (s *Set) Needs() await.Need {
	s.mu.Lock()
	parts := slices.Clone(s.parts)
	s.mu.Unlock()
	return await.Need{Queued: !s.Stopped() && slices.ContainsFunc(parts, (*part).queued), Running: true}
}
