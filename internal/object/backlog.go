package object

import (
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Backlog is the Body and the source of an object that keeps its pending callbacks itself, in place of counted posts.
type Backlog interface {
	Body
	sched.Source
	// Len returns how many callbacks have not started.
	Len() int
	// Drop discards the callbacks that have not started. It is called under the pool's lock, and returns how many there
	// were, and a function to call without the lock, or nil.
	Drop() (n uint64, tidy func())
}

// Backed is an object with a Backlog. It counts no posts, and counts takes only so that isQuiet can see that a turn has begun.
type Backed struct {
	Object
	listing sched.Backlog
}

// Init binds the object to an environment, as Object.Init does. The weight is passed to sched.Backlog.Init.
func (b *Backed) Init(env *cleanup.Env, backlog Backlog, weight int, prepare func()) error {
	return b.init(env, backlog, backlog, func() {
		b.listing.Init(&b.place, weight)
		prepare()
	})
}

// Listing returns the scheduler's record of the backlog.
func (b *Backed) Listing() *sched.Backlog { return &b.listing }

// Place returns the object's place.
func (b *Backed) Place() *sched.Place { return &b.place }

// Accepting reports whether the backlog may add a callback without Admit. It must ask under a lock that Drop and Len
// take, and only while it is ready or busy, which keeps the pool from draining.
func (b *Backed) Accepting() bool { return !b.Closed() && b.cancelling.Load() == 0 }

// Cancelling reports whether callbacks are being discarded as they come, by a cancelling wait or close or by Terminate.
func (b *Backed) Cancelling() bool { return b.cancelling.Load() > 0 || b.Pool().Terminated() }

// Admit calls add, under the pool's lock, unless the object is closed or a cancelling wait discards the n callbacks. If
// add fails it must have added nothing.
func (b *Backed) Admit(n int, add func() error) (added bool, err error) {
	b.place.Update(func() {
		switch {
		case b.Closed():
			err = errs.ErrClosed
		case b.cancelling.Load() > 0:
			b.RunQueue().CountDropped(uint64(n))
		default:
			err = add()
			added = err == nil
		}
		if added {
			b.RunQueue().CountAccepted(uint64(n))
		}
	})
	b.member.Activated()
	return added, err
}

// Update makes the scheduler ask Pending again. Call it after any change to that answer. A worker that has taken the last
// callback may put that off, as sched.Place explains.
func (b *Backed) Update() { b.place.Update(nil) }

// Cancel calls drop under the pool's lock, counts the n callbacks as cancelled, and then calls tidy without the lock.
func (o *Object) Cancel(drop func() (n uint64, tidy func())) {
	var finish func()
	o.Pool().Hold() // or the pool could be idle before the callbacks' end is known
	defer o.Pool().Unhold()
	o.place.Update(func() { _, finish = o.cancel(drop) })
	finish()
}

// Turn is embedded by the owner of the callbacks that one worker runs for a Backed, one after another.
type Turn struct {
	object *Object
	apart  xsync.Bool // its callback is disassociated
}

// TurnOwner is an owner that embeds a Turn.
type TurnOwner interface {
	sched.Owner
	// Share returns how many of the object's callbacks cannot end before the present one has, that one included.
	Share() int
	turn() *Turn
}

func (t *Turn) turn() *Turn { return t } //nolint:unused // generic types have it as a TurnOwner

// Begin counts the turn as running, until Finish is called on the result of End. Call it before the turn's first callback stops
// counting in Len.
func (t *Turn) Begin(b *Backed) {
	b.counts.Add(oneTake + 1)
	t.object = &b.Object
	if t.apart.Load() {
		t.apart.Store(false)
	}
}

// End lets go of the object, and returns the turn's Parent.
func (t *Turn) End() sched.Owner {
	parent := t.Parent()
	t.object = nil
	return parent
}

// Parent is part of sched.Owner.
func (t *Turn) Parent() sched.Owner {
	if t.apart.Load() {
		return disassociated{t.object}
	}
	return t.object
}

// Lifetime is part of sched.Owner.
func (t *Turn) Lifetime() sched.Lifetime { return t.object.Lifetime() }

// TurnOwnerIn returns the owner of a turn at this object that cannot end before the callback in f has, or nil.
func (o *Object) TurnOwnerIn(f *sched.Frame) TurnOwner {
	for owner := range f.Owners {
		if h, ok := owner.(TurnOwner); ok && h.turn().object == o {
			return h
		}
	}
	return nil
}
