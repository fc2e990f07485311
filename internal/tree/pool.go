// Package tree has a root pool and the limited pools below it, as their submitters see them: accepting callbacks,
// bounds, closing and figures. It joins their queues (package runq) to the root's workers (package workers).
//
// It runs nothing. J is the type of a callback, which only the [Runner] knows.
//
// Errors leave this package without the name of the public call, which the public packages add.
package tree

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"

	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/room"
	"github.com/threadpool/threadpool/internal/roster"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// Pool is a root pool, which has workers, or a limited pool, which borrows its root's. Public types
// are defined from it, so it has no exported or embedded field.
type Pool[J any] struct {
	queues runq.Pool[J]
	root   *Root[J]   // nil in a zero Pool
	parent *Pool[J]   // nil in a root pool
	room   *room.Room // nil without a queue limit
	own    *config.Own
	labels context.Context // for the profiler

	open   scope.Scope // ends as closing begins
	life   scope.Lazy  // ends as closing ends, or a Shutdown gives up
	spared scope.Lazy  // ends as it is terminated
	drain  drain
	closed xsync.Bool
	guests xsync.Int32 // of a limited pool's held permits
	clock  xsync.Pointer[clock.Clock]

	tally              roster.Tally // of a limited pool; Running includes the pools below
	panicked, rejected xsync.Uint64
	armed              [armedKinds]xsync.Int32
}

// maxDepth is how deep limited pools may nest. Most calls on one look at each pool above it.
const maxDepth = 64

var errZeroPool = errs.Invalid("a zero Pool, which did not come from New")

func (p *Pool[J]) init(own *config.Own, most int, relabel bool) {
	var parent *runq.Pool[J]
	if p.parent != nil {
		parent = &p.parent.queues
	}
	p.queues.Init((*queuesOwner[J])(p), parent, most, own.Observer != nil)
	if p.own = own; relabel {
		p.labels = pprof.WithLabels(p.labels, pprof.Labels("threadpool", own.Name))
	}
	if p.open.Init(p.labels, p.parent.Open()); own.HasQueueLimit {
		p.room = new(room.Room)
		p.fitRoom()
	}
}

// Limited returns a pool that borrows at most n of p's workers at a time.
func (p *Pool[J]) Limited(n int, configure func(parent *config.Own) (*config.Own, error)) (*Pool[J], error) {
	depth := 0
	for above := p; above != nil; above = above.parent {
		depth++
	}
	switch err := config.CheckMax(n); {
	case err != nil:
		return nil, err
	case p.root == nil:
		return nil, errZeroPool
	case depth > maxDepth:
		return nil, errs.Invalid("a limited pool %d deep, where the most is %d", depth, maxDepth)
	case p.Closing():
		return nil, errs.ErrClosed
	}
	own, err := configure(p.own)
	if err != nil {
		return nil, err
	}
	child := &Pool[J]{root: p.root, parent: p, labels: p.labels}
	child.init(own, n, own.Name != p.own.Name)
	return child, nil
}

// PoolOf returns the pool that q belongs to.
func PoolOf[J any](q *runq.Queue[J]) *Pool[J] { return (*Pool[J])(q.Pool().Owner().(*queuesOwner[J])) }

// queuesOwner is Pool as its queues see it.
type queuesOwner[J any] Pool[J]

func (o *queuesOwner[J]) Wake() { o.root.Notify() }

// Queues returns the pool's queues.
func (p *Pool[J]) Queues() *runq.Pool[J] { return &p.queues }

// Queue returns the queue for a level, unless the pool has begun to close.
func (p *Pool[J]) Queue(level priority.Level) (*runq.Queue[J], error) {
	switch rank := rankOf(level); {
	case p.root == nil:
		return nil, errZeroPool
	case rank >= runq.Levels:
		return nil, errs.Invalid("priority %d", level)
	case p.Closing():
		return nil, errs.ErrClosed
	default:
		return p.queues.Queue(int(rank)), nil
	}
}

func rankOf(level priority.Level) uint8 { return uint8(priority.High - level) }

// LevelOf returns the priority of a queue.
func LevelOf[J any](q *runq.Queue[J]) priority.Level { return priority.High - priority.Level(q.Rank()) }

// Valid returns the error for a zero Pool, or nil.
func (p *Pool[J]) Valid() error {
	if p.root == nil {
		return errZeroPool
	}
	return nil
}

// Private is Valid, and also refuses the default pool, which is not one caller's to change.
func (p *Pool[J]) Private(change string) error {
	if p.root != nil && p.isDefault() {
		return errs.Invalid("the default pool cannot be %s", change)
	}
	return p.Valid()
}

// Parent returns the pool that a limited pool borrows from, or nil.
func (p *Pool[J]) Parent() *Pool[J] { return p.parent }

// Root returns what p shares with the other pools of its tree, or nil if p is a zero Pool.
func (p *Pool[J]) Root() *Root[J] { return p.root }

// Own returns the pool's name, hooks and queue limit.
func (p *Pool[J]) Own() *config.Own { return p.own }

// Labels returns a context with the profiler labels for the pool's callbacks.
func (p *Pool[J]) Labels() context.Context { return p.labels }

// Serial reports whether p is a serial pool.
func (p *Pool[J]) Serial() bool { return p.parent == nil && p.root.Config.Serial }

// Pinned reports whether p's callbacks run on pinned threads.
func (p *Pool[J]) Pinned() bool { return p.root.Config.Pinned }

// Describe names a pool in a report.
func Describe[J any](p *Pool[J]) string {
	switch name := p.own.Name; {
	case p.parent != nil && name != p.parent.own.Name:
		return fmt.Sprintf("pool %q, a Limited(%d) of %s", name, p.queues.Permits.Max(), Describe(p.parent))
	case p.parent != nil:
		return fmt.Sprintf("a Limited(%d) of %s", p.queues.Permits.Max(), Describe(p.parent))
	case p.isDefault():
		return "the default pool"
	case name == "":
		return "an unnamed pool"
	default:
		return fmt.Sprintf("pool %q", name)
	}
}

func (p *Pool[J]) isDefault() bool { return p.parent == nil && p.root.Config.Shared }

// Within reports whether p is other or borrows from it.
func (p *Pool[J]) Within(other *Pool[J]) bool {
	for ; p != nil; p = p.parent {
		if p == other {
			return true
		}
	}
	return false
}

// Clock returns the clock that keeps the pool's timers.
func (p *Pool[J]) Clock() *clock.Clock {
	if p.clock.Load() == nil {
		p.clock.CompareAndSwap(nil, clock.New(p.Open(), &p.queues.Permits, func(n int32) { p.CountArmed(Timers, n) }))
	}
	return p.clock.Load()
}

// SetMax sets the maximum number of workers, and lowers the minimum to match.
func (p *Pool[J]) SetMax(n int) error {
	if err := p.resizable(n, config.CheckMax); err != nil {
		return err
	}
	if p.parent == nil {
		p.root.Workers.SetMax(n)
	} else {
		p.queues.SetLimit(n)
	}
	p.fitRoom()
	p.wakeBlocked()
	return nil
}

// SetMin sets the minimum number of workers, and raises the maximum to match.
func (p *Pool[J]) SetMin(n int) error {
	if p.parent != nil {
		return errs.Invalid("a minimum of %d on a limited pool, which has no workers of its own", n)
	}
	if err := p.resizable(n, config.CheckMin); err != nil {
		return err
	}
	defer p.fitRoom()
	return p.root.Workers.SetMin(n)
}

func (p *Pool[J]) resizable(n int, check func(int) error) error {
	switch err := cmp.Or(check(n), p.Private(fmt.Sprintf("resized to %d", n))); {
	case err != nil:
		return err
	case p.Serial():
		return errs.Invalid("%d workers: a serial pool cannot be resized", n)
	case p.Closing():
		return errs.ErrClosed
	}
	return nil
}
