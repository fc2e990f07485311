package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/gls"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/tree"
	"github.com/threadpool/threadpool/internal/xsync"
)

// A guest is a goroutine of the program's that runs one callback itself. For that long it is a worker in all but
// two things: package workers knows nothing of it, and its thread and profiler labels are left alone. If the
// goroutine was a worker of another pool already, that one is its host.
//
// It gets its permits in one of two ways. If nothing is ahead of it, it takes them, and then looks at the gate;
// a closer shuts the gate and then looks at the permits. Or else it queues an entry that is marked OnCaller, and
// whoever claims that passes on the permits that came with the claim.

// Direct is the job of a function whose caller runs it.
type Direct func() error

// Run calls the function.
func (fn Direct) Run(f *Frame) { f.result = fn() }

// A Grantee is the job of an entry that is marked OnCaller.
type Grantee interface {
	// Grant passes it the claim, for RunGranted.
	Grant(Claim)
}

// guests are kept between calls, and stay in the roster.
type guests [16]xsync.Pointer[Worker]

// TryGuest runs fn at once, and reports whether it could. The caller is host or no worker, and has taken room.
func TryGuest(host *Worker, p *Pool, q *Queue, fn Direct) (ran bool, err error) {
	root := p.Root().Pool.Queues()
	if !q.Clear() || p.Root().Workers.Handing(q.Rank()) || !root.Permits.TryAcquire() {
		return false, nil
	}
	if p.Parent() != nil && !p.Queues().TryBorrow(root) {
		p.Root().Pool.Release()
		return false, nil
	}
	if p.Closing() {
		p.Release()
		return false, nil
	}
	return true, runAsGuest(host, p, fn, q, runq.OnCaller|runq.HoldsRoom|runq.Unqueued|runq.Ownerless, 0)
}

// RunGranted runs a claim that has been granted to the caller, which is host or no worker.
func RunGranted(host *Worker, c *Claim) {
	p := tree.PoolOf(c.Queue)
	if !host.MayHelp(p) {
		_ = runAsGuest(host, p, c.Job, c.Queue, c.Flags, c.QueuedAt) // only a Direct has a result
		return
	}
	w := host.Of(p)
	held := w.nearestHeld(p)
	held.Release() // it has those twice
	w.runBorrowed(p, held, func(inline bool) bool {
		f := w.push()
		f.claim = *c
		return f.runFor(nil, inline)
	})
}

func runAsGuest(host *Worker, p *Pool, job Job, q *Queue, flags runq.Flags, queuedAt time.Duration) error {
	w := rootOf(p).enterGuest(host)
	p.CountGuest(1)
	defer w.leaveGuest(p, q)
	c := &w.base.claim
	c.Job, c.Queue, c.Flags, c.QueuedAt = job, q, flags, queuedAt
	return w.base.runDirect()
}

// RunDirect runs fn inside the current callback, which has the permits for q.
func (w *Worker) RunDirect(q *Queue, fn Direct) error {
	f := w.push()
	f.claim, f.inline = Claim{Job: fn, Queue: q, Flags: runq.OnCaller | runq.Unqueued | runq.Ownerless}, w.seen.Running.Load() > 0
	return f.runDirect()
}

func (f *Frame) runDirect() (err error) {
	f.run(false)
	err, f.result = f.result, nil
	return err
}

func (r *root) enterGuest(host *Worker) *Worker {
	w := r.guests[uint64(gls.ID())%uint64(len(r.guests))].Swap(nil)
	if w == nil {
		w = &Worker{root: r, phase: busy}
		w.base.worker = w
		r.Roster.Enter(&w.seen)
	}
	if w.host = host; w.seen.Shown.Nesting.Load() != w.nesting() {
		w.seen.Shown.Nesting.Store(w.nesting())
	}
	w.seen.MoveTo(byGoroutine.Set(w))
	return w
}

// nesting returns how many guests the worker's goroutine is.
func (w *Worker) nesting() (n int32) {
	for ; w != nil && w.member == nil; w = w.host {
		n++
	}
	return n
}

func (w *Worker) leaveGuest(p *Pool, q *Queue) {
	if w.locals == nil {
		w.passOn(p, q)
		return
	}
	defer w.passOn(p, q)
	w.runExits()
}

// passOn gives the guest's permits to the next caller, if that is next in the queue, which spares waking a worker
// to do it. Otherwise it frees them.
func (w *Worker) passOn(p *Pool, q *Queue) {
	r, next := w.root, &w.base.claim
	if w.deques != [runq.Levels]*runq.Deque[Job]{} {
		w.abandon(func(*Queue) bool { return true })
	}
	p.CountGuest(-1)
	passed := q.TakeCaller(next)
	if passed {
		next.Job.(Grantee).Grant(*next)
		*next = Claim{}
	}
	id := byGoroutine.Set(w.host)
	if w.host != nil || w.locals != nil || w.permitFreed != nil {
		w.host, w.locals, w.exits, w.permitFreed = nil, nil, nil, nil
	}
	if r.Roster.Fleeting() || !r.guests[uint64(id)%uint64(len(r.guests))].CompareAndSwap(nil, w) {
		r.Roster.Leave(&w.seen)
	}
	if !passed {
		p.Release()
	}
}

// handOver gives a claim that is marked OnCaller, and the worker's permits, to its caller.
func (w *Worker) handOver() {
	f := &w.base
	c := f.claim
	f.claim, f.last = Claim{}, nil
	w.abandon((*Queue).Borrows)
	w.member.Surrender()
	c.Job.(Grantee).Grant(c)
	w.phase = searching
	w.woken = w.root.Ready()
}
