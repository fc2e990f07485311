package await

import (
	"fmt"
	"slices"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// A wait that blocks a worker only lists itself, at a cost that does not depend on the others. The search for deadlocks
// is left to a timer, which each root pool has while any of its workers is listed. Whatever could complete a deadlock
// sets that timer: a new wait, and the events for which the pool calls Recheck. So a quiet pool is not searched.
//
// A deadlock that a waiter can end by running a callback itself is part of ordinary work, and must cost no time. It needs
// a pool or a room that is full of blocked workers, so the wait that fills one searches at once.

// searchDelay is how long after such an event the search begins, unless the last one took over a tenth of that.
const searchDelay = 20 * time.Millisecond

// registry lists the workers of all pools that are blocked in a wait. One that is listed changes nothing until it has
// taken the lock again, so whoever holds the lock may read its frames.
var registry struct {
	mu      xsync.Mutex
	roots   map[*sched.Pool]*rootWaits
	holders map[bounded]int // how many listed workers hold a unit of each
	holds   list.List[hold]
	entered uint64
}

// bounded is a pool or a room.
type bounded interface{ Max() int }

// rootWaits are the blocked workers of one root pool.
type rootWaits struct {
	waits   list.List[*blockedWait]
	runners int // those that might end a deadlock by running a callback
	timer   *time.Timer
	delay   xsync.Int64 // a time.Duration; 0 while the timer is set
}

// blockedWait is a worker's entry in the registry. All of it is under the registry's lock while it is listed.
type blockedWait struct {
	Wait
	shown       fmt.Stringer
	worker      *sched.Worker
	events      wakeUps
	hasDeadline bool
	mayRun      bool
	number      uint64    // in the order of entering
	holds       []bounded // of which the worker has a unit
	nodes       []list.Node[*blockedWait]
	verdict     error
}

// enter lists the wait.
func (b *blockedWait) enter() {
	for w := range b.worker.Hosts {
		b.nodes = append(b.nodes, list.Node[*blockedWait]{Value: b})
		if w.HasPermit() || w.Pool().Serial() {
			b.holds = append(b.holds, w.Pool())
		}
	}
	for f := range b.worker.Frames {
		for p := f.Pool(); p != nil && f.RunsOn(p) && !b.has(p); p = p.Parent() {
			b.holds = append(b.holds, p)
		}
	}
	need := Need{}
	if b.worker.MayRun(b.Pool) && (b.Remedy == Run || b.Remedy == JoinOrRefuse && b.Pool.Max() > 1) {
		need = b.Target.Needs()
		b.mayRun = b.Remedy == Run || need.Queued
	}
	if need.Holders != nil && sharesOf(need.Holders, b.worker) != nil {
		b.holds = append(b.holds, need.Holders)
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if registry.roots == nil {
		registry.roots, registry.holders = map[*sched.Pool]*rootWaits{}, map[bounded]int{}
	}
	registry.entered++
	b.number = registry.entered
	b.count(1)
	r := registry.roots[b.worker.Pool()]
	if r.runners > 0 && slices.ContainsFunc(b.holds, fullOfBlocked) {
		cutDeadlocks(r)
	} else {
		r.recheck()
	}
}

func (b *blockedWait) has(x bounded) bool { return slices.Contains(b.holds, x) }

func (b *blockedWait) leave() (verdict error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	b.count(-1)
	if len(registry.roots) == 0 {
		registry.roots, registry.holders = nil, nil // a map never shrinks
	}
	return b.verdict
}

// count adds the wait to the lists and the counts, or with an n of -1 takes it out.
func (b *blockedWait) count(n int) {
	for _, x := range b.holds {
		registry.holders[x] += n
		if registry.holders[x] == 0 {
			delete(registry.holders, x)
		}
	}
	nodes := b.nodes
	for w := range b.worker.Hosts {
		p := w.Pool()
		r := registry.roots[p]
		if r == nil {
			r = newRootWaits(p)
		}
		if b.mayRun {
			r.runners += n
		}
		if n > 0 {
			r.waits.PushBack(&nodes[0])
		} else {
			r.waits.Remove(&nodes[0])
		}
		if r.waits.Front() == nil {
			p.OnRecheck(nil)
			r.timer.Stop()
			delete(registry.roots, p)
		}
		nodes = nodes[1:]
	}
}

func newRootWaits(p *sched.Pool) *rootWaits {
	r := new(rootWaits)
	r.timer = time.AfterFunc(searchDelay, func() {
		registry.mu.Lock()
		defer registry.mu.Unlock()
		r.delay.Store(int64(searchDelay)) // first, so that no event is missed
		start := time.Now()
		cutDeadlocks(r)
		r.delay.CompareAndSwap(int64(searchDelay), int64(max(searchDelay, 10*time.Since(start))))
	})
	registry.roots[p] = r
	p.OnRecheck(r.recheck)
	return r
}

// recheck sets the timer. It takes no lock.
func (r *rootWaits) recheck() {
	for delay := r.delay.Load(); delay != 0; delay = r.delay.Load() {
		if r.delay.CompareAndSwap(delay, 0) {
			r.timer.Reset(time.Duration(delay))
		}
	}
}

// blockedOn yields the blocked workers of p's root.
func blockedOn(p *sched.Pool) []*blockedWait {
	if r := registry.roots[p.Root()]; r != nil {
		return r.waits.Values()
	}
	return nil
}

func fullOfBlocked(x bounded) bool { return registry.holders[x] >= x.Max() }

func (wait *Wait) String() string { return fmt.Sprintf("%s on %s", wait.Call, wait.Pool) }

func describe(w *sched.Worker, wait *Wait) string {
	from := w.Pool()
	for f := range w.Frames {
		from = f.Pool()
		break
	}
	return fmt.Sprintf("a callback of %s is in %s", from, wait.String())
}

func cycleError(cycle string) error { return fmt.Errorf("%w: %s", errs.ErrDeadlock, cycle) }
