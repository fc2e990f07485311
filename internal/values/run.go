package values

import (
	"time"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// run is one worker's turn at a queue. The worker takes several values under the lock, and then claims them one by
// one without it. Each goes to whoever moves next past it: the worker by one, or anyone who holds the lock by
// taking the rest back.
type run[T any] struct {
	object.Turn
	queue *Queue[T]

	// Written by the worker, under the lock.
	values  []T
	first   uint64 // the number of values[0]
	takenAt time.Duration

	node  list.Node[*run[T]]
	next  xsync.Uint64
	inUse xsync.Bool // until Finish, which an attached child may call after the frame has moved on

	// Only the worker uses these.
	current     T
	unfinished  bool // finish has yet to be called for current
	roomless    bool // current occupies none of the queue's room
	extra       bool // the turn does not count against the queue's limit
	last        bool // it has left nothing for a refill to find
	leavesPlace bool // its worker will spin for the loop's next step
	byGuest     bool // it was run by a waiter that is no worker
	length      runLength

	// For a keyed queue.
	retried    bool
	kept       int // values since the last take that have followed another of their key
	mostInARow int // how many values a key may run in a row while others are ready
	inARow     int
	followers  any // of the current key, or nil if they are not known
	_          [xsync.CacheLine]byte
}

const (
	maxRun    = 256
	shortRun  = 8
	maxInARow = 32
	// overdue is the age at which a run's worker is taken to be blocked, so that another who refills takes the rest back.
	overdue = 8 * runTime
)

// keys is what a keyed queue adds to the runs of its queue.
type keys[T any] interface {
	// finish moves the key on once r's current value has ended. With keep set it may make the key's next value current, and
	// reports whether it has.
	finish(r *run[T], keep bool) (kept bool)
	// behind returns how many values are waiting for r's current one.
	behind(r *run[T]) int
}

// newRun begins a turn that has no value yet. It needs the lock. A frame keeps its last run for the next, which is then in its
// core's cache.
func (q *Queue[T]) newRun(c *sched.Claim) *run[T] {
	r, _ := c.Kept().(*run[T])
	if r == nil || r.inUse.Load() {
		r = new(run[T])
		r.node.Value = r
		c.Keep(r)
	}
	r.inUse.Store(true)
	q.turns++
	r.Begin(&q.Backed)
	r.queue, r.length, r.kept, r.mostInARow = q, runLength{}, 0, 1
	r.roomless, r.last, r.leavesPlace, r.byGuest = false, false, false, false
	return r
}

// take moves up to n values from the spans to the run, and makes the first current. It needs the lock, and a value to take.
func (r *run[T]) take(n int) {
	q := r.queue
	r.values, r.first = q.spans.take(n)
	r.next.Store(1)
	r.claim(0)
	if q.inSpans {
		r.next.Store(uint64(len(r.values)))
		r.last = q.spans.length == 0
	} else if len(r.values) > 1 {
		q.runs.PushBack(&r.node)
	}
}

func (r *run[T]) claim(i uint64) {
	var zero T
	r.current, r.values[i], r.unfinished = r.values[i], zero, true
}

func (r *run[T]) rest() int { return len(r.values) - int(min(r.next.Load(), uint64(len(r.values)))) }

// takeBack returns the rest of a run to the spans, where other workers can take it. It needs the lock.
func (q *Queue[T]) takeBack(r *run[T]) {
	if !q.runs.Remove(&r.node) {
		return
	}
	if end := uint64(len(r.values)); r.next.Load() < end {
		if from := r.next.Swap(end); from < end {
			q.spans.putBack(r.values[from:], r.first+from)
		}
	}
}

func (q *Queue[T]) takeBackAll() {
	for q.runs.Front() != nil {
		q.takeBack(q.runs.Front().Value)
	}
}

func (r *run[T]) Run(f *sched.Frame) {
	if q := r.queue; q.client != nil {
		q.client.Call(f, r.current)
	} else {
		q.call(f, r.current)
	}
}

// Bounded is part of sched.Bounded.
func (r *run[T]) Bounded() *sched.Backlog {
	if q := r.queue; q.room != nil || q.keys != nil || q.client != nil && q.Pool().Room() != nil {
		return q.Listing()
	}
	return nil
}

// Next is part of sched.Owner.
func (r *run[T]) Next(f *sched.Frame) bool {
	q := r.queue
	if q.isLoop || !f.MayGoOn(q.Listing()) {
		r.leave(f)
		return false
	}
	if q.client == nil && q.keys == nil && q.room == nil {
		r.unfinished = false // which is all that finish would do
	} else if r.finish(nil, true) {
		r.kept++
		return true
	}
	if end := uint64(len(r.values)); end > 1 && r.kept < maxRun {
		if i := r.next.Add(1) - 1; i < end {
			r.claim(i)
			return true
		}
	}
	if r.length.tiny() && len(r.values) < shortRun && r.kept == 0 && q.room == nil { // it has caught up
		f.AwaitFlood(q.queued)
	}
	more := r.refill(f, maxRun)
	if !more {
		r.leave(f)
	}
	return more
}

// leave tells a worker whose turn is over to expect another step, if the batch's waiter is awake and taking part.
func (r *run[T]) leave(f *sched.Frame) {
	if q := r.queue; q.client != nil && q.helped.Load() && !q.Changed().Armed() {
		var drained *sched.Backlog
		if r.last && q.isLoop {
			drained = q.Listing()
		}
		r.leavesPlace, r.byGuest = f.ExpectStep(drained), f.TakesPart()
	}
}

// finish reports the end of the current value and frees its room, unless that has been done. With keep set it may make the
// next value of the same key current, and reports whether it has.
func (r *run[T]) finish(err error, keep bool) (kept bool) {
	if !r.unfinished {
		return false
	}
	q := r.queue
	if q.client != nil {
		q.client.Ended(r.current, err)
	} else if q.keys != nil {
		kept = q.keys.finish(r, keep)
	}
	r.unfinished, r.retried = kept, false
	if !r.roomless {
		q.room.Free(1)
	}
	return kept
}

// refill takes the next run, of no more than most values, and reports whether it has. It checks MayStart again, since the
// run may include values that were submitted after the last check.
func (r *run[T]) refill(f *sched.Frame, most int) bool {
	if r.last {
		return false
	}
	q, now, done := r.queue, xsync.Now(), len(r.values)-r.rest()
	factor, parts := 4, 1
	if q.isLoop { // which is often short, and has a worker on its way
		factor, parts = 16, 2
	}
	r.length.learn(now, done+r.kept, factor, most)
	line, n := q.RunQueue(), r.length.steps
	r.mostInARow = min(n, maxInARow)
	if line.Pool().Max() == 1 {
		r.mostInARow = 1
	}
	if r.kept > 0 {
		n = max(n*done/(done+r.kept), 1)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.takeBack(r)
	r.values, r.takenAt, r.kept = nil, now, 0
	for q.runs.Front() != nil && now-q.runs.Front().Value.takenAt > overdue {
		q.takeBack(q.runs.Front().Value)
	}
	if q.spans.length == 0 || !line.MayStart() {
		r.last = q.isLoop && q.spans.length == 0 && q.rests() == 0
		return false
	}
	// It leaves the other workers their part, unless they have other things to do, or the loop is solo.
	if alone := q.isLoop && (q.unlisted || f.Contested()); !alone {
		n = min(n, max((q.spans.length-1)/max(int(q.turns), parts)+1, r.length.least))
	}
	r.take(n)
	return true
}

// Finish ends the turn.
func (r *run[T]) Finish(err error) {
	var zero T
	q := r.queue
	r.finish(err, false)
	q.mu.Lock()
	q.takeBack(r)
	if r.extra {
		q.extra--
	}
	q.turns--
	ready := q.ready()
	stale := ready != q.placed.Load() || q.turns == 0 && !q.unlisted && (q.spans.length == 0 || q.helped.Load())
	if q.isLoop && !ready && q.placed.Load() {
		// The place may stay if somebody else is bound to see to it: a worker that spins for the next step, or another turn.
		q.awaited = q.awaited || r.leavesPlace
		stale = !q.awaited && (q.turns == 0 || !r.byGuest) || !q.RunQueue().MayKeepPlace()
	}
	q.mu.Unlock()
	parent := r.End()
	r.queue, r.current, r.values, r.followers, r.extra = nil, zero, nil, nil, false
	r.inUse.Store(false)
	if stale {
		q.Update()
	}
	if q.limit != 0 {
		q.tellHelpers()
	}
	parent.Finish(err)
}

// Share is part of object.TurnOwner.
func (r *run[T]) Share() int {
	if keys := r.queue.keys; keys != nil {
		return 1 + keys.behind(r)
	}
	return 1
}
