package sched

import (
	"errors"
	"fmt"
	"slices"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// ErrMustJoin tells a wait whose Remedy is JoinOrRefuse to go on as a join.
var ErrMustJoin = errors.New("the waiter must run the task itself")

// registry lists the workers of all pools that are blocked in a wait. One that is listed changes nothing until
// it has taken the lock again, so whoever holds the lock may read its frames.
var registry struct {
	mu    xsync.Mutex
	waits list.List[*blockedWait]
	epoch uint64 // how many searches for a deadlock there have been
}

// blockedWait is a worker's entry in the registry. All of it is under the registry's lock while it is listed.
type blockedWait struct {
	Wait
	worker      *Worker
	events      wakeUps
	hasDeadline bool
	holds       []*Pool // whose permits the worker has
	verdict     error
	node        list.Node[*blockedWait]
	vertex
}

// enter lists the wait. Any deadlock that it completes is cut before the lock is let go.
func (b *blockedWait) enter() {
	w := b.worker
	if w.phase == busy || w.root.cfg.Serial {
		b.holds = append(b.holds, w.root.pool)
	}
	for f := w.top; f != nil; f = f.outer {
		for p := f.pool; !f.hook && p != nil && !slices.Contains(b.holds, p); p = p.parent {
			b.holds = append(b.holds, p)
		}
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	b.node.Value, w.listed = b, b
	registry.waits.PushBack(&b.node)
	b.count(1)
	b.cutDeadlocks()
}

func (b *blockedWait) leave() (verdict error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	registry.waits.Remove(&b.node)
	b.count(-1)
	b.worker.listed = nil
	clear(b.holds)
	verdict, *b = b.verdict, blockedWait{holds: b.holds[:0]}
	return verdict
}

func (b *blockedWait) count(n int32) {
	b.worker.root.blocked += n
	for _, p := range b.holds {
		p.blockedHolders += n
	}
}

func eachBlocked(yield func(*blockedWait) bool) {
	registry.mu.AssertHeld()
	for n := registry.waits.Front(); n != nil && yield(n.Value); {
		n = n.Next()
	}
}

// findDeadlocks follows the lowering of p's maximum, and the return of a permit that exceeded it. Either can
// complete a deadlock in which no wait is new.
func (p *Pool) findDeadlocks() {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if !p.fullOfBlocked() {
		return
	}
	for b := range eachBlocked {
		if slices.Contains(b.holds, p) {
			b.cutDeadlocks()
		}
	}
}

// String names the pool in a report.
func (p *Pool) String() string {
	switch name := p.root.cfg.Name; {
	case p.parent != nil:
		return fmt.Sprintf("a Limited(%d) of %v", p.queues.Permits.Max(), p.parent)
	case p.isDefault():
		return "the default pool"
	case name == "":
		return "an unnamed pool"
	default:
		return fmt.Sprintf("pool %q", name)
	}
}

func (wait *Wait) String() string { return fmt.Sprintf("%s on %v", wait.Call, wait.Pool) }

func describe(from *Pool, wait *Wait) string {
	return fmt.Sprintf("a callback of %v is in %s", from, wait.String())
}

func cycleError(cycle string) error { return fmt.Errorf("%w: %s", errs.ErrDeadlock, cycle) }
