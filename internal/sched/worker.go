package sched

import (
	"runtime/pprof"
	"slices"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/pace"
	"github.com/threadpool/threadpool/internal/roster"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/tree"
	"github.com/threadpool/threadpool/internal/workers"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Worker runs a root pool's callbacks. All that it must remember is here and not on its stack, so that
// it can carry on after a callback's runtime.Goexit. Its methods are for its own goroutine.
type Worker struct {
	root          *root
	member        *workers.Worker // nil for a guest
	host          *Worker         // what else a guest's goroutine is, or nil
	phase         phase
	base          Frame
	top           *Frame // the innermost running callback's, or nil
	pace          pace.Worker
	ownTurns      int  // tasks in a row from its own deque
	longCallbacks int  // of those that it is in, how many have called MayRunLong
	woken         bool // for a reason, and has not looked yet
	seen          roster.Member[tree.Shown[Job]]

	deques [runq.Levels]*runq.Deque[Job]
	locals map[*LocalKey]Local

	pin     osthread.Pin
	inits   []func() error // still to run, first to last
	exits   []func()       // still to run, last to first
	failure error          // of an init

	permitFreed <-chan struct{} // for which its next wait should wake too: see lacksPermit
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
	// Between follows each callback.
	Between func(*Worker)
	// Linger is called when the queues are empty, before the worker gives up its permit. It reports
	// whether to look again.
	Linger func(*Worker) bool
	// Idle takes the place of parking, and Wake that of waking. The worker stays a searcher. Once the
	// pool has drained, Idle reports false.
	Idle func(*Worker) bool
	Wake func()
	// Caller returns the worker if the caller is on its thread, though on another goroutine.
	Caller func() *Worker
}

// Run is part of tree.Runner.
func (r *root) Run(member *workers.Worker) {
	w := &Worker{root: r, member: member, phase: searching}
	w.base.worker, w.woken = w, true
	if r.Config.Pinned {
		w.phase, w.inits = opening, r.Config.Inits
	}
	r.Roster.Enter(&w.seen)
	w.main()
}

// Pool returns the root pool that the worker belongs to.
func (w *Worker) Pool() *Pool { return w.root.Pool }

func (w *Worker) main() {
	w.seen.MoveTo(byGoroutine.Set(w))
	defer w.surviveGoexit()
	pprof.SetGoroutineLabels(w.root.Pool.Labels())
	for handed := false; w.phase != ended; {
		switch w.phase {
		case opening:
			w.open()
		case searching:
			w.search()
		case parked:
			w.phase = leaving
			if w.woken = w.member.Sleep(); w.member.Handed() {
				w.phase, w.woken, handed = busy, false, true
			} else if w.woken {
				w.phase = searching
			}
		case busy:
			w.work(handed) // from this one place, so that a profile shows one stack for all workers
			handed = false
		case leaving:
			w.leave()
		}
	}
}

// surviveGoexit carries on after a Goexit. A pinned worker must keep its goroutine to keep its thread,
// so it does not return from this deferred call until it ends; that costs it some stack each time.
func (w *Worker) surviveGoexit() {
	if w.phase == ended {
		return
	}
	if value := recover(); value != nil {
		panic(value) // a fault of this module: callbacks' panics stop in conclude
	}
	if w.root.Config.Pinned {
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
		w.exits = slices.Clone(w.root.Config.Exits)
	}
	w.phase = leaving
	if w.member.Opened(w.failure) {
		w.phase = searching
	}
}

// search ends with a permit, or with the worker about to sleep or to leave.
func (w *Worker) search() {
	switch idle := w.root.idler.Idle; {
	case w.expectsWork() && w.member.Acquire():
		w.phase = busy
	case idle != nil && idle(w):
		w.woken = w.root.Ready()
	case w.member.Park():
		w.phase = parked
	default:
		w.phase = leaving
	}
}

// expectsWork reports whether a searcher should take a permit. It may guess, since a worker that finds nothing
// comes back, and one that parks looks again.
func (w *Worker) expectsWork() bool {
	woken, crowded := w.woken, w.pace.Crowded
	w.woken, w.pace.Crowded = false, false
	queues := w.root.Pool.Queues()
	return woken || crowded && pace.StandBy(&queues.Permits, w.root.Workers.Searchers, queues.Progress)
}

// work runs callbacks until none is left, and gives the permit back.
func (w *Worker) work(handed bool) {
	f, idler := &w.base, &w.root.idler
	w.member.BeginStretch()
	for w.pace.TookPermit(); ; handed = false {
		if handed {
			w.root.TakeHanded(&f.claim)
			f.last = f.claim.Queue
		} else if !f.claimNext() {
			if idler.Linger != nil && idler.Linger(w) {
				continue
			}
			break
		}
		if f.claim.Flags&runq.OnCaller != 0 {
			w.handOver()
			return
		}
		w.member.Relay()
		if f.run(idler.Between == nil && !handed); idler.Between != nil {
			idler.Between(w)
		}
	}
	if w.member.EndStretch(w.pace.UnderPermit()); !w.doze() {
		w.phase = searching
		w.release()
	}
}

// doze reports whether the worker has given up its permit, and must sleep.
func (w *Worker) doze() bool {
	if w.root.idler.Idle != nil || w.pace.Crowded || !w.member.Doze() {
		return false
	}
	w.phase = parked
	w.root.Pool.Release()
	return true
}

func (w *Worker) release() {
	p := w.root.Pool
	exceeded := p.Queues().Permits.Exceeded()
	p.Released(w.member.Release(), exceeded)
}

// leave closes the worker's locals, runs its exit hooks, and ends it.
func (w *Worker) leave() {
	w.runExits()
	w.phase = ended
	byGoroutine.Set(nil)
	w.root.Roster.Leave(&w.seen)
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
