// Package values has the objects whose submissions carry values: a plain queue, one that keeps an order for each
// key, and the batch behind a Group, a loop or a Map.
package values

import (
	"context"
	"slices"
	"time"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Limits are a queue's capacities. Zero stands for no limit.
type Limits struct{ All, Key int }

// Queue calls a function for each value. A value that has not started is in the spans, or in the rest of a run that
// a worker has taken from them. Either way the queue is ready, so another worker comes if it can.
//
// While the queue has a place, a submitter needs only the queue's own lock: Pending takes that too, so the place cannot be
// lost to a stale answer. That lock is taken after the pool's and a stripe's.
type Queue[T any] struct {
	object.Backed
	call     func(*sched.Frame, T) // nil in a Batch
	keys     keys[T]               // nil unless it is a Keyed
	client   Client[T]             // nil unless it is a Batch
	limit    int                   // the most turns at once, or 0 for no limit
	isLoop   bool
	inSpans  bool       // a loop's body takes a whole run, which therefore has no rest
	helped   xsync.Bool // a worker has waited for it, and may run its values
	room     *sema.Semaphore
	capacity int
	placed   xsync.Bool                  // the last answer of Pending; written under mu
	stamps   *fifo.Buffer[time.Duration] // under mu: when each value was submitted; nil unless the queue is timed
	open     scope.Scope                 // ends as the queue or its pool begins to close; it also keeps mu off the cache lines above

	// The order keeps what a loop's workers write on one cache line.
	mu       xsync.Mutex
	turns    int32              // how many are under way
	started  bool               // it has had a turn
	awaited  bool               // a worker is spinning for the loop's next step
	unlisted bool               // a loop has started solo, and Pending has not been asked since
	runs     list.List[*run[T]] // the runs that may have a rest, oldest first
	spans    spans[T]
	extra    int32 // those of the turns that do not count against the limit
}

// Init binds the queue to an environment.
func (q *Queue[T]) Init(env *cleanup.Env, limits Limits, call func(*sched.Frame, T)) error {
	if limits.Key != 0 {
		return errs.Invalid("WithKeyCapacity(%d) on a queue that has no keys", limits.Key)
	}
	return q.init(env, q, limits.All, call)
}

func (q *Queue[T]) init(env *cleanup.Env, body object.Backlog, capacity int, call func(*sched.Frame, T)) error {
	q.call, q.capacity = call, capacity
	if capacity > 0 {
		q.room = sema.New(capacity)
	}
	weight := 1
	if q.client != nil {
		weight = 0
	}
	return q.Backed.Init(env, body, weight, func() {
		q.open.Init(context.Background(), q.Pool().Open())
		if q.RunQueue().Timed() {
			q.stamps = new(fifo.Buffer[time.Duration])
		}
	})
}

// Submit adds all the values, or none.
func (q *Queue[T]) Submit(values ...T) error {
	if q.room != nil {
		if len(values) > q.capacity {
			return errs.Invalid("%d values, with a capacity of %d", len(values), q.capacity)
		}
		if !q.room.TryTake(len(values)) {
			return q.full()
		}
	}
	return q.add(values)
}

// full returns the error for a submission that has found no room.
func (q *Queue[T]) full() error {
	if q.Closed() {
		return errs.ErrClosed
	}
	return q.Pool().NoRoom()
}

// SubmitContext adds a value, and waits for room if need be.
func (q *Queue[T]) SubmitContext(ctx context.Context, call string, value T) error {
	wait := q.roomWait(call, q.room, q.occupants)
	if _, err := wait.Run(ctx); err != nil {
		return err
	}
	return q.add([]T{value})
}

// roomWait returns a wait for a unit of a room that the queue's callbacks free.
func (q *Queue[T]) roomWait(call string, room *sema.Semaphore, occupants func() await.Occupants) await.RoomWait {
	return await.RoomWait{Call: call, Queue: q.RunQueue(), Room: room, Open: &q.open, Occupants: occupants, Backlog: q}
}

// Stalled reports whether no turn is under way although a value could start. For a batch one always could, since whoever
// waits for its room has a value of its own.
func (q *Queue[T]) Stalled() bool {
	q.expectHelp()
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.turns == 0 && (q.ready() || q.client != nil)
}

// Declines is part of await.Backlog.
func (q *Queue[T]) Declines() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.turns > 0
}

// ServedBy is part of await.Backlog.
func (q *Queue[T]) ServedBy(w *sched.Worker) bool {
	for f := range w.Frames {
		if q.TurnOwnerIn(f) != nil {
			return true
		}
	}
	return false
}

func (q *Queue[T]) occupants() await.Occupants { return q }

// Max is part of await.Occupants.
func (q *Queue[T]) Max() int { return q.capacity }

// Share is part of await.Occupants.
func (q *Queue[T]) Share(f *sched.Frame) (sched.Owner, int) {
	if r, ok := q.TurnOwnerIn(f).(*run[T]); ok && !r.extra {
		return r, r.Share()
	}
	return nil, 0
}

// add queues values for which room has been taken, and frees that room if they are refused or discarded.
func (q *Queue[T]) add(values []T) error {
	if q.tryPush(values) {
		return nil
	}
	added, err := q.Admit(len(values), func() error {
		q.push(values, q.now())
		return nil
	})
	if !added {
		q.room.Free(len(values))
	}
	return err
}

func (q *Queue[T]) tryPush(values []T) bool {
	return q.ifPlaced(len(values), func() { q.spans.push(values) })
}

// ifPlaced calls add for n new callbacks, and reports true, if that needs only the queue's own lock.
func (q *Queue[T]) ifPlaced(n int, add func()) bool {
	q.mu.Lock()
	ok := q.placed.Load() && q.Accepting() && !q.RunQueue().Timed()
	if ok {
		add()
	}
	q.mu.Unlock()
	if ok {
		q.RunQueue().CountAccepted(uint64(n))
	}
	return ok
}

// now returns the time for a new value, or 0 if the queue is not timed.
func (q *Queue[T]) now() time.Duration {
	if q.RunQueue().Timed() {
		return xsync.Now()
	}
	return 0
}

// push adds values that were submitted at the given time, and reports whether the queue has a place. If not, call Update.
func (q *Queue[T]) push(values []T, at time.Duration) (placed bool) {
	q.mu.Lock()
	q.spans.push(values)
	for i := 0; i < len(values) && q.RunQueue().Timed(); i++ {
		q.stamps.Push(at)
	}
	placed = q.placed.Load()
	q.mu.Unlock()
	return placed
}

// Len returns how many values have not started.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.spans.length + q.rests()
}

func (q *Queue[T]) queued() int64 { return int64(q.Len()) }

func (q *Queue[T]) rests() (n int) {
	for r := q.runs.Front(); r != nil; r = r.Next() {
		n += r.Value.rest()
	}
	return n
}

// TakePending cancels the values that have not started, and returns them.
func (q *Queue[T]) TakePending() []T {
	var taken spans[T]
	q.Cancel(func() (uint64, func()) {
		taken = q.takeAll()
		return uint64(taken.length), nil
	})
	return slices.AppendSeq(slices.Grow([]T(nil), taken.length), taken.drain)
}

// takeAll removes and returns the values that have not started, and frees their room. It needs the pool's lock.
func (q *Queue[T]) takeAll() (taken spans[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.takeBackAll()
	taken, q.spans = q.spans, spans[T]{}
	if q.stamps != nil {
		*q.stamps = fifo.Buffer[time.Duration]{}
	}
	q.room.Free(taken.length)
	return taken
}

// Disarm is part of object.Body.
func (q *Queue[T]) Disarm() { q.open.End() }

// Dispose is part of object.Body.
func (q *Queue[T]) Dispose() { q.call = nil }

// Drop is part of object.Backlog.
func (q *Queue[T]) Drop() (n uint64, tidy func()) {
	taken := q.takeAll()
	for range taken.drain { // which clears them
	}
	return uint64(taken.length), nil
}

// Pending is part of sched.Source.
func (q *Queue[T]) Pending() (ready, busy bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ready, q.unlisted = q.ready(), false
	if ready != q.placed.Load() {
		q.placed.Store(ready)
	}
	return ready, q.turns > 0
}

// ready reports whether a value could start within the limit. It needs the lock.
func (q *Queue[T]) ready() bool {
	return (q.spans.length > 0 || q.rests() > 0) && (q.limit == 0 || int(q.turns-q.extra) < q.limit)
}

// Claim is part of sched.Source.
func (q *Queue[T]) Claim(c *sched.Claim) bool { return q.claim(c, 0, 1) }

// claim begins a turn. It starts from the oldest value of all, since the worker
// may have come because the others are blocked. If nobody else is at work and no more than few values are left, it takes them all,
// and so never reads the clock.
func (q *Queue[T]) claim(c *sched.Claim, flags sched.Flags, few int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.takeBackAll()
	return q.claimOldest(c, flags, few)
}

// claimOldest is claim once the lock is held and the rests have been taken back.
func (q *Queue[T]) claimOldest(c *sched.Claim, flags sched.Flags, few int) bool {
	if !q.ready() || !c.MayStart(q.RunQueue()) {
		return false
	}
	switch {
	case q.isLoop && q.started:
		flags |= sched.Unqueued
	case q.client != nil:
		flags |= sched.UsesRoom
	}
	r := q.newRun(c)
	switch {
	case q.isLoop:
		r.take(1)
		r.length = runLength{steps: 1, since: xsync.Now()}
	case few > 1 && q.turns == 1 && q.spans.length <= few && q.stamps == nil:
		r.take(few)
		r.last = q.spans.length == 0
	default:
		r.take(1)
	}
	q.started = true
	c.Set(r, flags)
	if q.stamps != nil && q.stamps.Len() > 0 { // a timed queue has no streaks, so every value is claimed here, and in order
		c.SetQueuedAt(q.stamps.Pop())
	}
	return true
}

// expectHelp makes tellHelpers notify from now on.
func (q *Queue[T]) expectHelp() {
	if !q.helped.Load() {
		q.helped.Store(true)
	}
}

func (q *Queue[T]) tellHelpers() {
	if q.helped.Load() {
		q.Changed().Notify()
	}
}
