package sched

import (
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Source is whatever has callbacks of its own. Its methods are called under the lock.
type Source interface {
	// Pending reports whether Claim would find a callback. A backlog's source also reports whether it is busy: it has
	// callbacks that are not ready yet, or may gain some without an Update.
	Pending() (ready, busy bool)
	// Claim takes the next callback, if there is one.
	Claim(*Claim) bool
	// Discard cancels and counts those of its callbacks that its pool may cancel. It returns how many there were, and
	// what remains to be done once the lock is free, or nil.
	Discard() (n uint64, finish func())
}

// Place is a source's one position in a queue. In the line it moves to the back each time it is served, so
// the sources there alternate.
//
// The protocol: under the lock, the queue asks the source whether it is ready, and the place is in the queue exactly if
// the last answer was yes. The queue asks after each claim, and in Update. So:
//
//   - A source that last said no must Update when it gains a callback. One that said yes may gain more without the
//     lock, if it does so atomically with changing its answer.
//   - Whoever takes a source's last callback must Update before giving up the pool's permit, or at once without one.
//     Until then the place is stale, and costs a worker one claim that finds nothing. A loop may put that off between
//     steps; see MayKeepPlace.
//
// A loop may also put off its first Update; see hidden.go.
type Place struct {
	node list.Node[item]
	home home
}

// Init binds the place to a queue.
func (p *Place) Init(q *Queue, source Source) {
	p.home = home{queue: q, source: source}
	p.node.Value = item{home: &p.home, kind: place}
}

// Queue returns the place's queue.
func (p *Place) Queue() *Queue { return p.home.queue }

// Source returns the place's source.
func (p *Place) Source() Source { return p.home.source }

// Pool returns the place's pool.
func (p *Place) Pool() *Pool { return p.home.queue.pool }

// Update calls change, which may be nil, under the lock, and then asks the source whether it is ready.
func (p *Place) Update(change func()) {
	q := p.home.queue
	q.pool.root.mu.LockSoon()
	if change != nil {
		change()
	}
	q.unlock(p.sync())
}

// Locked calls fn under the lock, for a change that has no bearing on whether the source is ready.
func (p *Place) Locked(fn func()) {
	mu := &p.Pool().root.mu
	mu.Lock()
	defer mu.Unlock()
	fn()
}

func (p *Place) sync() bool { return p.home.queue.sync(&p.node) }

// sync brings a place in step with its source, and reports whether that is ready. It needs the lock.
func (q *Queue) sync(n *list.Node[item]) bool {
	var b *Backlog
	if l, ok := n.Value.home.source.(listed); ok {
		b = l.Listing()
	}
	ready, busy := n.Value.home.source.Pending()
	inLine := ready && (b == nil || q.pool.Max() == 1)
	if !inLine {
		q.unlink(n)
	} else if !q.items.Has(n) {
		q.link(n)
	}
	if b == nil {
		return ready
	}
	if ready && !inLine && q.shares == nil {
		q.shares = newShares()
	}
	if q.shares != nil {
		q.shares.setBacklog(&b.share, ready && !inLine, xsync.Now)
	}
	if !ready && !busy {
		q.backlogs.Remove(&b.listing)
	} else if !q.backlogs.Has(&b.listing) {
		q.backlogs.PushBack(&b.listing)
	}
	if b.placed.Load() != ready {
		b.placed.Store(ready)
	}
	b.lenders.wakeFirst()
	return ready
}

// Backlog is the extra state of a source that has a share of the workers, and can have callbacks which are not ready. Its queue
// lists it while it has any callbacks, so that they can be cancelled and keep the pool from being idle. Otherwise nothing
// refers to it, and it can be collected.
type Backlog struct {
	place  *Place
	placed xsync.Bool // the source was ready when it was last asked

	servers xsync.Int32 // workers that have chosen it, and have yet to choose something else; see lend.go

	// Under the lock.
	listing list.Node[*Backlog]
	share   share
	lenders *turnstile
}

// listed is the source of a backlog.
type listed interface{ Listing() *Backlog }

// Init binds b to a place that has had its Init and is not yet in use, and whose source's Listing method returns b. A weight of
// 0 makes it a batch, and a queue's batches have one share together.
func (b *Backlog) Init(p *Place, weight int) {
	b.place, b.listing.Value = p, b
	b.share.backlog, b.share.weight = b, int16(weight)
}

// limited makes a limited pool's queue a source in its parent's queue. It is ready while it has a callback and a permit is
// free, and the worker that serves it gets both.
type limited struct{ *Queue }

func (l limited) Listing() *Backlog { return &l.backlog }

func (l limited) Pending() (ready, busy bool) {
	queued := !l.empty()
	return queued && !l.pool.permits.full(), queued || l.backlogs.Front() != nil
}

func (l limited) Claim(c *Claim) bool {
	if l.pool.permits.full() {
		return false
	}
	ok := l.claimLocked(c)
	l.publish()
	if ok {
		l.pool.takeForClaim()
	}
	return ok
}

// Discard does nothing: a limited pool's callbacks are its own to cancel.
func (limited) Discard() (n uint64, finish func()) { return 0, nil }

// children returns the limited pools directly below p that have callbacks which have not started.
func (p *Pool) children() (children []*Pool) {
	p.root.mu.Lock()
	defer p.root.mu.Unlock()
	seen := map[*Pool]bool{}
	for q := range p.eachQueue {
		for _, b := range q.backlogs.Values() {
			if l, ok := b.place.Source().(limited); ok && !seen[l.pool] {
				seen[l.pool] = true
				children = append(children, l.pool)
			}
		}
	}
	return children
}
