package runq

import (
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Levels is the number of priorities. A queue's rank is 0 for the highest.
const Levels = 3

// Pool is the queues and permits of a root pool or of a limited pool. It needs Init before use.
type Pool[J any] struct {
	// Permits of a root pool are taken and freed by its workers. A limited pool's change only here.
	Permits Permits
	// Changed is notified when the pool becomes idle, and when a hold ends.
	Changed xsync.Signal

	queues     [Levels]xsync.Pointer[Queue[J]] // made on first use
	parent     *Pool[J]
	owner      Owner
	timed      bool
	mu         *xsync.BusyMutex // the root's
	stage      xsync.Uint32     // written under mu
	holds      int32            // under mu: its own and those of the pools below
	terminated xsync.Bool
	canceled   xsync.Uint64
	reserves   list.List[Reserve[J]] // under mu

	freed    xsync.Signal        // a limited pool may have a free permit
	children list.List[*Pool[J]] // under mu: see relist
	sibling  list.Node[*Pool[J]]
}

// Owner hears of what happens to a pool. It is called with no lock held.
type Owner interface {
	// Wake says that a callback may have become ready.
	Wake()
	// Drained says, once, that the pool has closed and is idle for good.
	Drained()
}

// Init prepares a root pool, or with a parent a limited one.
func (p *Pool[J]) Init(owner Owner, parent *Pool[J], most int, timed bool) {
	p.owner, p.parent, p.timed, p.sibling.Value = owner, parent, timed, p
	if parent == nil {
		p.mu = &new(paddedMutex).BusyMutex
	} else {
		p.mu = parent.mu
	}
	p.Permits.SetMax(most)
}

type paddedMutex struct {
	xsync.BusyMutex
	_ [xsync.CacheLine - 8]byte
}

// Timed reports whether the pool notes when callbacks are queued.
func (p *Pool[J]) Timed() bool { return p.timed }

var epoch = time.Now()

// Now reads the monotonic clock.
func Now() time.Duration { return time.Since(epoch) }

// Owner returns what was passed to Init.
func (p *Pool[J]) Owner() Owner { return p.owner }

// Existing returns the queue of a rank, or nil if it has never been used.
func (p *Pool[J]) Existing(rank int) *Queue[J] { return p.queues[rank].Load() }

// Queue returns the queue of a rank.
func (p *Pool[J]) Queue(rank int) *Queue[J] {
	if q := p.Existing(rank); q != nil {
		return q
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.makeQueue(rank)
}

func (p *Pool[J]) makeQueue(rank int) *Queue[J] {
	q := p.Existing(rank)
	if q != nil {
		return q
	}
	q = &Queue[J]{pool: p, rank: rank}
	q.home.queue = q
	if p.parent == nil {
		q.ring.Init(128)
	} else {
		q.ring.Init(4) // there may be a great many
		q.parent = p.parent.makeQueue(rank)
		q.place.Init(q.parent, (*limitedQueue[J])(q))
	}
	if p.stage.Load() != open {
		q.ring.Close()
	}
	top := p.parent == nil
	for other := range p.eachQueue {
		if other.rank < rank {
			top = false
		} else {
			other.top.Store(false)
		}
	}
	q.top.Store(top)
	p.queues[rank].Store(q)
	return q
}

// eachQueue yields the queues that exist, highest priority first.
func (p *Pool[J]) eachQueue(yield func(*Queue[J]) bool) {
	for rank := range Levels {
		if q := p.Existing(rank); q != nil && !yield(q) {
			return
		}
	}
}

// First returns the queue of the highest priority in which a worker would find something, or nil.
func (p *Pool[J]) First() *Queue[J] {
	for rank := range Levels {
		if q := p.Existing(rank); q != nil && (q.summary.Load() != 0 || !q.ring.Vacant()) && q.ready() {
			return q
		}
	}
	return nil
}

// Empty reports whether nothing is queued, not counting what full limited pools hold.
func (p *Pool[J]) Empty() bool {
	for q := range p.eachQueue {
		if !q.empty() {
			return false
		}
	}
	return true
}

// Trim gives back the memory of the queues that are empty.
func (p *Pool[J]) Trim() {
	for q := range p.eachQueue {
		q.ring.Trim()
	}
}

// A pool's stages, which it goes through in order.
//
// The closing gate: once a pool is closing, it and the pools below it accept nothing new. Every
// submission passes the gate in the same atomic step that queues it, so the closer cannot miss one.
// For a root pool's ring that step is the compare-and-swap on the tail; for all else it is the lock.
const (
	open uint32 = iota
	closing
	drained // it was closing and idle at once, so nothing can be queued again
)

// Closing reports whether p, or a pool above it, has begun to close.
func (p *Pool[J]) Closing() bool { return p.reached(closing) }

// Drained reports whether p, or a pool above it, has drained.
func (p *Pool[J]) Drained() bool { return p.reached(drained) }

func (p *Pool[J]) reached(stage uint32) bool {
	for ; p != nil; p = p.parent {
		if p.stage.Load() >= stage {
			return true
		}
	}
	return false
}

// Full reports whether p, or a pool above it, has no free permit.
func (p *Pool[J]) Full() bool { return p != nil && (p.Permits.Full() || p.parent.Full()) }

// Exceeded reports whether p, or a pool above it, runs more callbacks than its maximum.
func (p *Pool[J]) Exceeded() bool { return p != nil && (p.Permits.Exceeded() || p.parent.Exceeded()) }

// Close shuts the gate. The first call then runs disarm, before the pool can drain.
func (p *Pool[J]) Close(disarm func()) {
	p.mu.Lock()
	first := p.stage.CompareAndSwap(open, closing)
	if first {
		for q := range p.eachQueue {
			q.ring.Close()
		}
		p.addHolds(1)
	}
	p.mu.Unlock()
	if first {
		disarm()
		p.Unhold()
	}
}

// Terminate says that whatever is still to be queued will be cancelled instead. Close must follow.
func (p *Pool[J]) Terminate() { p.terminated.Store(true) }

// Terminated reports whether p, or a pool above it, has been terminated.
func (p *Pool[J]) Terminated() bool {
	for ; p != nil; p = p.parent {
		if p.terminated.Load() {
			return true
		}
	}
	return false
}

// Hold keeps p, and the pools above it, from being idle until Unhold.
func (p *Pool[J]) Hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addHolds(1)
}

// Unhold ends a Hold.
func (p *Pool[J]) Unhold() {
	p.mu.Lock()
	p.addHolds(-1)
	p.mu.Unlock()
	p.Settle()
	for ; p != nil; p = p.parent {
		p.Changed.Notify()
	}
}

func (p *Pool[J]) addHolds(n int32) {
	for ; p != nil; p = p.parent {
		p.holds += n
		xsync.Assert(p.holds >= 0, "each Unhold follows a Hold")
		if p.parent != nil {
			p.relist()
		}
	}
}

// Idle reports whether, at some moment during the call, nothing was queued, running or held, here or
// in a pool below.
func (p *Pool[J]) Idle() bool {
	if p.Permits.Held() != 0 {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.idle()
}

// idle need not look below: a limited pool with a backlog either has a place in p or is full, and
// then p's permits are held too. The lock leaves a root's rings and permits free to move. If nothing
// was pushed meanwhile, the rings were still empty when the permits were seen to be free.
func (p *Pool[J]) idle() bool {
	p.mu.AssertHeld()
	pushed := p.pushed()
	return p.holds == 0 && p.Empty() && p.Permits.Held() == 0 && p.pushed() == pushed
}

func (p *Pool[J]) pushed() (n uint64) {
	for q := range p.eachQueue {
		n += q.ring.Tail()
	}
	return n
}

// Settle follows whatever may have made p, or a pool above it, idle: a permit coming back, a
// cancellation, the end of a hold.
func (p *Pool[J]) Settle() {
	for ; p != nil; p = p.parent {
		p.settle()
	}
}

func (p *Pool[J]) settle() {
	if p.Permits.Held() != 0 || !p.Changed.Armed() && p.stage.Load() != closing {
		return
	}
	p.mu.Lock()
	idle := p.idle()
	last := idle && p.stage.CompareAndSwap(closing, drained)
	p.mu.Unlock()
	if last {
		p.owner.Drained()
	}
	if idle {
		p.Changed.Notify()
	}
}

// gate returns the error with which a submission is refused. It needs the lock.
func (p *Pool[J]) gate(flags Flags) error {
	switch p.mu.AssertHeld(); {
	case !p.Closing():
		return nil
	case flags&Promised != 0 && p.Terminated():
		return errs.ErrCanceled
	case flags&Promised != 0 && !p.Drained():
		return nil
	}
	return errs.ErrClosed
}
