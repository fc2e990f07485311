package sched

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/workers"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// levels is the number of priorities. A queue's rank is 0 for the highest.
const levels = 3

// maxDepth is how deep limited pools may nest. Most calls on one look at each pool above it.
const maxDepth = 64

var errZeroPool = errs.Invalid("a zero Pool, which did not come from New")

// Pool is a root pool, which has workers, or a limited pool, which borrows its root's.
type Pool struct {
	permits permits
	queues  [levels]xsync.Pointer[Queue] // made on first use
	root    *root                        // nil in a zero Pool
	parent  *Pool                        // nil in a root pool
	room    *sema.Semaphore              // nil without a queue limit
	own     *config.Own
	labels  context.Context // for the profiler
	clock   xsync.Pointer[clock.Clock]

	// See lend.go.
	borrowers, lenders *turnstile
	watched            xsync.Bool // somebody wants to hear when the pool becomes full

	// See close.go.
	stage           xsync.Uint32 // written under the lock
	holds           int32        // under the lock: its own and those of the pools below
	terminated      xsync.Bool
	changed         xsync.Signal
	open            scope.Scope // ends as closing begins
	life            scope.Lazy  // ends as closing ends, or a Shutdown gives up
	untilTerminated scope.Lazy  // ends as it is terminated
	inTime          scope.Lazy  // ends as it is terminated, or a close's deadline passes
	drainDeadline   atomic.Time

	// See stats.go.
	panicked, rejected xsync.Uint64
	running, guests    xsync.Int32 // of a limited pool, with the pools below it
	counts             [gauges]xsync.Int32
}

// root is what a root pool shares with the limited pools below it.
type root struct {
	workers workers.Group
	pool    *Pool
	config  *config.Config
	idler   Idler
	roster  roster
	guests  [16]guestSlot
	filled  xsync.Signal // a watched pool has become full

	rechecker xsync.Pointer[Rechecker]

	// See step.go.
	waiters, steps xsync.Spinner
	stepsGaveUp    xsync.Int64 // when a worker last gave up spinning for a step, or 0 once the next has come

	// See hidden.go.
	hiding list.List[*Place] // under the lock
	lowest xsync.Int32       // the greatest rank that has a queue; written under the lock

	disarming xsync.Mutex // taken while a close calls its listeners
	_         [xsync.CacheLine]byte
	mu        xsync.BusyMutex // the lock
	_         [xsync.CacheLine]byte
}

// Default returns the process's shared pool.
var Default = sync.OnceValue(newDefault)

func newDefault() *Pool {
	return newRoot(&config.Config{Max: config.DefaultMax, Shared: true}, Idler{})
}

// OrDefault returns p, or for nil the default pool. In a synctest bubble it returns a new pool like the default one, whose
// workers may be outside the bubble. Only a test can be in a bubble, so no other program pays for reading the clock.
func OrDefault(p *Pool) *Pool {
	switch {
	case p != nil:
		return p
	case testing.Testing() && xsync.IsFake(time.Now()):
		return newDefault()
	}
	return Default()
}

// New returns a root pool whose minimum number of workers have started.
func New(cfg *config.Config, idler Idler) (*Pool, error) {
	p := newRoot(cfg, idler)
	if err := p.root.workers.SetMin(cfg.Min); err != nil {
		return nil, err
	}
	return p, nil
}

func newRoot(cfg *config.Config, idler Idler) *Pool {
	r := &root{config: cfg, idler: idler}
	r.pool = &Pool{root: r, labels: context.Background()}
	r.pool.init(&cfg.Own, cfg.Max, cfg.Name != "")
	r.roster.shared = cfg.Shared
	r.workers.Init(r, cfg)
	return r.pool
}

func (p *Pool) init(own *config.Own, most int, relabel bool) {
	p.own = own
	if relabel {
		p.labels = pprof.WithLabels(p.labels, pprof.Labels("threadpool", own.Name))
	}
	p.open.Init(p.labels, p.parent.Open())
	if own.HasQueueLimit {
		p.room = new(sema.Semaphore)
	}
	p.setPermits(most)
}

// Limited returns a pool that borrows at most n of p's workers at a time.
func (p *Pool) Limited(n int, configure func(parent *config.Own) (*config.Own, error)) (*Pool, error) {
	depth := 0
	for above := p; above != nil; above = above.parent {
		depth++
	}
	switch err := cmp.Or(config.CheckMax(n), p.Valid()); {
	case err != nil:
		return nil, err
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

// Valid returns the error for a zero Pool, or nil.
func (p *Pool) Valid() error {
	if p.root == nil {
		return errZeroPool
	}
	return nil
}

// Private returns the error for making a change to a zero Pool or to the default pool, which is shared; or else nil.
func (p *Pool) Private(change string) error {
	if p.root != nil && p.isDefault() {
		return errs.Invalid("the default pool cannot be %s", change)
	}
	return p.Valid()
}

func (p *Pool) isDefault() bool { return p.parent == nil && p.root.config.Shared }

// Parent returns the pool that a limited pool borrows from, or nil.
func (p *Pool) Parent() *Pool { return p.parent }

// Root returns the pool whose workers p uses.
func (p *Pool) Root() *Pool { return p.root.pool }

// Within reports whether p is other or borrows from it.
func (p *Pool) Within(other *Pool) bool {
	for p != nil && p != other {
		p = p.parent
	}
	return p != nil
}

// Serial reports whether p is a serial pool.
func (p *Pool) Serial() bool { return p.parent == nil && p.root.config.Serial }

// Pinned reports whether p's callbacks run on pinned threads.
func (p *Pool) Pinned() bool { return p.root.config.Pinned }

// String names the pool in a report.
func (p *Pool) String() string {
	switch name := p.own.Name; {
	case p.parent != nil && name != p.parent.own.Name:
		return fmt.Sprintf("pool %q, a Limited(%d) of %s", name, p.Max(), p.parent)
	case p.parent != nil:
		return fmt.Sprintf("a Limited(%d) of %s", p.Max(), p.parent)
	case p.isDefault():
		return "the default pool"
	case name == "":
		return "an unnamed pool"
	default:
		return fmt.Sprintf("pool %q", name)
	}
}

// Queue returns the queue for a level, unless the pool has begun to close.
func (p *Pool) Queue(level priority.Level) (*Queue, error) {
	rank := uint8(priority.High - level)
	switch {
	case p.root == nil:
		return nil, errZeroPool
	case rank >= levels:
		return nil, errs.Invalid("priority %d", level)
	case p.Closing():
		return nil, errs.ErrClosed
	}
	if q := p.queues[rank].Load(); q != nil {
		return q, nil
	}
	p.root.mu.Lock()
	defer p.root.unlockAfterReveal()
	return p.makeQueue(int(rank)), nil
}

// Clock returns the clock that keeps the pool's timers.
func (p *Pool) Clock() *clock.Clock {
	if p.clock.Load() == nil {
		p.clock.CompareAndSwap(nil, clock.New(p.Open(), p.Max, func(n int32) { p.Add(Timers, n) }))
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
	}
	p.resize(n)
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
	defer p.resize(n)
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
