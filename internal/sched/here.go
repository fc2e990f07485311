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
// admitted only to take part (part.go) or to run a call of low priority. If the goroutine was already a worker of another
// root pool, that worker is the guest's host.

// maxIdleFrames is how many frames a worker keeps for reuse after a deep recursion.
const maxIdleFrames = 64

// RunHere runs the callback of q that take claims on the calling goroutine, after taking the permits that it lacks. It reports
// whether it did, and the callback's outcome. The goroutine is w, or no worker if w is nil. If q's pool is pinned, MayRun must
// be true.
//
// A worker that a limited pool refuses becomes that pool's borrower: its next Block ends when it should try again, and it must
// call EndWait in the end.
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
	// Grant receives the entry's claim and permits, which the caller passes to RunGranted. The claim has no owner any more.
	Grant(Claim)
}

// RunGranted runs job with the claim and permits that the calling goroutine has been granted, and returns its outcome.
func (w *Worker) RunGranted(granted *Claim, job Job) error {
	q := granted.queue
	own, held := w.standing(q.pool)
	if held != nil && held.parent != nil {
		held.release(held.Root()) // the grant came with limited pools' permits that it already had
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
	if own == nil || !own.MayRun(p) && !p.Serial() { // in an init or exit hook it has no permit, which only a serial pool can ignore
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

// runWith runs what take claims, in an inner frame of own or else on a guest. The caller has taken the permits below held, and
// runWith releases them afterwards.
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

// paced reports whether q has the lowest priority. A guest must be admitted to run a call of such a queue, so that calls which
// compute leave cores for more urgent work.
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

// giveUp releases the permits from q's pool up to held. If a call is next in q and needs no others, its caller gets them
// instead, which saves waking a worker to grant them.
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

// claimCaller claims q's next entry if it is a call whose caller has the permits from held up, and nothing else waits above q.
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

// grant passes a claim that is marked OnCaller, and its permits, to its caller. It reports true if the caller already has a
// permit of the root, in which case whoever claimed keeps its own.
func (c *Claim) grant() (keepsRoot bool) {
	grantee := c.owner.(Grantee)
	c.owner = nil
	grantee.Grant(*c)
	c.queue, c.turn, c.admitted = nil, turn{}, nil
	return c.flags&FromWorker != 0
}

// guestSlot keeps a guest between calls, on a cache line of its own.
type guestSlot struct {
	_ [xsync.CacheLine - 8]byte
	xsync.Pointer[Worker]
}

// newGuest returns a guest that is on no goroutine yet.
func (r *root) newGuest() *Worker {
	index := int(uint64(gls.ID()) % uint64(len(r.guests)))
	w := r.guests[index].Swap(nil)
	if w == nil {
		w = r.newWorker(r.workers.NewGuest(), busy)
		w.isGuest, w.guestIndex = true, index
	}
	return w
}

// retire keeps a guest for reuse if it can, and otherwise takes it off the roster.
func (w *Worker) retire() {
	if w.host != nil || w.locals != nil || w.loan != nil {
		w.host, w.locals, w.exits, w.loan, w.blocking = nil, nil, nil, nil, nil
	}
	if r := w.root; r.roster.fleeting.Load() || !r.guests[w.guestIndex].CompareAndSwap(nil, w) {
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

// RunQueued runs queued callbacks inside the current callback or hook, and returns how many. It runs at most as many as are
// queued now, and none but the first once d has passed. The worker must be its pool's only one.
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
