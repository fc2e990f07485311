package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/gls"
	"github.com/threadpool/threadpool/internal/workers"
	"github.com/threadpool/threadpool/internal/xsync"
)

// This file starts a callback on the goroutine that would otherwise wait for it. A loan (lend.go) uses the same permits and
// guests, on a goroutine of its own.
//
// If that goroutine is a worker of the callback's root pool, it borrows the limited pools' permits that it lacks, and
// the callback is part of the one that it is in. Any other goroutine takes all the permits, and is a guest while the
// callback runs. A guest is a worker in all but two things: its thread and profiler labels are left alone, and it needs to be
// admitted only to take part (part.go) or to run a call of low priority. If it was a worker of another root pool already, that one is its host.

// maxIdleFrames is how many frames a worker keeps for reuse after a deep recursion.
const maxIdleFrames = 64

// RunHere takes the permits for a callback of q that the calling goroutine lacks, and runs the one that take claims. It
// reports whether it did, and the callback's outcome. The goroutine is w, or with a nil w no worker; unless it MayRun
// callbacks of q's pool, that must not be pinned.
//
// A worker that a limited pool refuses becomes that pool's borrower: its next Block ends when it should try again, and it
// must call EndWait in the end.
func (w *Worker) RunHere(q *Queue, take func(*Claim) bool) (ran bool, err error) {
	if w != nil && w.top != nil && w.top.claim.queue == q {
		return w.runInner(q, take)
	}
	own, held := w.standing(q.pool)
	if !q.acquire(held, own) {
		return false, nil
	}
	return w.runWith(q, own, held, nil, take)
}

// Grantee is the owner of an entry that is marked OnCaller.
type Grantee interface {
	// Grant passes it the entry's claim and permits, for RunGranted. The claim has no owner any more.
	Grant(Claim)
}

// RunGranted runs job in the place of a claim that has been granted to the calling goroutine, and returns its outcome.
func (w *Worker) RunGranted(granted *Claim, job Job) error {
	q := granted.queue
	own, held := w.standing(q.pool)
	if held != nil && held.parent != nil {
		held.release(held.Root()) // it has those twice
		held.root.notify()
	}
	_, err := w.runWith(q, own, held, granted.admitted, func(c *Claim) bool {
		c.job, c.flags, c.queuedAt, c.turn = job, granted.flags, granted.queuedAt, granted.turn
		return true
	})
	return err
}

// standing returns the worker of p's root that the goroutine is, and the first pool from p upwards whose permit it has.
// Either may be nil.
func (w *Worker) standing(p *Pool) (own *Worker, held *Pool) {
	own = w.Of(p)
	if own == nil || !own.MayRun(p) && !p.Serial() { // only a serial pool's worker need not fear others in its exit hooks
		return nil, nil
	}
	for p.parent != nil && !own.RunsOn(p) {
		p = p.parent
	}
	if own.phase == searching && !own.RunsOn(p) { // it is in an Idler's hook
		return own, nil
	}
	return own, p
}

// runWith is RunHere once the permits below held have been taken. It gives them up afterwards.
func (w *Worker) runWith(q *Queue, own *Worker, held *Pool, admitted *workers.Worker, take func(*Claim) bool) (ran bool, err error) {
	p := q.pool
	if p == held {
		return own.runInner(q, take)
	}
	switch {
	case own == nil:
		own = w.enterAsGuest(q)
		defer own.leaveGuest(q, nil)
		if admitted != nil {
			own.member = admitted
		} else if q.paced() && !own.member.Enter(q.rank, false) {
			return false, nil
		}
		if q.paced() {
			own.member.Relay()
		}
	case own.InCallback():
		defer own.giveUp(q, held)
		p.countRunning(1, held)
		defer p.countRunning(-1, held)
		defer own.shown.helping.Store(own.shown.helping.Swap(p))
	default:
		defer own.giveUp(q, held)
	}
	return own.runInner(q, take)
}

// paced reports whether a guest must be admitted to run a call of q's, so that calls which compute leave cores for more urgent work.
func (q *Queue) paced() bool { return q.rank == levels-1 }

// enterAsGuest makes the calling goroutine, which has the permits for q, a guest until leaveGuest.
func (w *Worker) enterAsGuest(q *Queue) *Worker {
	guest := q.pool.root.newGuest()
	if w != nil {
		guest.host = w
	}
	guest.attach()
	q.pool.countGuest(1)
	return guest
}

func (w *Worker) runInner(q *Queue, take func(*Claim) bool) (ran bool, err error) {
	f := w.push()
	if !f.claim.takeForWaiter(q, take) {
		return false, nil
	}
	f.inline = w.InCallback()
	return true, f.run(f.claim.flags&Streak != 0)
}

// push returns the frame for a callback that is to run inside the current one, if there is one.
func (w *Worker) push() *Frame {
	top := w.top
	if top == nil {
		return &w.base
	}
	if top.inner != nil {
		return top.inner
	}
	f := &Frame{worker: w, outer: top, depth: top.depth + 1, claim: Claim{worker: w}}
	if f.depth < maxIdleFrames {
		top.inner = f
	}
	return f
}

// giveUp frees the permits from q's pool up to held. If a caller is next in q and needs no others, it gets them instead,
// which spares waking a worker to grant them.
func (w *Worker) giveUp(q *Queue, held *Pool) {
	w.abandonDeques(held)
	r, c := w.root, &w.push().claim
	w.endTurn(&c.turn)
	switch {
	case q.pool == held:
		return
	case q.summary.Load() == 0 || !q.claimCaller(c, held):
		q.pool.release(held)
	case c.grant() && held == nil:
		r.pool.release(nil)
	default:
		return
	}
	r.workers.Notify()
}

// claimCaller claims what is next in q and in the queues above it, if that is a caller who has the permits from held up.
func (q *Queue) claimCaller(c *Claim, held *Pool) bool {
	needed := OnCaller
	if held != nil {
		needed |= FromWorker
	}
	if held == nil && q.paced() || held != nil && held.parent != nil || q.readyBacklogs() != 0 || !q.unopposed() {
		return false
	}
	q.pool.root.mu.Lock()
	defer q.pool.root.mu.Unlock()
	n := q.items.Front()
	ok := n != nil && n.Value.flags&needed == needed && q.claimItem(c)
	q.propagate()
	return ok
}

// grant passes a claim that is marked OnCaller, and its permits, to its caller. If that has the root's permit already,
// grant reports true, and that permit stays with whoever claimed.
func (c *Claim) grant() (keepsRoot bool) {
	grantee := c.owner.(Grantee)
	c.owner = nil
	grantee.Grant(*c)
	c.queue, c.turn, c.admitted = nil, turn{}, nil
	return c.flags&FromWorker != 0
}

// newGuest returns a guest that is on no goroutine yet.
func (r *root) newGuest() *Worker {
	slot := int(uint64(gls.ID()) % uint64(len(r.guests)))
	w := r.guests[slot].Swap(nil)
	if w == nil {
		w = r.newWorker(r.workers.NewGuest(), busy)
		w.isGuest, w.slot = true, slot
	}
	return w
}

// retire keeps a guest for reuse, if there is room for it.
func (w *Worker) retire() {
	if w.host != nil || w.locals != nil || w.loan != nil {
		w.host, w.locals, w.exits, w.loan, w.blocking = nil, nil, nil, nil, nil
	}
	if r := w.root; r.roster.fleeting.Load() || !r.guests[w.slot].CompareAndSwap(nil, w) {
		r.roster.leave(w)
	}
}

// leaveGuest closes the guest's locals, and gives up its permits below held.
func (w *Worker) leaveGuest(q *Queue, held *Pool) {
	defer func() {
		if held == nil {
			q.pool.countGuest(-1)
		}
		w.abandonDeques(nil)
		if w.member.Entered() {
			w.takingPart = false
			w.endTurn(&w.base.claim.turn) // while it is still known whether it has blocked
			w.member.Leave()
		}
		w.giveUp(q, held)
		byGoroutine.Set(w.host)
		w.retire()
	}()
	if w.locals != nil {
		w.runExits()
	}
}

// Hook runs code of the user's that is not a callback, and is not counted as one. It returns the error of a handled
// panic.
func (w *Worker) Hook(fn func()) error {
	if w.top == nil {
		w.base.leaveQueue()
	}
	f := w.push()
	f.claim.job, f.claim.queue, f.claim.flags = Func(fn), nil, 0
	return f.run(false)
}

// RunQueued is the worker's loop, inside the current callback or hook. It runs at most as many callbacks as are queued now, and
// none but the first once d has passed. It returns how many it has run, and is for a pool's only worker.
func (w *Worker) RunQueued(d time.Duration) (ran int) {
	p, start := w.root.pool, xsync.Now()
	n := max(p.Backlog(), p.unstarted())
	if _, held := w.standing(p); held == nil && p.permits.tryAcquire() {
		defer p.release(nil)
	}
	f := w.push()
	defer f.leaveQueue()
	for ; int64(ran) < n && (ran == 0 || xsync.Now()-start < d) && f.claimNext(); ran++ {
		f.run(false) //nolint:errcheck // its owner has been told
	}
	return ran
}
