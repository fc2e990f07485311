package sched

import (
	"runtime/pprof"
	"time"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Frame is one callback's run on a worker. A callback that runs another does so in an inner frame. Only the worker's
// goroutine uses a frame, and it reuses them.
type Frame struct {
	worker       *Worker
	outer, inner *Frame
	beyond       *Frame // the next outer frame that RunsOn must check: it skips those with the same pool and isHook
	depth        int
	last         *Queue // where its last claim came from; it still holds the permits for that

	claim  Claim // its queue is nil if the frame runs a hook
	inline bool  // it is part of the outer callback

	pool      *Pool
	tally     *tally
	memo      uint64
	outermost bool // it is the callback that snapshots show
	returned  bool
	instances instances

	// Most callbacks need none of the rest. Whatever sets any of it sets eventful.
	eventful bool
	events
}

// events is what has happened to a callback beyond running and returning.
type events struct {
	err       error // a panic, ErrGoexit, or what it gave to Fail
	panicked  any   // the value of its first panic
	panics    []error
	bypass    bool // its panics are not for the handler
	long      bool
	canceled  bool
	observed  bool          // the observer has yet to hear of it
	startedAt time.Duration // set only for the observer
	actions   []func()
	family    Family
	newOwner  Owner // from SetOwner; claim.owner must not change, since Context may read it from another goroutine
}

// run runs the claimed callback or hook, and returns the outcome that its owner has been told. All of the user's code on a
// worker begins here, and however it ends, conclude cleans up.
//
// With streak set it goes on to run others like the claimed callback: plain functions from the same queue, or whatever
// the owner has Next. That saves finding the queue, setting up the frame and the deferred call. Anything out of the
// ordinary ends the streak. Its steps are written out here because a call costs as much as a tiny callback, and so that a
// profile shows one stack for all callbacks.
func (f *Frame) run(streak bool) (err error) {
	w, q, owner := f.worker, f.claim.queue, f.claim.owner
	var room *sema.Semaphore // in which each callback of a streak has a unit
	if f.claim.flags&UsesRoom != 0 {
		room = q.pool.room
	}
	streak = streak && !q.timed
	job := f.begin()
	defer f.conclude(&err)
	for {
		// Undo what the last callback may have done to the goroutine.
		if !f.inline {
			w.ran++
			if f.ownsGoroutine() {
				pprof.SetGoroutineLabels(f.pool.labels)
			}
			if w.root.config.Pinned {
				w.pin.Renew()
			}
		}
		if fn, ok := job.(Func); ok {
			Show(f, fn)
			fn()
		} else if owner != nil {
			owner.Run(f)
		} else {
			job.Run(f)
		}
		if !streak || f.eventful {
			break
		}
		if owner != nil {
			job = nil // which tells the compiler that no job is needed after its call
			if !owner.Next(f) {
				break
			}
		} else if !w.member.Active(q.rank) || (q.parent != nil || q.summary.Load() != 0) && !f.mayStayInLine(q) {
			break
		} else if next, result := q.takeFunction(&f.claim); result == taken {
			job = next
		} else if job = f.retake(q, result); job == nil {
			break
		}
		room.Free(1)
		// A callback is counted only now, so that whichever runs last is left for conclude.
		f.dropInstance()
		f.tally.completed.Add(1)
		if w.shown.stamped.Load() && !f.inline {
			w.root.roster.started(w)
		}
	}
	f.returned = true
	return nil
}

// begin makes f the worker's innermost frame, and returns the claim's job.
func (f *Frame) begin() Job {
	w, c := f.worker, &f.claim
	q, job := c.queue, c.job
	c.job = nil // or a streak would keep its first function alive
	f.pool, f.returned = w.root.pool, false
	if q != nil {
		f.pool, f.tally = q.pool, w.tallyFor(q)
		f.tally.begin(c.flags)
	}
	if beyond := f.outer; beyond != nil {
		if beyond.pool == f.pool && beyond.isHook() == f.isHook() {
			beyond = beyond.beyond
		}
		if f.beyond != beyond {
			f.beyond = beyond
		}
	}
	observed := q != nil && q.timed
	if f.inline && (observed || c.flags&UsesRoom != 0 && f.pool.room != nil) {
		inside := w.RunsOn(f.pool)
		if inside { // it gives back its room, so that no worker occupies two units
			q.freeRoom(c.flags)
			c.flags &^= UsesRoom
		}
		observed = observed && !inside && c.flags&OnCaller != 0 // to the pool it is a call like any other
	}
	w.top, f.outermost = f, q != nil && !w.InCallback()
	if !f.inline {
		f.addRunning(1)
	}
	if observed {
		return f.startObserving(job)
	}
	return job
}

func (f *Frame) isHook() bool { return f.claim.queue == nil }

// conclude recovers the callback's panic, runs its OnReturn functions and the observer, and ends the frame. It is deferred, and
// defers itself again around each of those, so that every panic is recovered here and no Goexit skips the end.
func (f *Frame) conclude(err *error) {
	if !f.returned {
		f.recovered(recover())
	}
	if !f.eventful {
		f.end()
		return
	}
	n := len(f.actions)
	if n == 0 && !f.observed {
		*err = f.err
		defer f.end()
		for _, pe := range f.panics {
			f.pool.report(pe)
		}
		return
	}
	f.returned = false
	defer f.conclude(err)
	if n == 0 {
		f.observe()
	} else {
		action := f.actions[n-1]
		f.actions = f.actions[:n-1]
		action()
	}
	f.returned = true
}

// recovered records a panic, or with a nil value a Goexit.
func (f *Frame) recovered(value any) {
	if value == nil {
		f.Fail(errs.ErrGoexit)
		return
	}
	pe := errs.Panic(value)
	if f.panicked == nil {
		f.err, f.panicked, f.eventful = pe, value, true
		if !f.isHook() {
			f.pool.panicked.Add(1)
		}
	}
	if !f.bypass && f.claim.flags&OnCaller == 0 {
		f.panics = append(f.panics, pe)
	}
}

// end counts the callback, lets go of it, and only then lets its owner know.
func (f *Frame) end() {
	c := &f.claim
	owner, family, err, panicked, flags := f.Owner(), f.family, f.err, f.panicked, c.flags
	f.dropInstance()
	if c.queue != nil {
		f.tally.end(flags, f.canceled)
		if !f.inline {
			f.addRunning(-1)
		}
		c.queue.freeRoom(flags)
	}
	f.worker.top = f.outer
	c.owner, f.memo, f.inline = nil, 0, false
	if f.pool.parent != nil { // nothing of the worker's may keep a limited pool alive
		c.queue, f.pool, f.tally = nil, nil, nil
	}
	if f.eventful {
		if f.long {
			f.worker.longCallbacks--
		}
		f.eventful, f.events = false, events{}
	}
	if family != nil {
		family.ParentEnded(err)
	} else if owner != nil {
		owner.Finish(err)
	}
	if panicked != nil && flags&OnCaller != 0 {
		panic(panicked) // still on top of the panicking stack, so a crash shows where it began
	}
}

// report passes a panic to the pool's handler, or else ends the process.
func (p *Pool) report(pe error) {
	if p.own.OnPanic == nil {
		errs.Crash(pe)
	}
	defer errs.CrashOnPanic()
	p.own.OnPanic(pe)
}

// Recover handles a panic as it would a callback's, and stores it in err. Defer it around user code that runs on no worker.
func (p *Pool) Recover(err *error) {
	if value := recover(); value != nil {
		*err = errs.Panic(value)
		p.panicked.Add(1)
		p.report(*err)
	}
}

// timedJob is a job of the ring that knows when it was queued. Only a pool with an observer has them.
type timedJob struct {
	Job
	queuedAt time.Duration
}

// startObserving notes when the callback starts, and returns the job to run.
func (f *Frame) startObserving(job Job) Job {
	f.observed, f.eventful, f.startedAt = true, true, xsync.Now()
	if t, ok := job.(*timedJob); ok {
		job, f.claim.queuedAt = t.Job, t.queuedAt
	} else if f.claim.flags&Unqueued != 0 {
		f.claim.queuedAt = f.startedAt
	}
	return job
}

// observe tells the observer of the callback, once that and its OnReturn functions have ended.
func (f *Frame) observe() {
	f.observed = false
	f.pool.own.Observer(config.Observation{
		Pool:     f.pool.own.Name,
		Priority: f.claim.queue.level(),
		Waited:   f.startedAt - f.claim.queuedAt,
		Ran:      xsync.Now() - f.startedAt,
		Panicked: f.panicked != nil,
	})
}
