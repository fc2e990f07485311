// Package sched runs callbacks. It joins a pool's queues (package runq) to its workers (package
// workers), and owns what lies between: the worker's loop, the frame in which a callback runs, and closing.
//
// The layers above add kinds of callback through three seams: a [Source] for a backlog, an [Owner] that
// hears of a callback's end, and an [Idler] for a worker with other duties.
//
// Errors leave this package without the name of the public call, which the public packages add.
package sched

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"sync"

	"github.com/threadpool/threadpool/internal/room"

	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/roster"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/workers"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// Job is a callback as a queue holds it.
type Job interface{ Run(*Frame) }

// A struct that Job refers to must spell these out: a cycle through an alias can crash the compiler of Go 1.26.
//
//nolint:revive // these are the types of package runq, which explains them
type (
	Queue     = runq.Queue[Job]
	Entry     = runq.Entry[Job]
	Place     = runq.Place[Job]
	Source    = runq.Source[Job]
	Claim     = runq.Claim[Job]
	Discarded = runq.Discarded[Job]
)

// Pool is a root pool, which has workers, or a limited pool, which borrows its root's. Public types
// are defined from it, so it has no exported or embedded field.
type Pool struct {
	queues    runq.Pool[Job]
	root      *root      // nil in a zero Pool
	parent    *Pool      // nil in a root pool
	room      *room.Room // nil without a queue limit
	own       *config.Own
	labels    context.Context // for the profiler
	resetMask uint64          // of the callbacks in a streak that Worker.reset precedes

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

// root is what a root pool shares with the limited pools below it.
type root struct {
	workers   workers.Group
	pool      *Pool
	cfg       *config.Config
	idler     Idler
	roster    roster.Roster[shown]
	guests    guests
	disarming xsync.Mutex
	handed    runq.Claim[Job] // see HandOff
	handOffs  xsync.Uint64
}

// maxDepth is how deep limited pools may nest. Most calls on one look at each pool above it.
const maxDepth = 64

var errZeroPool = errs.Invalid("a zero Pool, which did not come from New")

// Default returns the process's shared pool.
var Default = sync.OnceValue(func() *Pool {
	return newRoot(&config.Config{Max: config.DefaultMax, Shared: true}, Idler{})
})

// New returns a root pool whose minimum number of workers have started.
func New(cfg *config.Config, idler Idler) (*Pool, error) {
	p := newRoot(cfg, idler)
	if err := p.root.workers.SetMin(cfg.Min); err != nil {
		return nil, err
	}
	return p, nil
}

func newRoot(cfg *config.Config, idler Idler) *Pool {
	r := &root{cfg: cfg, idler: idler}
	r.pool, r.roster.Shared = &Pool{root: r, labels: context.Background()}, cfg.Shared
	r.pool.init(&cfg.Own, cfg.Max, cfg.Name != "")
	r.workers.Init(r, cfg, &r.pool.queues.Permits)
	return r.pool
}

func (p *Pool) init(own *config.Own, most int, relabel bool) {
	var parent *runq.Pool[Job]
	if p.parent != nil {
		parent = &p.parent.queues
	}
	p.queues.Init((*queuesOwner)(p), parent, most, own.Observer != nil)
	if p.own = own; relabel {
		p.labels = pprof.WithLabels(p.labels, pprof.Labels("threadpool", own.Name))
	}
	if own.Name == "" && !p.Pinned() {
		p.resetMask = 63
	}
	if p.open.Init(p.labels, p.parent.Open()); own.HasQueueLimit {
		p.room = new(room.Room)
		p.fitRoom()
	}
}

// Limited returns a pool that borrows at most n of p's workers at a time.
func (p *Pool) Limited(n int, configure func(parent *config.Own) (*config.Own, error)) (*Pool, error) {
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
	child := &Pool{root: p.root, parent: p, labels: p.labels}
	child.init(own, n, own.Name != p.own.Name)
	return child, nil
}

// PoolOf returns the pool that q belongs to.
func PoolOf(q *Queue) *Pool { return (*Pool)(q.Pool().Owner().(*queuesOwner)) }

// queuesOwner is Pool as its queues see it.
type queuesOwner Pool

func (o *queuesOwner) Wake() { o.root.notify() }

// notify sees to it that a worker will come for a callback that has become ready.
func (r *root) notify() {
	if r.idler.Wake != nil {
		r.idler.Wake()
	} else {
		r.workers.Notify()
	}
}

// Ready is part of workers.Host.
func (r *root) Ready() (rank int, ok bool) {
	if q := r.pool.queues.First(); q != nil {
		return q.Rank(), true
	}
	return 0, false
}

// Backlog is part of workers.Host.
func (r *root) Backlog() int64 { return r.pool.queues.Backlog() }

// Trim is part of workers.Host.
func (r *root) Trim() { r.pool.queues.Trim() }

// Queues returns the pool's queues.
func (p *Pool) Queues() *runq.Pool[Job] { return &p.queues }

// Queue returns the queue for a level, unless the pool has begun to close.
func (p *Pool) Queue(level priority.Level) (*Queue, error) {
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

// Valid returns the error for a zero Pool, or nil.
func (p *Pool) Valid() error {
	if p.root == nil {
		return errZeroPool
	}
	return nil
}

// Private is Valid, and also refuses the default pool, which is not one caller's to change.
func (p *Pool) Private(change string) error {
	if p.root != nil && p.isDefault() {
		return errs.Invalid("the default pool cannot be %s", change)
	}
	return p.Valid()
}

// Parent returns the pool that a limited pool borrows from, or nil.
func (p *Pool) Parent() *Pool { return p.parent }

// Root returns the pool that owns p's workers.
func (p *Pool) Root() *Pool { return p.root.pool }

// Serial reports whether p is a serial pool.
func (p *Pool) Serial() bool { return p.parent == nil && p.root.cfg.Serial }

// Pinned reports whether p's callbacks run on pinned threads.
func (p *Pool) Pinned() bool { return p.root.cfg.Pinned }

// Describe names a pool in a report.
func Describe(p *Pool) string {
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

func (p *Pool) isDefault() bool { return p.parent == nil && p.root.cfg.Shared }

// Within reports whether p is other or borrows from it.
func (p *Pool) Within(other *Pool) bool {
	for ; p != nil; p = p.parent {
		if p == other {
			return true
		}
	}
	return false
}

// Clock returns the clock that keeps the pool's timers.
func (p *Pool) Clock() *clock.Clock {
	if p.clock.Load() == nil {
		p.clock.CompareAndSwap(nil, clock.New(p.Open(), &p.queues.Permits, func(n int32) { p.CountArmed(Timers, n) }))
	}
	return p.clock.Load()
}

// SetMax sets the maximum number of workers, and lowers the minimum to match.
func (p *Pool) SetMax(n int) error {
	if err := p.resizable(n, config.CheckMax); err != nil {
		return err
	}
	if p.parent == nil {
		p.root.workers.SetMax(n)
	} else {
		p.queues.SetLimit(n)
	}
	p.fitRoom()
	p.wakeBlocked()
	return nil
}

// SetMin sets the minimum number of workers, and raises the maximum to match.
func (p *Pool) SetMin(n int) error {
	if p.parent != nil {
		return errs.Invalid("a minimum of %d on a limited pool, which has no workers of its own", n)
	}
	if err := p.resizable(n, config.CheckMin); err != nil {
		return err
	}
	defer p.fitRoom()
	return p.root.workers.SetMin(n)
}

func (p *Pool) resizable(n int, check func(int) error) error {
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
