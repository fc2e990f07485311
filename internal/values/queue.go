// Package values has the objects whose submissions carry values: a plain queue, and one that keeps an order for each
// key.
package values

import (
	"context"
	"slices"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/room"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Limits are a queue's capacities. Zero stands for none.
type Limits struct{ All, Key int }

// Queue calls a function for each value. A value that has not started is in the spans, or in the rest of a run that
// a worker has taken from them. Either way the queue is ready, so another worker comes if it can.
//
// While the queue is placed, a submitter needs only its lock, under which it could not have answered that it is not
// ready. That lock comes after the pool's and a key's.
type Queue[T any] struct {
	object.Backed
	call     func(*sched.Frame, T)
	keys     keys[T] // nil in a plain queue
	room     *room.Room
	capacity int
	open     scope.Scope // ends as the queue or its pool begins to close
	placed   xsync.Bool  // the last answer of Ready; written under mu
	_        [xsync.CacheLine]byte

	mu    xsync.Mutex
	spans spans[T]
	runs  list.List[*run[T]] // that may have a rest, oldest first
	turns int
	spare *run[T]
}

// Init binds the queue to an environment.
func (q *Queue[T]) Init(env *cleanup.Env, limits Limits, call func(*sched.Frame, T)) error {
	if limits.Key != 0 {
		return errs.Invalid("WithKeyCapacity(%d) on a queue that has no keys", limits.Key)
	}
	return q.init(env, (*backlog[T])(q), limits.All, call)
}

func (q *Queue[T]) init(env *cleanup.Env, body object.Backlog, capacity int, call func(*sched.Frame, T)) error {
	if q.call, q.capacity = call, capacity; capacity > 0 {
		q.room = room.New(capacity)
	}
	return q.Backed.Init(env, body, func() { q.open.Init(context.Background(), q.Pool().Open()) })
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
	q.Pool().CountRejected()
	return errs.ErrQueueFull
}

// SubmitContext adds a value, and waits for room if need be.
func (q *Queue[T]) SubmitContext(ctx context.Context, call string, value T) error {
	if err := q.takeRoom(ctx, call); err != nil {
		return err
	}
	return q.add([]T{value})
}

func (q *Queue[T]) takeRoom(ctx context.Context, call string) error {
	if err := errs.OfContext(ctx); err != nil || q.room.TryTake(1) {
		return err
	}
	return q.awaitRoom(ctx, call, q.room, q.capacity, (*run[T]).Share)
}

// awaitRoom takes a unit of a room of some size, of which each running callback holds up a share.
func (q *Queue[T]) awaitRoom(ctx context.Context, call string, r *room.Room, size int, share func(*run[T]) int) error {
	wait := await.RoomWait{Call: call, Queue: q.Queue(), Room: r, Open: &q.open, Size: size}
	wait.Share = func(f *sched.Frame) (sched.Owner, int) {
		for owner := range f.Owners {
			if r, ok := q.HolderOf(owner).(*run[T]); ok {
				return owner, share(r)
			}
		}
		return nil, 0
	}
	_, err := wait.Run(ctx)
	return err
}

// add follows the taking of room.
func (q *Queue[T]) add(values []T) error {
	if q.tryPush(values) {
		return nil
	}
	added, err := q.Admit(len(values), func() { q.push(values) })
	if !added {
		q.room.Free(len(values))
	}
	return err
}

func (q *Queue[T]) tryPush(values []T) bool {
	q.mu.Lock()
	ok := q.placed.Load() && q.Accepting()
	if ok {
		q.spans.push(values)
	}
	if q.mu.Unlock(); ok {
		q.Queue().CountAccepted(uint64(len(values)))
	}
	return ok
}

// push reports whether the queue is placed. If not, Update must follow.
func (q *Queue[T]) push(values []T) (placed bool) {
	q.mu.Lock()
	q.spans.push(values)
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

func (q *Queue[T]) rests() (n int) {
	for r := q.runs.Front(); r != nil; r = r.Next() {
		n += r.Value.rest()
	}
	return n
}

// TakePending cancels the values that have not started, and returns them.
func (q *Queue[T]) TakePending() []T {
	var taken spans[T]
	q.Cancel(func() int {
		taken = q.takeAll()
		return taken.length
	})
	return slices.AppendSeq(slices.Grow([]T(nil), taken.length), taken.drain)
}

// takeAll needs the pool's lock.
func (q *Queue[T]) takeAll() (taken spans[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.takeBackAll()
	taken, q.spans = q.spans, spans[T]{}
	q.room.Free(taken.length)
	return taken
}

// backlog is Queue as its object sees it.
type backlog[T any] Queue[T]

func (b *backlog[T]) Disarm()  { b.open.End() }
func (b *backlog[T]) Release() { b.call = nil }
func (b *backlog[T]) Len() int { return (*Queue[T])(b).Len() }

func (b *backlog[T]) Drop() int {
	taken := (*Queue[T])(b).takeAll()
	for range taken.drain { // which clears them
	}
	return taken.length
}

func (b *backlog[T]) Unstarted() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64((*Queue[T])(b).rests())
}

func (b *backlog[T]) Ready() (ready, busy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ready = b.spans.length > 0 || (*Queue[T])(b).rests() > 0; ready != b.placed.Load() {
		b.placed.Store(ready)
	}
	return ready, b.turns > 0
}

// Claim starts from the oldest value of all, since the worker may have come because the others are blocked.
func (b *backlog[T]) Claim() sched.Owned {
	q := (*Queue[T])(b)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.takeBackAll(); q.spans.length == 0 || !q.Queue().MayStart() {
		return nil
	}
	return q.newRun()
}
