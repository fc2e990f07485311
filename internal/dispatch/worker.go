package dispatch

import (
	"runtime/pprof"
	"slices"
	"time"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/stress"
)

// worker runs a root pool's callbacks. All that it must remember is here and not on
// its stack, so that it can carry on after a callback's runtime.Goexit.
type worker struct {
	pool  *Pool
	crew  *crew
	phase phase
	base  Frame
	top   *Frame // the innermost running callback's, or nil

	handles     []Instance // a slab, of which handlesUsed are spent
	handlesUsed int
	deques      [levels]*deque
	locals      map[*LocalKey]Local
	pace        pace

	// For Stats. Unqueued callbacks are those that no line has counted.
	completed, unqueued hot.Uint64
	aside               atomic.Bool // it is running one that is not in the root's lines

	pinned  bool
	pin     osthread.Pin
	inits   []func() error // still to run, first to last
	exits   []func()       // still to run, last to first
	failure error          // of an init
	admit   func(*worker) bool
	ended   func()

	// Under crew.mu.
	roster, idle list.Node[*worker]
	idleSince    time.Duration // after crew.born
	signal       chan phase
}

type phase uint8

const (
	opening   phase = iota // running its thread's init hooks
	searching              // counted as a searcher
	asleep                 // idle
	busy                   // holding a permit
	leaving                // closing its locals, running its exit hooks
	gone
)

func (c *crew) newWorker(start phase) *worker {
	w := &worker{pool: c.pool, crew: c, phase: start, pinned: c.cfg.Pinned}
	w.pace.expecting = true
	w.base.worker, w.roster.Value, w.idle.Value = w, w, w
	if c.cfg.CPUs != nil {
		w.inits = append(w.inits, func() error { return osthread.SetAffinity(c.cfg.CPUs) })
	}
	w.inits = append(w.inits, c.cfg.Inits...)
	return w
}

// main is the body of a worker's goroutine.
func (w *worker) main() {
	pprof.SetGoroutineLabels(w.crew.labels)
	if s := w.crew.serial; s != nil {
		s.worker = w
		s.threadID.Store(osthread.ID())
	}
	workers.Run(w, w.run)
}

func (w *worker) run() {
	defer w.outliveGoexit()
	for {
		switch w.phase {
		case opening:
			w.open()
		case searching:
			w.search()
		case asleep:
			w.fallAsleep()
			w.phase = <-w.signal // not in a call: every return after a switch of goroutines is mispredicted
			w.wakeUp()
		case busy:
			w.work()
		case leaving:
			w.leave()
		case gone:
			return
		}
	}
}

// outliveGoexit carries on after a Goexit. A pinned worker must keep its goroutine to
// keep its thread, so it never returns from this deferred call; that costs it some
// stack each time.
func (w *worker) outliveGoexit() {
	if w.phase == gone {
		return
	}
	if value := recover(); value != nil {
		panic(value) // a fault of this package: callbacks' panics stop in conclude
	}
	if !w.pinned {
		go w.main()
		return
	}
	w.run()
	if fatal := w.crew.afterGoexit; fatal != nil {
		fatal()
	}
}

// open runs the init hooks, and asks to join the crew.
func (w *worker) open() {
	for len(w.inits) > 0 && w.failure == nil {
		init := w.inits[0]
		w.inits, w.failure = w.inits[1:], errs.ErrGoexit
		w.hook(func() { w.failure = init() }, (*initResult)(w))
	}
	if w.failure == nil {
		w.exits = slices.Clone(w.crew.cfg.Exits)
	}
	w.phase = leaving
	if w.admit(w) {
		w.phase = searching
	}
}

// initResult turns an init hook's handled panic into its error.
type initResult worker

func (w *initResult) finish(_ Job, out outcome) {
	if out.err != nil {
		w.failure = out.err
	}
}

// hook runs code of the user's that is not a callback, and is not counted as one.
func (w *worker) hook(fn func(), fin finisher) {
	f := w.push()
	f.finisher, f.tally = fin, nil
	w.start(f, Func(fn))
}

// start runs one job that is not part of another callback.
func (w *worker) start(f *Frame, job Job) {
	w.prepare()
	f.invoke(job, false)
}

// prepare precedes each callback.
func (w *worker) prepare() {
	w.pace.ran++
	if w.pinned {
		w.pin.Renew()
	}
}

// relay precedes each callback that was taken from a line. It may block, so what is
// behind it needs a searcher first.
func (w *worker) relay() {
	if w.pool.state.load().wantsWorker() {
		w.crew.wakeIfReady()
	}
}

// search ends with a permit, or with the worker asleep and then woken or dismissed.
func (w *worker) search() {
	switch p := w.pool; {
	case w.lookFor() && p.state.acquire(oneSearcher):
		w.phase = busy
	case p.loop != nil:
		p.loop.idle(w)
	default:
		w.phase = w.crew.park(w)
	}
}

// work runs callbacks until none is left, and gives the permit back.
func (w *worker) work() {
	p, f := w.pool, &w.base
	w.pace.shiftStart = w.pace.ran
	for {
		job := f.next()
		if job == nil {
			w.setAside(false)
			if w.linger() {
				continue
			}
			break
		}
		w.setAside(f.tally != &w.completed)
		w.relay()
		w.prepare()
		f.invoke(job, p.loop == nil)
		if p.loop != nil {
			p.loop.visit(w)
		}
	}
	w.phase = searching
	p.release()
}

func (w *worker) setAside(aside bool) {
	if w.aside.Load() != aside {
		w.aside.Store(aside)
	}
}

// release turns a root pool's busy worker into a searcher.
func (p *Pool) release() {
	stress.Yield()
	if p.state.add(oneSearcher-oneBusy).busy() == 0 {
		p.settle()
	}
}

// leave closes the worker's locals, runs its exit hooks, and ends it.
func (w *worker) leave() {
	for n := len(w.exits); n > 0; n = len(w.exits) {
		exit := w.exits[n-1]
		w.exits = w.exits[:n-1]
		w.hook(func() {
			w.crew.inHooks.Inc()
			defer w.crew.inHooks.Dec()
			exit()
		}, nil)
	}
	w.phase = gone
	w.crew.workerEnded(w)
}
