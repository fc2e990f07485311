package await

import (
	"errors"
	"fmt"
	"slices"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// ErrMustJoin tells a wait whose Remedy is JoinOrRefuse to go on as a join.
var ErrMustJoin = errors.New("the waiter must run the task itself")

// registry lists the workers of all pools that are blocked in a wait. One that is listed changes nothing until
// it has taken the lock again, so whoever holds the lock may read its frames.
var registry struct {
	mu    xsync.Mutex
	waits list.List[*blockedWait]
	pools map[*sched.Pool]blockedCount
	holds list.List[hold]
	epoch uint64 // how many searches for a deadlock there have been
}

// blockedCount is how many listed workers belong to a root pool, and how many hold a pool's permit.
type blockedCount struct{ workers, holders int }

// blockedWait is a worker's entry in the registry. All of it is under the registry's lock while it is listed.
type blockedWait struct {
	Wait
	shown       sched.Blocked
	worker      *sched.Worker
	events      wakeUps
	hasDeadline bool
	holds       []*sched.Pool // whose permits the worker has
	verdict     error
	node        list.Node[*blockedWait]
	vertex
}

// enter lists the wait. Any deadlock that it completes is cut before the lock is let go.
func (b *blockedWait) enter() {
	w := b.worker
	for w := range w.Hosts {
		if w.HasPermit() || w.Pool().Serial() {
			b.holds = append(b.holds, w.Pool())
		}
	}
	for f := range w.Frames {
		for p := f.Pool(); p != nil && f.RunsOn(p) && !slices.Contains(b.holds, p); p = p.Parent() {
			b.holds = append(b.holds, p)
		}
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if registry.pools == nil {
		registry.pools = map[*sched.Pool]blockedCount{}
	}
	b.node.Value = b
	registry.waits.PushBack(&b.node)
	b.count(1)
	b.cutDeadlocks()
}

func (b *blockedWait) leave() (verdict error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	b.count(-1)
	if registry.waits.Remove(&b.node); registry.waits.Front() == nil {
		registry.pools = nil // a map never shrinks
	}
	return b.verdict
}

func (b *blockedWait) count(n int) {
	add := func(p *sched.Pool, workers, holders int) {
		c := registry.pools[p]
		if c = (blockedCount{c.workers + workers, c.holders + holders}); c == (blockedCount{}) {
			delete(registry.pools, p)
		} else {
			registry.pools[p] = c
		}
	}
	for w := range b.worker.Hosts {
		add(w.Pool(), n, 0)
	}
	for _, p := range b.holds {
		add(p, 0, n)
	}
}

func anyBlockedOn(p *sched.Pool) bool  { return registry.pools[p.Root()].workers > 0 }
func fullOfBlocked(p *sched.Pool) bool { return registry.pools[p].holders >= p.Max() }

func eachBlocked(yield func(*blockedWait) bool) {
	registry.mu.AssertHeld()
	for n := registry.waits.Front(); n != nil && yield(n.Value); {
		n = n.Next()
	}
}

func (wait *Wait) String() string {
	return fmt.Sprintf("%s on %s", wait.Call, wait.Pool)
}

func describe(w *sched.Worker, wait *Wait) string {
	from := w.Pool()
	for f := range w.Frames {
		from = f.Pool()
		break
	}
	return fmt.Sprintf("a callback of %s is in %s", from, wait.String())
}

func cycleError(cycle string) error { return fmt.Errorf("%w: %s", errs.ErrDeadlock, cycle) }
