package sched

import (
	"runtime/pprof"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/room"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/tree"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Frame is one callback's run on a worker. A callback that runs another inline does so in an inner
// frame. Only the worker's goroutine uses a frame, and it reuses them.
type Frame struct {
	worker       *Worker
	outer, inner *Frame
	beyond       *Frame // the nearest outer one that is not like it in pool and kind
	depth        int
	last         *runq.Queue[Job] // where its last claim came from; it still holds the permits for that

	// Set before run.
	claim  runq.Claim[Job]
	owner  Owner // if nil, it is the claim's
	inline bool  // it is part of the outer callback
	hook   bool  // it is no callback

	pool      *tree.Pool[Job]
	room      *room.Room    // the pool's
	counter   *xsync.Uint64 // counts the callback once it has ended; may be nil
	memo      uint64        // a Repeater's
	returned  bool
	result    error // of a Direct
	instances instances

	// Most callbacks need none of the rest. Whatever sets any of it sets eventful.
	eventful bool
	events
}

type events struct {
	err       error // a *PanicError, ErrGoexit, or what it gave to Fail
	long      bool
	panicked  bool
	observed  bool          // the observer has yet to hear of it
	startedAt time.Duration // if so
	direct    bool
	actions   []func()
	panics    []*errs.PanicError
	family    Family
	newOwner  Owner // owner stays as it was, since Context may read it from another goroutine
}

// run is the one way in which the user's code begins on a worker. However that ends, conclude sees to
// what follows.
//
// With streak set it goes on to run others like the claimed job: plain functions from the same queue, or
// the callbacks of one Repeater. That saves finding the queue, setting up the frame and the deferred call.
// Anything out of the ordinary ends the streak. Its steps are written out here because a call costs as
// much as a tiny callback, and so that a profile shows one stack for all callbacks.
func (f *Frame) run(streak bool) {
	w, q, job := f.worker, f.claim.Queue, f.begin()
	var repeater Repeater
	if streak && f.owner != nil {
		if repeater, streak = f.claim.Source.(Repeater); !streak && f.claim.Source != nil {
			repeater, streak = job.(Repeater)
		}
	}
	var resetMask uint64 // of the callbacks in a streak that reset precedes
	if streak && f.pool.Own().Name == "" && !w.root.Config.Pinned {
		resetMask = 63
	}
	defer f.conclude()
	for r := runq.Taken; r == runq.Taken || w.mayRetry(r, q, repeater); {
		if r == runq.Taken {
			if fn, ok := job.(Func); ok {
				fn()
			} else {
				job.Run(f)
			}
		}
		if !streak || f.eventful || !w.member.Active(q.Rank()) || q.Borrows() && !q.Unopposed() {
			break
		}
		if repeater != nil {
			job, r = f.claim.Job, repeater.ClaimAgain(q, &f.memo)
		} else if job, r = q.TakeFunction(); r == runq.Taken {
			f.room.Free(1)
		}
		if r != runq.Taken {
			continue
		}
		// The last callback is counted only now, so that whichever runs last is left for conclude.
		f.dropInstance()
		f.counter.Add(1)
		if w.seen.Stamped() {
			w.root.Roster.Started(&w.seen)
		}
		if w.pace.Ran++; w.pace.Ran&resetMask == 0 {
			w.reset()
		}
	}
	f.returned = true
}

func (f *Frame) begin() Job {
	w, c := f.worker, &f.claim
	job, tally := c.Job, &w.seen.Tally
	f.pool = w.root.Pool
	if c.Queue != nil && c.Queue.Borrows() {
		f.pool = tree.PoolOf(c.Queue)
		tally = f.pool.Tally()
	}
	if r := f.pool.Room(); f.room != r {
		f.room = r
	}
	if beyond := f.outer; beyond != nil {
		if beyond.pool == f.pool && beyond.hook == f.hook {
			beyond = beyond.beyond
		}
		if f.beyond != beyond {
			f.beyond = beyond
		}
	}
	if f.inline && c.Flags&(runq.HoldsRoom|runq.OnCaller) != 0 {
		job = f.beginInline(job)
	}
	if f.owner == nil && c.Flags&runq.Ownerless == 0 {
		f.owner = ownerOf(c)
	}
	switch {
	case f.hook:
		f.counter = nil
	case c.Flags&runq.Uncounted != 0:
		f.counter = &tally.Uncounted
	case c.Flags&runq.Unqueued != 0:
		tally.Unqueued.Add(1)
		fallthrough
	default:
		f.counter = &tally.Completed
	}
	if c.Source == nil {
		c.Job = nil // or a streak would keep its first function alive
	}
	if w.top, f.returned = f, false; f.inline {
		return job
	}
	w.pace.Ran++
	if w.reset(); f.hook {
		return job
	}
	if f.addRunning(1); f.pool.Queues().Timed() {
		job = f.startObserving(job)
	}
	return job
}

// beginInline sees to the room and the observer of a callback that is run inside another.
func (f *Frame) beginInline(job Job) Job {
	switch p, flags := f.pool, f.claim.Flags; {
	case p.Room() == nil && !p.Queues().Timed():
	case f.worker.RunsOn(p):
		tree.FreeRoom(&f.claim)
		f.claim.Flags &^= runq.HoldsRoom
	case flags&runq.OnCaller != 0 && p.Queues().Timed(): // to p it is a call like any other
		return f.startObserving(job)
	}
	return job
}

func (f *Frame) addRunning(n int32) {
	w, q := f.worker, f.claim.Queue
	if running := w.seen.Running.Add(n); running == 1 && n == 1 {
		if w.seen.Shown.Queue.Load() != q {
			w.seen.Shown.Queue.Store(q)
		}
		w.root.Roster.Started(&w.seen)
	} else if running == 0 && q.Borrows() {
		w.seen.Shown.Queue.Store(nil) // or it would keep the pool alive
	}
	f.pool.CountRunning(n, nil)
}

// reset undoes what the last callback may have done to the worker's goroutine. Within a streak, a worker
// with no label and no thread to keep does so only now and then.
func (w *Worker) reset() {
	if w.top.outer == nil && w.member != nil {
		pprof.SetGoroutineLabels(w.top.pool.Labels())
	}
	if w.root.Config.Pinned {
		w.pin.Renew()
	}
}

// conclude is deferred, and defers itself again around each further piece of the user's code, so that
// every panic is recovered here and no Goexit skips the end.
func (f *Frame) conclude() {
	if !f.returned {
		f.recovered(recover())
	}
	if !f.eventful {
		f.end()
		return
	}
	n := len(f.actions)
	if n == 0 && !f.observed {
		defer f.end()
		f.reportPanics()
		return
	}
	f.returned = false
	defer f.conclude()
	if n == 0 {
		f.observe()
	} else {
		action := f.actions[n-1]
		f.actions = f.actions[:n-1]
		action()
	}
	f.returned = true
}

func (f *Frame) recovered(value any) {
	if value == nil {
		f.Fail(errs.ErrGoexit)
		return
	}
	onCaller := f.claim.Flags&runq.OnCaller != 0
	pe := tree.PanicError(value, onCaller)
	if !f.panicked {
		f.err, f.panicked, f.eventful = pe, true, true
		if !f.hook {
			f.pool.CountPanicked()
		}
	}
	if !f.direct && !onCaller {
		f.panics = append(f.panics, pe)
	}
}

func (f *Frame) reportPanics() {
	for _, pe := range f.panics {
		f.pool.Report(pe)
	}
}

// end counts the callback, lets go of it, and only then lets its owner know.
func (f *Frame) end() {
	f.dropInstance()
	if f.counter != nil {
		f.counter.Add(1)
	}
	if !f.inline && !f.hook {
		f.addRunning(-1)
	}
	owner, family, err := f.Owner(), f.family, f.err
	rethrow := f.panicked && f.claim.Flags&runq.OnCaller != 0
	if f.claim.Flags&runq.HoldsRoom != 0 {
		f.room.Free(1)
	}
	f.worker.top = f.outer
	f.owner, f.memo, f.inline, f.hook = nil, 0, false, false
	if f.claim.Source != nil || f.pool.Parent() != nil { // nothing of the worker's may keep those alive
		f.claim, f.pool, f.room, f.counter = Claim{}, nil, nil, nil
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
	if rethrow { // still on top of the panicking stack, so a crash shows where it began
		panic(err.(*errs.PanicError).Value) //nolint:errorlint // never wrapped
	}
}
