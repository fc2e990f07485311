package sched

import (
	"runtime/pprof"
	"slices"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/workers"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Worker runs a root pool's callbacks. All that it must remember is here and not on its stack, so that it can carry on
// after a callback's runtime.Goexit. Its methods are for its own goroutine.
type Worker struct {
	root          *root
	member        *workers.Worker
	isGuest       bool
	host          *Worker // the worker that a guest's goroutine already was, or nil
	guestIndex    int     // where in root.guests a guest is kept for reuse
	phase         phase
	woken         bool // it has reason to expect a callback, and has not looked yet
	base          Frame
	top           *Frame // the innermost running callback's, or nil
	ran           uint64 // callbacks since it took its permit
	pausing       pausing
	ownTasks      int // tasks in a row from its own deque
	longCallbacks int // of those that it is in, how many have called MayRunLong
	shown         shown
	tallies       [levels]tally // of the root pool's callbacks that it has run

	deques [levels]*deque
	locals map[*LocalKey]Local

	pin     osthread.Pin
	inits   []func() error // still to run, first to last
	exits   []func()       // still to run, last to first
	failure error          // of an init

	takingPart bool // as a guest; see part.go
	stepper         // see step.go

	// See lend.go.
	ticket   ticket
	retry    <-chan struct{} // for its next Block
	blocking func()          // what a loan calls before it first blocks
	loan     *Loan           // that it is the guest of, or nil
	serving  *Backlog        // that it is among the servers of, or nil
}

// phase is a state of package workers' diagram.
type phase uint8

const (
	opening phase = iota
	searching
	parked
	busy
	leaving
	ended
)

// Idler gives the only worker of a pool other things to do. Any field may be nil.
type Idler struct {
	// Between runs after each callback.
	Between func(*Worker)
	// Linger may wait for more when the queues are empty, while the worker keeps its permit. It reports whether to look again.
	Linger func(*Worker) bool
	// Idle waits for work instead of parking, and Wake ends that wait. The worker stays a searcher meanwhile. Once the pool has
	// drained, Idle reports false.
	Idle func(*Worker) bool
	Wake func()
	// Caller returns the worker if the caller is on its thread, though on another goroutine.
	Caller func() *Worker
}

// A root is the workers.Host of its workers.

func (r *root) Busy() int      { return r.pool.permits.held() }
func (r *root) Backlog() int64 { return r.pool.Backlog() }
func (r *root) Trim()          { r.pool.trim() }

// Ready also tells the watchers of a pool that is full, since whoever ends the last search asks it.
func (r *root) Ready() (rank int, ok bool) {
	p := r.pool
	if p.permits.full() {
		p.tellWatchers()
	} else if q := p.first(); q != nil {
		return q.rank, true
	}
	return 0, false
}

func (r *root) Stopped() {
	r.roster.stop()
	r.pool.finishClosing()
}

func (r *root) Run(member *workers.Worker) {
	w := r.newWorker(member, searching)
	if r.config.Pinned {
		w.phase, w.inits = opening, r.config.Inits
	}
	w.main()
}

func (r *root) newWorker(member *workers.Worker, phase phase) *Worker {
	w := &Worker{root: r, member: member, phase: phase, woken: true}
	w.base.worker, w.base.claim.worker = w, w
	r.roster.enter(w)
	return w
}

// Pool returns the root pool that the worker belongs to.
func (w *Worker) Pool() *Pool { return w.root.pool }

// attach makes the calling goroutine the worker.
func (w *Worker) attach() {
	if id := byGoroutine.Set(w); w.shown.goroutine.Load() != id {
		w.shown.goroutine.Store(id)
	}
}

func (w *Worker) main() {
	w.attach()
	defer w.surviveGoexit()
	pprof.SetGoroutineLabels(w.root.pool.labels)
	for w.phase != ended {
		switch w.phase {
		case opening:
			w.open()
		case searching:
			w.search()
		case parked:
			w.phase, w.woken = leaving, w.member.Sleep()
			if w.woken {
				w.phase = searching
			}
		case busy:
			w.work()
			w.serve(nil)
		case leaving:
			w.leave()
		}
	}
}

// surviveGoexit carries on after a Goexit. A pinned worker must keep its goroutine to keep its thread, so it does not
// return from this deferred call until it ends; that costs it some stack each time.
func (w *Worker) surviveGoexit() {
	if w.phase == ended {
		return
	}
	if value := recover(); value != nil {
		panic(value) // a fault of this module: callbacks' panics stop in conclude
	}
	if w.root.config.Pinned {
		w.main()
	} else {
		byGoroutine.Set(nil)
		xsync.Go(w.main)
	}
}

// open runs the init hooks, and asks to join the pool.
func (w *Worker) open() {
	for len(w.inits) > 0 && w.failure == nil {
		init := w.inits[0]
		w.inits, w.failure = w.inits[1:], errs.ErrGoexit
		if err := w.Hook(func() { w.failure = init() }); err != nil {
			w.failure = err
		}
	}
	if w.failure == nil {
		w.exits = slices.Clone(w.root.config.Exits)
	}
	w.phase = leaving
	if w.member.Opened(w.failure) {
		w.phase = searching
	}
}

// search takes a permit if the worker expects to find a callback, and otherwise prepares it to sleep or to leave. It may guess,
// since a worker that finds nothing comes back, and one that parks looks again.
func (w *Worker) search() {
	p, idle, woken := w.root.pool, w.root.idler.Idle, w.woken
	w.woken = false
	w.member.Arrived()
	switch {
	case woken && p.permits.tryAcquire():
		w.phase = busy
	case idle != nil && idle(w):
		w.woken = p.Ready()
	case w.member.Park():
		w.phase = parked
	default:
		w.phase = leaving
	}
}

// work runs callbacks until none is left, and gives the permit back.
func (w *Worker) work() {
	f, p, idler := &w.base, w.root.pool, &w.root.idler
	w.ran = 0
	for {
		if w.drained != nil {
			f.leaveQueue()
			w.awaitRestart()
		}
		if !f.claimNext() {
			if idler.Linger != nil && idler.Linger(w) || (w.expectsStep || w.sawStep != 0) && w.awaitStep() {
				continue
			}
			break
		}
		w.serve(f.claim.bounded())
		w.expectsStep = false
		if f.claim.flags&OnCaller == 0 {
			w.member.Relay()
			if w.sawStep != 0 || w.root.stepsGaveUp.Load() != 0 {
				w.beginStep()
			}
			f.run(idler.Between == nil) //nolint:errcheck // its owner has been told
			if idler.Between != nil {
				idler.Between(w)
			}
			continue
		}
		f.last = nil
		w.abandonDeques(p)
		if q := f.claim.queue; q.paced() && f.claim.flags&FromWorker == 0 {
			f.claim.admitted = w.member.HandOver(q.rank)
		}
		if !f.claim.grant() {
			w.member.Search()
			w.phase, w.woken = searching, p.Ready()
			return
		}
	}
	w.expectsStep, w.idleStep = false, false
	w.member.Worked(w.ran)
	if idler.Idle == nil && w.member.Doze() {
		w.phase = parked
		p.release(nil)
		w.root.workers.Notify()
		return
	}
	w.phase = searching
	w.member.Search()
	p.release(nil)
}

// leave closes the worker's locals, runs its exit hooks, and ends it.
func (w *Worker) leave() {
	w.runExits()
	w.phase = ended
	byGoroutine.Set(nil)
	w.root.roster.leave(w)
	w.member.Ended()
}

func (w *Worker) runExits() {
	for n := len(w.exits); n > 0; n = len(w.exits) {
		exit := w.exits[n-1]
		w.exits = w.exits[:n-1]
		_ = w.Hook(exit) // the handler has seen it
	}
}

// LocalKey names a kind of value of which each worker has its own.
type LocalKey struct{ _ byte } // not empty, so that each has its own address

// Local is a value that a worker closes as it ends.
type Local interface{ Close() }

// Local returns the worker's value for key, or nil.
func (w *Worker) Local(key *LocalKey) Local { return w.locals[key] }

// SetLocal gives the worker its value for key.
func (w *Worker) SetLocal(key *LocalKey, value Local) {
	if w.locals == nil {
		w.locals = make(map[*LocalKey]Local)
	}
	w.locals[key] = value
	w.exits = append(w.exits, value.Close)
}
