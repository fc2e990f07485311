// Package workers decides when a root pool's workers start, search, park and retire. It knows no job:
// it can only ask its [Host] whether something is ready.
//
//	opening --> searching <--> busy
//	               ^  |  \
//	               |  v   v
//	              parked --> leaving
//
// A worker changes its own state, except that a waker makes a parked one a searcher. Only pinned
// workers open, by running their thread's init hooks. A busy worker holds a permit.
//
// The rule: while a callback is ready and a permit is free, somebody is searching. Whoever could
// break it checks afterwards, and wakes or starts a searcher if need be:
//
//   - a submitter publishes its callback, and then looks for a searcher (Notify);
//   - a searcher that has claimed a callback stops counting, and then looks for more (Relay);
//   - a searcher that gives up stops counting, and then looks at the queues (Park);
//   - a worker that frees a permit becomes a searcher first; anyone else who frees one, or raises the
//     maximum, then looks at the queues.
//
// A free permit is not enough to start a callback: the policy must also admit the worker (admit.go).
//
// So no wake-up is lost, and for tiny callbacks at most one is under way however fast they come. Waking a worker for
// every submission would cost more than most callbacks do.
package workers

import (
	"cmp"
	"runtime"
	"time"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Host is the pool that the workers serve.
type Host interface {
	// Ready reports whether a worker would find a free permit and a callback, and of what rank that is.
	Ready() (rank int, ok bool)
	// Busy returns how many permits are held. The host owns them.
	Busy() int
	// Backlog returns about how many callbacks could start.
	Backlog() int64
	// Run is the body of a worker's goroutine.
	Run(*Worker)
	// Trim gives back memory that is not in use, once workers have been idle for a while.
	Trim()
	// Stopped tells the host, once, that the last worker has ended after Stop.
	Stopped()
}

// Group is a root pool's workers. It needs Init before use.
type Group struct {
	searchers xsync.Int32
	refused   xsync.Int32 // while the group is saturated, the rank that was refused plus 1; written under mu
	dozer     xsync.Pointer[Worker]
	mayDoze   xsync.Bool // written under mu
	wakeUps   wakeUps
	host      Host
	cfg       *config.Config
	born      time.Time
	inBubble  bool // of synctest
	sensors   sensors

	mu      xsync.Mutex
	parked  list.List[*Worker] // the newest is woken first, so that the oldest can retire
	max     int                // the host has as many permits
	members int                // searching, busy or parked
	alive   int                // those, and the ones that are opening or leaving
	stopped bool

	opening    int          // pinned workers that were started on demand
	startError atomic.Error // of the last pinned worker, or nil if that started
	retry      alarm        // is set for a moment after one of them has failed
	reaper     alarm        // retires parked workers

	policy   policy // which also keeps the minimum
	poller   alarm
	reviewer alarm
}

// Worker is one worker, as its group sees it. Its methods are for its own goroutine.
type Worker struct {
	group     *Group
	activity  activity
	searching bool // it counts among the searchers
	entered   bool // as a guest
	wakeUp    wakeUp
	aloneAt   time.Duration // when InTheWay last looked and said no
	startup   *startup      // nil unless SetMin started it

	// Under the group's lock.
	node      list.Node[*Worker]
	idleSince time.Duration // after the group was born, or unstamped
	wake      chan bool     // true to search, false to leave
}

// Init prepares a group that has no workers yet.
func (g *Group) Init(host Host, cfg *config.Config) {
	g.host, g.cfg, g.max, g.born = host, cfg, cfg.Max, time.Now()
	g.sensors, g.policy.procs = new(process), runtime.GOMAXPROCS(0)
	g.inBubble = xsync.IsFake(g.born)
	g.reaper.init(g, g.reap)
	g.retry.init(g, func() {})
	g.poller.init(g, g.poll)
	g.reviewer.init(g, g.review)
	g.policy.startSlowly()
}

// Searching reports whether any worker is searching.
func (g *Group) Searching() bool { return g.searchers.Load() != 0 }

// Notify sees that somebody is searching, if a callback is ready and a permit is free. Whoever may have made that so calls it.
func (g *Group) Notify() {
	if !g.Searching() {
		if rank, ready := g.host.Ready(); ready {
			g.Wake(rank)
		}
	}
}

// Wake wakes or starts a searcher for a callback of this rank, unless the policy is refusing those. The caller has seen that a
// permit is free and that nobody is Searching.
func (g *Group) Wake(rank int) {
	if !g.wakeDozer(submitter) && !g.saturates(rank) {
		g.wakeOne(rank, nil)
	}
}

// wakeOne wakes or starts a searcher, if one is still wanted. If the caller is a worker about to run a callback, by is that
// worker; otherwise it is nil.
func (g *Group) wakeOne(rank int, by *Worker) {
	g.mu.Lock()
	var woken, started *Worker
	switch {
	case g.Searching() || g.host.Busy() >= g.max || g.stopped:
		g.mu.Unlock()
		return
	case g.dozer.Load() != nil: // since the caller looked
		g.mu.Unlock()
		g.Notify()
		return
	case g.parked.Back() != nil:
		woken = g.unpark()
	case g.cfg.Pinned:
		g.startOnDemand()
	case g.members < g.max: // or else somebody has just taken the dozer
		started = g.add()
		g.join(started)
	}
	late := false
	if !g.policy.hasSlot(rank) {
		if by != nil {
			by.leaveTrace()
		}
	} else if w := cmp.Or(woken, started); w != nil {
		g.activate(&w.activity, rank) // which saves it taking the lock
		kind := submitter
		if by != nil {
			kind = relayer
		}
		late = w.expect(kind)
	}
	g.mu.Unlock()
	if woken != nil {
		woken.wake <- true
	} else if started != nil {
		xsync.Go(started.run)
	}
	if late {
		push()
	}
}

// unpark makes the newest parked worker a searcher. The caller must wake it.
func (g *Group) unpark() *Worker {
	w := g.parked.Back().Value
	g.parked.Remove(&w.node)
	w.startSearching()
	return w
}

func (w *Worker) startSearching() {
	xsync.Assert(!w.searching, "a worker counts once among the searchers")
	w.searching = true
	w.group.searchers.Add(1)
}

func (w *Worker) stopSearching() {
	w.searching = false
	left := w.group.searchers.Add(-1)
	xsync.Assert(left >= 0, "only a searcher stops searching")
}

// Relay ends the search of a worker that has claimed a callback, and wakes a searcher for what is behind that, since it may
// block. The worker counts as a searcher until now, or the callback's submitter could have started a worker for nothing.
func (w *Worker) Relay() {
	if w.searching {
		w.stopSearching()
	}
	if g := w.group; !g.Searching() {
		if rank, ready := g.host.Ready(); ready && !g.wakeDozer(relayer) {
			g.wakeOne(rank, w)
		}
	}
}

// Search makes a busy worker a searcher, before it gives up its permit.
func (w *Worker) Search() {
	if !w.searching {
		w.startSearching()
	}
}

// Park ends a search that found nothing. If it reports true the worker must Sleep, and if not, leave.
func (w *Worker) Park() (stays bool) {
	g := w.group
	g.mu.Lock()
	w.retreat()
	w.stopSearching()
	stays = !g.stopped && !g.cfg.Shared && g.members <= g.max
	if stays {
		if w.wake == nil {
			w.wake = make(chan bool, 1)
		}
		if g.inBubble {
			g.stopDozing() // the dozer has been idle for longer, so it must come first in parked
		}
		g.parked.PushBack(&w.node)
		w.noteIdle()
		g.watchIdle()
		if !g.mayDoze.Load() {
			g.mayDoze.Store(true)
		}
	} else {
		g.members--
	}
	g.mu.Unlock()
	g.Notify()
	return stays
}

// Sleep blocks a parked worker, and reports whether it is now a searcher. If not, it must leave.
func (w *Worker) Sleep() bool { return <-w.wake }

// Counts returns the minimum, the maximum, and how many workers there are.
func (g *Group) Counts() (least, most, members int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.policy.min, g.max, g.members
}
