package sched

import (
	"cmp"
	"runtime/pprof"

	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// A worker that waits for a callback may be able to start it: on its own permits, with those of the limited pools in between.
// This file says when it can, and wakes it when that changes. It waits for one of three things.
//
//   - A permit of a limited pool. It is then among that pool's borrowers.
//   - That a backlog has a callback ready and none running. It is then among that backlog's lenders.
//   - That no other worker can come, since a pool is full. It then listens to the root's signal.
//
// A worker keeps its permits between callbacks, so a full pool may still have one to come. Two kinds are known: a searcher, and
// a worker that has just served the backlog and has yet to choose again. Any other counts as still being in its last callback.

// turnstile orders waiting workers by priority and then by arrival, and lets only the first try. It is under the lock. Whenever
// it is open the first has been woken, since opening it and changing its first both end in wakeFirst. So one event wakes one
// worker, and none is forgotten. A nil turnstile is empty.
type turnstile struct {
	waiters sema.Waiters
	open    func() bool
}

// ticket is a worker's position in a turnstile. It is granted nothing but the chance to try.
type ticket struct {
	sema.Waiter
	in     *turnstile
	signal xsync.Signal
}

func (t *ticket) Grant() bool {
	t.signal.Notify()
	return true
}

func (t *turnstile) wakeFirst() {
	if t != nil && t.waiters.First() != nil && t.open() {
		t.waiters.First().Grant()
	}
}

// passes reports whether w, which may be nil, has nobody ahead of it in the turnstile for a callback of this rank.
func (t *turnstile) passes(w *Worker, rank int) bool {
	if t == nil {
		return true
	}
	first := t.waiters.First()
	return first == nil || first.Rank > rank || w != nil && first == &w.ticket.Waiter
}

// made returns the turnstile at t, which it makes on first use.
func made(t **turnstile, open func() bool) *turnstile {
	if *t == nil {
		*t = &turnstile{open: open}
	}
	return *t
}

func (p *Pool) borrowersMade() *turnstile {
	if p == nil {
		return nil
	}
	return made(&p.borrowers, func() bool { return !p.permits.full() })
}

// stand puts the worker in a turnstile, which may be nil, and takes it out of any other. It needs the lock.
func (w *Worker) stand(in *turnstile, rank int) {
	t := &w.ticket
	if old := t.in; old != nil && (old != in || t.Rank != rank) {
		t.in = nil
		old.waiters.Remove(&t.Waiter)
		old.wakeFirst()
	}
	if in == nil {
		return
	}
	if t.in == nil {
		t.in, t.Grantee, t.Rank = in, t, rank
		in.waiters.Add(&t.Waiter, false)
	}
	w.retry = t.signal.Arm()
}

func (w *Worker) leaveTurnstile() {
	if w.ticket.in != nil {
		w.root.mu.Lock()
		w.stand(nil, 0)
		w.root.mu.Unlock()
	}
}

// CouldRun reports whether the limited pools would let RunHere start a callback of q. Either way the worker becomes a borrower,
// and so keeps its position. MayRun must be true, as it must for MustRun, Stalled, MayLend and Lend.
func (w *Worker) CouldRun(q *Queue) bool {
	own, held := w.standing(q.pool)
	own.root.mu.Lock()
	defer own.root.mu.Unlock()
	refusing := q.refusing(cmp.Or(held, own.root.pool), own)
	own.stand(cmp.Or(refusing, q.pool).borrowersMade(), q.rank)
	return refusing == nil
}

// MustRun reports whether only this worker can start a callback of p, since a pool whose permit it has is full and no worker is
// about to choose. That callback's backlog b may be nil, and otherwise has none running.
//
// If not, the worker's next Block ends when that may have changed: it sets watched and then looks again, while whoever takes a
// permit, ends the last search or leaves b does so and then looks at watched.
func (w *Worker) MustRun(p *Pool, b *Backlog) bool {
	own, held := w.standing(p)
	if held.noneToCome(b) || p.root.config.Serial {
		return true
	}
	own.retry = p.root.filled.Arm()
	for above := p; above != nil; above = above.parent {
		above.watched.Store(true)
	}
	return held.noneToCome(b)
}

// noneToCome reports whether p, or a pool above it, is full of workers that are not about to choose a callback of b. It looks at the
// permits twice, since a searcher may come or go meanwhile.
func (p *Pool) noneToCome(b *Backlog) bool {
	for p != nil && !p.permits.full() {
		p = p.parent
	}
	return p != nil && (p.parent != nil || !p.root.workers.Searching()) && (b == nil || b.servers.Load() == 0) && p.permits.full()
}

// Bounded is the owner of a backlog's callbacks.
type Bounded interface {
	// Bounded returns the backlog if anybody could wait for the room that they occupy, and otherwise nil.
	Bounded() *Backlog
}

// bounded returns the backlog whose room the claimed callback occupies, or nil.
func (c *Claim) bounded() *Backlog {
	if o, ok := c.owner.(Bounded); ok {
		return o.Bounded()
	}
	if q := c.queue; q.parent != nil && q.pool.room != nil {
		return &q.backlog
	}
	return nil
}

// serve makes the worker one of the servers of b, which may be nil, and no longer of the backlog before.
func (w *Worker) serve(b *Backlog) {
	if b == w.serving {
		return
	}
	if b != nil {
		b.servers.Add(1)
	}
	watched := &w.root.pool.watched
	if w.serving != nil && w.serving.servers.Add(-1) == 0 && watched.Load() && watched.Swap(false) {
		w.root.filled.Notify()
	}
	w.serving = b
}

// Lendable is the source of a backlog that workers lend to.
type Lendable interface {
	// Stalled reports whether it has a callback to lend to, and none running. Once it has been asked, the source must Update
	// whenever the answer may have become yes.
	Stalled() bool
}

// Serving reports whether any of the pool's permits is held.
func (p *Pool) Serving() bool { return p.permits.held() > 0 }

// Stalled reports whether only this worker can start the next callback of b, a backlog in q: b is stalled, and no other worker
// can come. A nil b stands for q's limited pool. If not, the worker's next Block ends when that may have changed.
func (w *Worker) Stalled(q *Queue, b *Backlog) bool {
	own, held := w.standing(q.pool)
	own.root.mu.Lock()
	var t *turnstile
	if b == nil {
		p := q.pool
		t = made(&p.lenders, func() bool { return !p.Serving() && p.Ready() })
		b = &q.backlog
	} else {
		t = made(&b.lenders, b.place.Source().(Lendable).Stalled)
	}
	next := t.passes(own, q.rank) && t.open()
	if refusing := q.refusing(cmp.Or(held, own.root.pool), own); next && refusing != nil {
		t, next = refusing.borrowersMade(), false
	}
	now := next && held.noneToCome(b)
	if !now || own.ticket.in == nil { // a borrower that is now first must not lose its position
		own.stand(t, q.rank)
	}
	own.root.mu.Unlock()
	return now || next && w.MustRun(q.pool, b)
}

// MayLend reports whether the worker may lend its permits to a callback of p. A pinned pool's belong to its threads, and a pool
// of maximum 1 promises that nothing else starts before its callback has ended.
func (w *Worker) MayLend(p *Pool) bool {
	_, held := w.standing(p)
	for held != nil && held.Max() > 1 {
		held = held.parent
	}
	return held == nil && !p.Pinned()
}

// Loan is a callback that runs on another goroutine, with the permits of a worker that must wait for it meanwhile. That
// goroutine is a guest, so it has locals of its own, and its Goexit ends nothing else.
type Loan struct {
	lent  *Pool // with the pools above it
	ended xsync.Signal
}

// Lend starts the callback that take claims on a new goroutine, with the worker's permits. It returns nil if it has started
// none. The loan calls blocking, which may be nil, before it first blocks in a wait.
func (w *Worker) Lend(q *Queue, take func(*Claim) bool, blocking func()) *Loan {
	own, held := w.standing(q.pool)
	if !q.acquire(held, own) {
		return nil
	}
	guest := own.root.newGuest()
	c, loan := &guest.base.claim, &Loan{lent: held}
	if !c.takeForWaiter(q, take) {
		guest.retire()
		own.giveUp(q, held)
		return nil
	}
	if own.RunsOn(c.queue.pool) { // as for a callback that runs inside another, one permit must not occupy two units of room
		c.queue.freeRoom(c.flags)
		c.flags &^= UsesRoom
	}
	guest.loan, guest.blocking = loan, blocking
	xsync.Go(func() {
		defer loan.ended.End()
		guest.attach()
		defer guest.leaveGuest(c.queue, held)
		pprof.SetGoroutineLabels(c.queue.pool.labels)
		guest.base.run(false) //nolint:errcheck // its owner has been told
	})
	return loan
}

// Lent reports whether the loan has p's permit, and the lender therefore does not.
func (l *Loan) Lent(p *Pool) bool { return l.lent.Within(p) }

// Ended returns the signal that ends with the loan.
func (l *Loan) Ended() *xsync.Signal { return &l.ended }

// Covers reports whether f is the loan's callback, or part of it.
func (l *Loan) Covers(f *Frame) bool { return f.worker.loan == l }

// Take claims a limited pool's next callback for a lender. It reports whether it has, and if not whether a call is in the way.
func (p *Pool) Take(c *Claim) (ok, metCall bool) {
	c.metCall = false
	q := p.first()
	return q != nil && q.claim(c), c.metCall
}

// CallIsNext reports whether the first in the line of a pool's most urgent queue is a call.
func (p *Pool) CallIsNext() bool {
	p.root.mu.Lock()
	defer p.root.mu.Unlock()
	q := p.first()
	return q != nil && q.listFirst(q.ring.Head()) && q.items.Front().Value.flags&OnCaller != 0
}
