package sched

import (
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/tree"
	"github.com/threadpool/threadpool/internal/xsync"
)

// ownTurns is how many tasks in a row a worker takes from its own deque before it goes through the
// queue. It may find its own deque's place there, so another's turn can be two rounds away.
const ownTurns = 30

// claimNext claims a callback for f, whose worker holds the root's permit. It reports false if none is
// ready, or if the worker has to give the permit back.
func (f *Frame) claimNext() bool {
	w := f.worker
	if q := f.last; q != nil && (q.Borrows() || w.deques[q.Rank()] != nil) {
		if f.claimNearby() {
			return true
		}
		f.leaveQueue()
	}
	w.ownTurns = 0
	for queues, tries := w.root.Pool.Queues(), 1; !w.pace.Crowded; tries++ {
		q := queues.First()
		if q == nil && w.pace.InLongRun() && w.pace.AwaitFlood(queues.Backlog) {
			continue
		}
		if q == nil || !w.admitted(q) {
			return false
		}
		switch r := q.Take(&f.claim); {
		case r == runq.Taken:
			f.last = f.claim.Queue
			return true
		case r == runq.Lost:
			w.pace.LostRace(&queues.Permits)
		case queues.Permits.Exceeded():
			return false
		case xsync.Checked || tries%64 == 0:
			xsync.Yield() // whoever is in the way may need this processor
		}
	}
	return false
}

func (w *Worker) admitted(q *Queue) bool {
	return w.member.Active(q.Rank()) || w.member.Admit(q.Rank())
}

// claimNearby claims from the queue of f's last callback, keeping the permits that came with that.
func (f *Frame) claimNearby() bool {
	w, q := f.worker, f.last
	if !w.member.Active(q.Rank()) {
		return false
	}
	if d := w.deque(q); d != nil && w.ownTurns < ownTurns && d.Pop(&f.claim) {
		w.ownTurns++
		return true
	}
	if !q.Borrows() || !q.Unopposed() || q.Take(&f.claim) != runq.Taken {
		return false
	}
	f.last, w.ownTurns = f.claim.Queue, 0
	return true
}

// leaveQueue gives back the limited pools' permits that f holds.
func (f *Frame) leaveQueue() {
	q := f.last
	if f.last = nil; q != nil && q.Borrows() {
		f.worker.leaveLimited(tree.PoolOf(q), f.worker.root.Pool)
	}
}

// leaveLimited gives back the permits from p up to another pool, which is left out.
func (w *Worker) leaveLimited(p, end *Pool) {
	w.abandon((*Queue).Borrows)
	p.Return(end)
}

// abandon lets go of the worker's deques for some queues, before it gives up their permits.
func (w *Worker) abandon(which func(*Queue) bool) {
	for rank, d := range w.deques {
		if d != nil && which(d.Queue()) {
			w.deques[rank] = nil
			d.Abandon()
		}
	}
}

// deque returns the worker's deque for q, or nil.
func (w *Worker) deque(q *Queue) *runq.Deque[Job] {
	if d := w.deques[q.Rank()]; d != nil && d.Queue() == q {
		return d
	}
	return nil
}

// Spawn queues a new entry, whose job must be [Owned], on the worker's deque for the callback's queue.
func (f *Frame) Spawn(e *Entry, job Job, flags runq.Flags) {
	w, q := f.worker, f.claim.Queue
	d := w.deque(q)
	if d == nil {
		if other := w.deques[q.Rank()]; other != nil {
			other.Abandon()
		}
		d = q.NewDeque()
		w.deques[q.Rank()] = d
	}
	d.Push(e, job, flags)
}

// Checkpoint is for a callback that is a series of small steps, and could be continued by another. It
// reports whether it should end now: for more urgent work, because too many workers are computing, or with
// turn set for what else is queued beside the spare callbacks that it has submitted. One that is run inline
// never should, since it would only return to its waiter.
func (f *Frame) Checkpoint(turn bool, spares int64) (yield bool) {
	w, q := f.worker, f.claim.Queue
	if w.member != nil && !w.member.Active(q.Rank()) && w.longCallbacks == 0 {
		if !w.member.Admit(q.Rank()) && f.outer == nil {
			return true
		}
		w.member.Relay()
	}
	return f.outer == nil && (!q.MayStart() || turn && (q.Len() > spares || !q.Unopposed()))
}

// mayRetry follows a streak's failure to claim, and reports whether it should try again.
func (w *Worker) mayRetry(r runq.Result, q *Queue, repeater Repeater) bool {
	switch {
	case r == runq.Scarce:
		w.pace.LetBuild(repeater.Backlog)
		return true
	case r != runq.Empty:
		return r == runq.Lost && !w.pace.LostRace(&w.root.Pool.Queues().Permits)
	case !w.pace.InLongRun():
		return false
	case repeater != nil:
		return w.pace.AwaitFlood(repeater.Backlog)
	}
	return w.pace.AwaitFlood(q.Functions)
}

// A Repeater is a source, or the job that it gave in a claim, whose callbacks are all alike, so that a worker can
// take one after another without the lock.
type Repeater interface {
	// ClaimAgain claims a callback in the place of one that has returned, and whose owner is not told.
	// It may keep a hint in *memo, which is zero at first.
	ClaimAgain(q *Queue, memo *uint64) runq.Result
	// Backlog returns about how many callbacks ClaimAgain could claim.
	Backlog() int64
}
