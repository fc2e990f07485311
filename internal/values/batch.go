package values

import (
	"context"
	"errors"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/sema"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Batch is the queue behind a task.Group, a loop or a Map. It differs from a work.Queue in three ways. Its values count
// against its pool's queue limit. A worker that waits for it runs them. And it is never closed: like a one-shot callback,
// it is a member of its cleanup group only while it has something to run.
type Batch[T any] struct {
	member  *batchMember[T] // under the pool's lock; nil while it is idle
	stopped xsync.Bool
	Queue[T]
	env cleanup.Env
}

// Client is the Group, loop or Map that a batch works for.
type Client[T any] interface {
	// Call is the callback for a value.
	Call(f *sched.Frame, value T)
	// Ended says that a value's callback has ended, with the outcome that an owner would be told; or that the value has
	// been dropped, with ErrCanceled or ErrStopped.
	Ended(value T, err error)
	// Canceled says that a cancelling close of the cleanup group has covered the batch.
	Canceled()
}

// fewValues is how many a waiter takes at once, although they have not proved quick. A worker that comes takes the rest back.
const fewValues = 16

// ErrStopped is the outcome of a value that has been dropped because of Stop.
var ErrStopped = errors.New("the batch has been stopped")

// Init binds the batch to an environment. Unless they are 0, at most limit values run at once and at most capacity are
// unfinished.
func (b *Batch[T]) Init(env *cleanup.Env, client Client[T], limit, capacity int) error {
	b.env, b.client, b.limit = *env, client, limit
	return b.init(&cleanup.Env{Pool: env.Pool, Level: env.Level}, b, capacity, nil)
}

// SetClient gives an idle batch another client, or none until the next call.
func (b *Batch[T]) SetClient(client Client[T]) {
	b.client = client
	if b.helped.Load() {
		b.helped.Store(false)
	}
}

// Add adds a value, and waits for room if need be. A worker lends its permits to the batch meanwhile, or runs values itself. The
// wait ends with ctx, or at Interrupt.
func (b *Batch[T]) Add(ctx context.Context, call string, value T) error {
	if b.room == nil && b.Pool().Room() == nil {
		return b.add(value)
	}
	for {
		taken, err := b.takeRoom(ctx, call, b.room, value)
		if taken {
			taken, err = b.takeRoom(ctx, call, b.Pool().Room(), value)
		}
		if taken {
			return b.add(value)
		}
		if !errors.Is(err, await.ErrStartAgain) {
			return err
		}
	}
}

// TryAdd adds a value, or gives ErrQueueFull where Add would wait.
func (b *Batch[T]) TryAdd(value T) error {
	if !b.room.TryTake(1) {
		return errs.ErrQueueFull
	}
	if err := b.Pool().TakeRoom(); err != nil {
		b.room.Free(1)
		return err
	}
	return b.add(value)
}

// add queues a value for which room has been taken, and frees that room if the value is refused.
func (b *Batch[T]) add(value T) error {
	values := []T{value}
	if b.env.Group == nil && b.tryPush(values) {
		b.tellHelpers()
		return nil
	}
	err := b.admit(func() error {
		b.push(values, b.now())
		return nil
	})
	if err != nil {
		b.room.Free(1)
		b.Pool().Room().Free(1)
	}
	return err
}

// admit calls add under the pool's lock for one new callback, unless that is refused or the batch has stopped.
func (b *Batch[T]) admit(add func() error) error {
	added, err := b.Admit(1, func() error {
		if b.env.Group != nil && b.member == nil {
			b.member = &batchMember[T]{batch: b}
			b.member.Membership = b.env.NewMembership(b.member)
		}
		if b.member != nil && b.member.Join() != nil {
			return errs.ErrClosed
		}
		return add()
	})
	b.tellHelpers()
	if !added && err == nil {
		return ErrStopped
	}
	return err
}

// takeRoom waits for a unit of room for a value, and reports whether it has taken one. False with no error means that the
// waiter has run the value itself.
func (b *Batch[T]) takeRoom(ctx context.Context, call string, room *sema.Semaphore, value T) (taken bool, err error) {
	if room.TryTake(1) {
		return true, nil
	}
	var refused error
	w, wait := sched.Caller(b.Pool()), b.roomWait(call, room, b.occupants)
	wait.Remedy = await.RefuseLast
	if w.RunsOn(b.Pool()) {
		wait.Remedy = await.Run
	}
	if room != b.room {
		wait.Occupants = nil
	}
	if room != b.room && b.room != nil {
		wait.GiveBack = func() { b.room.Free(1) }
	}
	claim := func(c *sched.Claim, stuck bool) bool {
		refused = b.admit(func() error { return b.claimValue(c, value, stuck, room == b.room) })
		return refused == nil
	}
	wait.Own = func(c *sched.Claim) (claimed, over bool) {
		claimed = claim(c, false)
		return claimed, !errors.Is(refused, errServed)
	}
	taken, err = wait.Run(ctx)
	switch {
	case wait.Remedy == await.Run && (errors.Is(err, await.ErrMustRun) || errors.Is(err, errs.ErrDeadlock)):
		// It has the permits, and the client is told the outcome.
		_, _ = w.RunHere(b.RunQueue(), func(c *sched.Claim) bool { return claim(c, true) })
	case errors.Is(err, errs.ErrClosed) && b.Stopped():
		return false, ErrStopped
	case taken || err != nil:
		return taken, err
	}
	return false, refused
}

var errServed = errors.New("another of the batch's values is running")

// claimValue claims a value that is in no queue, and occupies no room. It counts against the limit all the same, since room may
// have been granted for another that has yet to be added. While other values run, only a waiter that is stuck in a deadlock may
// claim. If that is at the batch's capacity or limit, its value is extra: it stands in for one that is blocked.
func (b *Batch[T]) claimValue(c *sched.Claim, value T, stuck, atCapacity bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.turns > 0 && !stuck {
		return errServed
	}
	r := b.newRun(c)
	if stuck && (atCapacity || b.limit != 0 && int(b.turns-b.extra) > b.limit) {
		r.extra = true
		b.extra++
	}
	r.current, r.unfinished, r.roomless = value, true, true
	c.Set(r, 0)
	c.SetQueuedAt(b.now())
	return nil
}

// Interrupt makes Add give ErrClosed where it would wait.
func (b *Batch[T]) Interrupt() { b.open.End() }

// Stop drops the values that have not started, and any that are added later.
func (b *Batch[T]) Stop() {
	if !b.stopped.Swap(true) {
		b.Interrupt()
		b.StartCancelling()
	}
}

// Uncounted returns how many of a loop's indices have not started, less the one that may count as queued.
func (b *Batch[T]) Uncounted() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !b.isLoop:
		return 0
	case b.started:
		return b.spans.length + b.rests()
	}
	return max(b.spans.length-1, 0)
}

// Stopped reports whether Stop has been called.
func (b *Batch[T]) Stopped() bool { return b.stopped.Load() }

// Drop is part of object.Backlog.
func (b *Batch[T]) Drop() (n uint64, tidy func()) {
	taken, why := b.takeAll(), errs.ErrCanceled
	if b.Stopped() {
		why = ErrStopped
	}
	callbacks := taken.length
	if b.isLoop {
		taken.truncate()
		callbacks = taken.length
		if callbacks > 0 && b.started { // while it has indices, no Run can be writing that
			callbacks = 0
		}
	}
	b.Pool().Room().Free(callbacks)
	return uint64(callbacks), func() {
		for value := range taken.drain {
			b.client.Ended(value, why)
		}
	}
}

// Discard cancels the values that have not started. It leaves a running loop, which to its caller is one callback, unless the
// pool is terminated.
func (b *Batch[T]) Discard() (n uint64, finish func()) {
	if b.isLoop && b.Running() && !b.Pool().Terminated() {
		return 0, nil
	}
	return b.Object.Discard()
}

// Pending is part of sched.Source.
func (b *Batch[T]) Pending() (ready, busy bool) {
	ready, busy = b.Queue.Pending()
	if !ready && !busy && b.member != nil {
		b.member.Ended()
		b.member = nil
	}
	return ready, busy
}

// Wait blocks until no value is unfinished, and runs them meanwhile if the caller may. Once ctx has ended
// it calls Stop. In a deadlock in which no other wait can be refused, it passes the error to giveUp, drops what has not
// started, and waits again.
func (b *Batch[T]) Wait(ctx context.Context, call string, giveUp func(error)) error {
	return b.waitAfter(ctx, call, giveUp, func() error { return nil })
}

// waitAfter calls start, which may run values, and then waits unless that has failed.
func (b *Batch[T]) waitAfter(ctx context.Context, call string, giveUp func(error), start func() error) error {
	returned := false
	defer func() {
		if !returned { // a value has ended this goroutine, whose deferred calls must not run beside the others
			_ = b.Wait(ctx, call, giveUp)
		}
	}()
	err := start()
	if err == nil && (b.placed.Load() || !b.Done()) {
		err = b.wait(ctx, call, giveUp)
	}
	returned = true
	return err
}

func (b *Batch[T]) wait(ctx context.Context, call string, giveUp func(error)) error {
	wait := await.Wait{Call: call, Pool: b.Pool(), Target: &b.Object, Signal: b.Changed(), Remedy: await.RefuseLast}
	w := sched.Caller(b.Pool())
	if w.MayRun(b.Pool()) {
		wait.Helper = b
	}
	if w != nil && b.Running() { // so the caller may be one of its callbacks, which must not run others
		if err := wait.Check(); err != nil {
			return err
		}
	}
	take := func(c *sched.Claim) bool { return b.claim(c, 0, fewValues) }
	b.expectHelp()
	ran := wait.Helper == nil && ctx.Err() == nil && b.placed.Load() && w.TakePart(b.RunQueue(), b.Listing(), take)
	wait.Spins = ran || wait.Helper != nil || !b.Pool().Pinned() && !b.HasReady()
	err := ctx.Err()
	if err == nil {
		err = wait.Run(ctx)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errs.ErrDeadlock):
		giveUp(errs.In(call, err))
		b.Cancel(b.Drop)
	default:
		b.Stop()
	}
	return wait.Run(context.Background())
}

// Help runs values on w for as long as it finds any, and reports whether it ran one.
func (b *Batch[T]) Help(w *sched.Worker) bool {
	return b.HasReady() && b.help(w, func(c *sched.Claim) bool { return b.claim(c, sched.Streak, fewValues) })
}

// HelpOnce runs the oldest value that has not started on w, if fits accepts that, and reports whether it did. It calls fits under
// the lock.
func (b *Batch[T]) HelpOnce(w *sched.Worker, fits func(T) bool) bool {
	return b.help(w, func(c *sched.Claim) bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.takeBackAll()
		return b.ready() && fits(b.spans.oldest().values[0]) && b.claimOldest(c, 0, 1)
	})
}

func (b *Batch[T]) help(w *sched.Worker, take func(*sched.Claim) bool) bool {
	ran, _ := w.RunHere(b.RunQueue(), take) // the client has been told
	return ran
}

// HasReady reports whether a value could start. From now on a change to that notifies Changed.
func (b *Batch[T]) HasReady() bool {
	b.expectHelp()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ready()
}

// ValueIn returns the value whose callback cannot end before the one in f has, if there is one.
func (b *Batch[T]) ValueIn(f *sched.Frame) (value T, ok bool) {
	if r, ok := b.TurnOwnerIn(f).(*run[T]); ok {
		return r.current, true
	}
	return value, false
}

// batchMember is a batch as a member of its cleanup group, from when it gains a value until it is next idle.
type batchMember[T any] struct {
	*cleanup.Membership
	batch *Batch[T]
}

func (*batchMember[T]) CloseMember(bool) {}

func (m *batchMember[T]) CancelMember() (finish func()) {
	b := m.batch
	b.Cancel(func() (n uint64, tidy func()) {
		if b.member != m {
			return 0, nil
		}
		n, tidy = b.Drop()
		m.Canceled(n)
		finish = b.client.Canceled
		return n, tidy
	})
	return finish
}

func (m *batchMember[T]) MemberWait(call string, why cleanup.Purpose) await.Wait {
	return m.batch.MemberWait(call, why)
}
