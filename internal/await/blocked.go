package await

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// A wait that blocks a worker only lists itself, at a cost that does not depend on the others. The search for deadlocks
// is left to a timer, of which each root pool has one. Whatever could complete a deadlock sets that timer: a new wait,
// and the events for which the pool calls Recheck. So a quiet pool is not searched.
//
// A deadlock that a waiter can end by running a callback itself is part of ordinary work, and must cost no time. It needs
// a pool or a room that is full of blocked workers, so the wait that fills one searches at once.

// searchDelay is the least time from such an event to the search. After a slow search the delay is ten times what that took.
const searchDelay = 20 * time.Millisecond

// registry lists the workers of all pools that are blocked in a wait. A listed worker changes nothing until it has taken
// the lock again, so whoever holds the lock may read its frames.
var registry struct {
	mu       xsync.Mutex
	occupied map[bounded]int // for each pool or room, how many listed workers have a permit or a unit of it
	holds    list.List[hold]
	entered  uint64 // how many waits have ever been listed
	peak     int    // the greatest length of occupied since it was made
}

// bounded is something that blocked workers can use up: a pool's permits, or the units of a room.
type bounded interface{ Max() int }

// rootWaits are the blocked workers of one root pool.
type rootWaits struct {
	delay   atomic.Duration // first, which aligns it on 32-bit machines
	waits   list.List[*blockedWait]
	runners int         // how many of the waits might end a deadlock by running a callback
	listed  xsync.Int32 // the length of waits, for reading without the lock
	isSet   xsync.Bool  // the search's timer is set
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
	occupies    []bounded // the pools and rooms of which the worker has a permit or a unit
	nodes       []list.Node[*blockedWait]
	verdict     error // set by the search, to end the wait

	// These back occupies and nodes, so that most waits allocate neither.
	twoOccupied [2]bounded
	oneNode     [1]list.Node[*blockedWait]
}

// enter lists the wait with all that its worker occupies, and either searches for deadlocks or sets the timer.
func (b *blockedWait) enter() {
	b.occupies, b.nodes = b.twoOccupied[:0], b.oneNode[:0]
	for w := range b.worker.Hosts {
		b.nodes = append(b.nodes, list.Node[*blockedWait]{Value: b})
		if w.HasPermit() || w.Pool().Serial() {
			b.occupies = append(b.occupies, w.Pool())
		}
	}
	for f := range b.worker.Frames {
		for p := f.Pool(); p != nil && f.RunsOn(p) && !b.has(p); p = p.Parent() {
			b.occupies = append(b.occupies, p)
		}
	}
	if l, ok := b.Target.(loan); ok {
		b.occupies = slices.DeleteFunc(b.occupies, func(x bounded) bool { return l.Lent(x.(*sched.Pool)) })
	}
	need := Need{}
	if b.worker.MayRun(b.Pool) && (b.Remedy == Run || b.Remedy == JoinOrRefuse && b.Pool.Max() > 1) {
		need = b.Target.Needs()
		b.mayRun = b.Remedy == Run || need.Queued
	}
	if need.Occupants != nil && sharesOf(need.Occupants, b.worker) != nil {
		b.occupies = append(b.occupies, need.Occupants)
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if registry.occupied == nil {
		registry.occupied = map[bounded]int{}
	}
	registry.entered++
	b.number = registry.entered
	b.count(1)
	registry.peak = max(registry.peak, len(registry.occupied))
	r := waitsOf(b.worker.Pool())
	if r.runners > 0 && slices.ContainsFunc(b.occupies, fullOfBlocked) {
		cutDeadlocks(r)
	} else {
		r.Recheck()
	}
}

func (b *blockedWait) has(x bounded) bool { return slices.Contains(b.occupies, x) }

func (b *blockedWait) leave() (verdict error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	b.count(-1)
	if len(registry.occupied) == 0 && registry.peak > 8 {
		registry.occupied, registry.peak = nil, 0 // a map never shrinks
	}
	return b.verdict
}

// count adds the wait to the lists and the counts, or with an n of -1 takes it out.
func (b *blockedWait) count(n int) {
	for _, x := range b.occupies {
		registry.occupied[x] += n
		if registry.occupied[x] == 0 {
			delete(registry.occupied, x)
		}
	}
	nodes := b.nodes
	for w := range b.worker.Hosts {
		r := waitsOf(w.Pool())
		r.listed.Add(int32(n))
		if b.mayRun {
			r.runners += n
		}
		if n > 0 {
			r.waits.PushBack(&nodes[0])
		} else {
			r.waits.Remove(&nodes[0])
		}
		nodes = nodes[1:]
	}
}

// waitsOf returns the blocked waits of p's root pool. It needs the registry's lock.
func waitsOf(p *sched.Pool) *rootWaits {
	if p.Rechecker() == nil {
		p.SetRechecker(new(rootWaits))
	}
	return p.Rechecker().(*rootWaits)
}

// Recheck sets the search's timer, if any wait is listed. No event is missed, because an event happens and then looks at
// isSet, while the timer clears isSet and then searches.
func (r *rootWaits) Recheck() {
	if r.listed.Load() > 0 && !r.isSet.Load() && !r.isSet.Swap(true) {
		time.AfterFunc(max(searchDelay, r.delay.Load()), r.search)
	}
}

func (r *rootWaits) search() {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	r.isSet.Store(false)
	start := time.Now()
	cutDeadlocks(r)
	r.delay.Store(10 * time.Since(start))
}

func blockedOn(p *sched.Pool) []*blockedWait { return waitsOf(p).waits.Values() }

func fullOfBlocked(x bounded) bool { return registry.occupied[x] >= x.Max() }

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
