package dispatch

import (
	"runtime"
	"sync"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/priority"
)

// Pool is a root pool, which has workers, or a limited pool, which borrows its
// root's. Public types are defined from it, so it has no exported or embedded field.
type Pool struct {
	state  stateWord
	lines  [levels]atomic.Pointer[line] // highest priority first; made on first use
	parent *Pool                        // nil in a root
	crew   *crew                        // the root's
	room   *room                        // nil without a queue limit
	loop   *eventLoop                   // nil without one

	stage  atomic.Uint32
	rested watch // awaits rest
	closed watch // awaits the last stage
	life   lifeline
	clock  atomic.Pointer[clock.Clock]

	canceled, panicked, rejected hot.Uint64
	lent                         atomic.Int32 // of a limited pool: workers that it has passed on to others

	mu          sync.Mutex // orders making lines and changing stage; guards the rest
	attachments list.List[func(Event)]
	link        Attachment // to the parent, while there are attachments
	clockShards int        // of a limited pool: how many hold timers
}

// Default returns the process's shared pool.
var Default = sync.OnceValue(func() *Pool {
	return newRoot(&Config{Max: defaultMaxWorkers, shared: true})
})

// New returns a root pool whose minimum number of workers have started.
func New(cfg *Config) (*Pool, error) {
	p := newRoot(cfg)
	if err := p.crew.setMin(cfg.Min); err != nil {
		return nil, err
	}
	return p, nil
}

func newRoot(cfg *Config) *Pool {
	p := &Pool{room: newRoom(cfg.QueueLimit)}
	p.crew = newCrew(p, cfg)
	p.state.setMax(cfg.Max)
	if cfg.Wait != nil {
		p.loop = &eventLoop{wait: cfg.Wait, wake: cfg.Wake}
	}
	return p
}

func (p *Pool) isDefault() bool { return p.parent == nil && p.crew.cfg.shared }

// within reports whether p is other or borrows from it.
func (p *Pool) within(other *Pool) bool {
	for ; p != nil; p = p.parent {
		if p == other {
			return true
		}
	}
	return false
}

// Env says where and how callbacks run.
type Env struct {
	Pool     *Pool // nil for the default pool
	Level    priority.Level
	Group    *Group
	OnCancel func()
	Call     string // names the public call in the error that a refused task is resolved with
}

func (e *Env) pool() *Pool {
	if e.Pool == nil {
		return Default()
	}
	return e.Pool
}

// line returns the line that the environment's callbacks join.
func (e *Env) line() (*line, error) { return e.pool().line(e.Level) }

// Check returns the error that any use of the environment would, if there is one.
func (e *Env) Check() error {
	_, err := e.open()
	return err
}

// open is line, for a pool that has not begun to close.
func (e *Env) open() (*line, error) {
	l, err := e.line()
	if err == nil && l.pool.closing() {
		return nil, errs.ErrClosed
	}
	return l, err
}

// timers returns the pool's clock.
func (p *Pool) timers() *clock.Clock {
	if c := p.clock.Load(); c != nil {
		return c
	}
	shards := 2 * runtime.GOMAXPROCS(0)
	var c *clock.Clock
	switch {
	case p.parent != nil:
		c = clock.New(min(shards, 4), p.useClock)
	case p.isDefault():
		c = clock.New(shards, func(bool) {}) // may keep no timer from one synctest bubble to the next
	default:
		c = clock.New(shards, nil)
	}
	p.clock.CompareAndSwap(nil, c)
	return p.clock.Load()
}
