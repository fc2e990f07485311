package dispatch

import (
	"sync"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/priority"
)

const (
	levels    = 3
	firstRing = 128 // of a root's line; a limited pool's starts as small as can be
)

// Job is an entry in a line. One that is not a [Task] or a place is bare: it runs
// whenever it is taken, and nobody waits for it in particular.
type Job interface{ Run(*Frame) }

// Func is the bare job of a plain function.
type Func func()

// Run calls the function.
func (fn Func) Run(*Frame) { fn() }

// What an entry is.
const (
	bareTag fifo.Tag = iota
	taskTag
	placeTag
)

// A place stands in line for a backlog.
type place interface {
	Job
	// serve follows the taking of the place from l. It claims one job for f if it
	// can, and takes a new place at the back if more are left.
	serve(f *Frame, l *line, ticket uint64) Job
	// sweep follows its taking by CancelPending, and returns how much it discarded.
	sweep(l *line, ticket uint64) uint64
}

// line is one pool's queue for one priority.
//
// It counts nothing for a bare function, whose entry is its own record. Other
// entries keep these sums true:
//
//	accepted            = tail + posts
//	no longer queued    = head + takes + (killed - swept)
//	entries still alive = tail - head  - (killed - swept)
//
// An entry is killed when its job is cancelled or run elsewhere, and stays as a
// tombstone until it is swept from the head.
//
// A place is out of the queue between being taken and being put back, while its
// backlog is as queued as ever. It is then lifted, until it has landed.
type line struct {
	queue fifo.Queue[Job]

	posts    hot.Uint64
	entering atomic.Int32 // submitters in the gate: see enter
	_        [hot.CacheLine - 16]byte

	takes, killed, swept hot.Uint64
	lifted, landed       hot.Uint64
	completed            hot.Uint64 // of a limited pool; a root's workers count their own
	_                    [hot.CacheLine - 48]byte

	pool     *Pool
	parent   *line         // the same priority's in the parent pool
	rank     int           // the index in pool.lines
	place    atomic.Uint32 // in the parent: see limited.go
	sweeping atomic.Bool
	sweepMu  sync.Mutex
}

// line returns the pool's line for a level.
func (p *Pool) line(level priority.Level) (*line, error) {
	if l := p.existingLine(level); l != nil {
		return l, nil
	}
	if rankOf(level) >= levels {
		return nil, errs.Invalid("priority %d", level)
	}
	return p.makeLine(int(rankOf(level))), nil
}

func (p *Pool) existingLine(level priority.Level) *line {
	if rank := rankOf(level); rank < levels {
		return p.lines[rank].Load()
	}
	return nil
}

func rankOf(level priority.Level) uint8 { return uint8(priority.High - level) }

func (p *Pool) makeLine(rank int) *line {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lines[rank].Load()
	if l != nil {
		return l
	}
	l = &line{pool: p, rank: rank}
	if p.parent != nil {
		l.parent = p.parent.makeLine(rank)
	} else {
		l.queue.Reserve(firstRing)
	}
	p.lines[rank].Store(l)
	return l
}

// eachLine yields the lines that exist, highest priority first.
func (p *Pool) eachLine(yield func(*line) bool) {
	for i := range p.lines {
		if l := p.lines[i].Load(); l != nil && !yield(l) {
			return
		}
	}
}

// pushPlace puts a place at the back, with the number of callbacks that are accepted
// along with it. The caller must announce it.
func (l *line) pushPlace(pl place, accepted uint64) (ticket uint64) {
	ticket = l.queue.Push(pl, placeTag)
	if accepted != 1 {
		l.posts.Add(accepted - 1)
	}
	return ticket
}

// announce follows every push, and sees to it that a worker will come.
func (l *line) announce() {
	switch p := l.pool; {
	case l.parent != nil:
		l.offer()
	case p.loop != nil:
		p.loop.rouse()
	case p.state.load().wantsWorker():
		p.crew.wake()
	}
}

// occupied reports whether anything may be queued, counting what is reserved but
// not yet published and what is lifted.
func (l *line) occupied() bool {
	landed := l.landed.Load()
	return !l.queue.Empty() || l.lifted.Load() != landed
}

// length returns how many entries the queue has, tombstones included.
func (l *line) length() int64 {
	head := l.queue.Head()
	return int64(l.queue.Tail() - head)
}

// alive returns how many entries are not tombstones.
func (l *line) alive() int64 {
	killed, head := l.killed.Load(), l.queue.Head()
	return max(int64(l.swept.Load()+l.queue.Tail()-head-killed), 0)
}

// countCanceled records n callbacks as accepted and cancelled without having been
// in the queue.
func (l *line) countCanceled(n uint64) {
	l.posts.Add(n)
	l.takes.Add(n)
	l.pool.canceled.Add(n)
}
