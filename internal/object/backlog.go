package object

import (
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Backlog is the Body of an object that keeps its pending callbacks itself, in place of counted posts.
type Backlog interface {
	Body
	// Len returns how many callbacks have not started.
	Len() int

	// The rest are called under the pool's lock.

	// Ready is that of a source. It also reports whether it has a Turn, or callbacks that will be ready later.
	Ready() (ready, busy bool)
	// Claim returns the job of a new Turn, or nil.
	Claim() sched.Owned
	// Drop forgets the callbacks that have not started, and returns how many there were.
	Drop() int
	// Unstarted is part of runq.Reserve.
	Unstarted() int64
}

// Backed is an object with a Backlog. Of its counts, the takes only show that something has moved.
type Backed struct {
	Object
	backlog     Backlog
	reservation runq.Reservation[sched.Job]
}

// Init is that of an Object.
func (b *Backed) Init(env *cleanup.Env, backlog Backlog, prepare func()) error {
	b.backlog = backlog
	return b.init(env, (*reserve)(b), prepare)
}

// backed returns the object as a Backed, or nil.
func (o *Object) backed() *Backed {
	r, _ := o.place.Source().(*reserve)
	return (*Backed)(r)
}

// Queue returns the queue in which the object has its place.
func (b *Backed) Queue() *sched.Queue { return b.place.Queue() }

// Accepting reports whether the backlog may add a callback without Admit. It must ask under a lock that Drop and Len
// take, and only while it has a place or is busy, which keeps the pool from draining.
func (b *Backed) Accepting() bool { return !b.Closed() && b.cancelling.Load() == 0 }

// Cancelling reports whether Drop has been called, or is about to be, by a cancel that lasts.
func (b *Backed) Cancelling() bool { return b.cancelling.Load() > 0 || b.Queue().Pool().Terminated() }

// Admit calls add, under the pool's lock, unless the object is closed or a cancelling wait discards the n callbacks.
func (b *Backed) Admit(n int, add func()) (added bool, err error) {
	b.place.Update(func() {
		switch {
		case b.Closed():
			err = errs.ErrClosed
		case b.cancelling.Load() > 0:
			b.Queue().CountDropped(uint64(n))
		default:
			add()
			b.Queue().CountAccepted(uint64(n))
			added = true
		}
	})
	b.member.Activated()
	return added, err
}

// Update must follow whatever changes the answer of Ready, other than to a stale yes.
func (b *Backed) Update() { b.place.Update(nil) }

// Cancel calls drop in the way that Backlog.Drop is called.
func (b *Backed) Cancel(drop func() int) {
	b.place.Update(func() { b.countCanceled(uint64(drop())) })
	b.discarded()
}

// reserve is Backed as its queue sees it.
type reserve Backed

func (r *reserve) Place() *sched.Place        { return &r.place }
func (r *reserve) Unstarted() int64           { return r.backlog.Unstarted() }
func (r *reserve) Discard(d *sched.Discarded) { (*source)(&r.Object).Discard(d) }

func (r *reserve) Ready() bool {
	ready, busy := r.backlog.Ready()
	r.reservation.Set(r, busy)
	return ready
}

func (r *reserve) Claim(c *sched.Claim) bool {
	job := r.backlog.Claim()
	if job == nil {
		return false
	}
	c.Job, c.Queue, c.Source, c.Flags = job, r.place.Queue(), r, 0
	return true
}

// Turn is the owner of the callbacks that one worker runs for a Backed, one after another.
type Turn struct {
	object *Object
	holder Holder
	apart  xsync.Bool // its callback is disassociated
}

// Holder is the backlog's side of a Turn.
type Holder interface {
	// EndTurn follows the last callback and its attached children. The Turn may be reused from then on.
	EndTurn()
	// Share returns how many of the object's callbacks cannot end before the present one has, that one included.
	Share() int
}

// Begin counts the Turn as running. It must come before its first callback stops counting in Len.
func (t *Turn) Begin(b *Backed, holder Holder) {
	b.counts.Add(oneTake + 1)
	if t.object, t.holder = &b.Object, holder; t.apart.Load() {
		t.apart.Store(false)
	}
}

// HolderOf returns the holder of owner, if that is one of b's turns, and otherwise nil.
func (b *Backed) HolderOf(owner sched.Owner) Holder {
	if t, ok := owner.(*Turn); ok && t.object == &b.Object {
		return t.holder
	}
	return nil
}

// holdsUpOthers reports whether callbacks that have not started are waiting for the one in f.
func (b *Backed) holdsUpOthers(f *sched.Frame) bool {
	for o := range f.Owners {
		if h := b.HolderOf(o); h != nil {
			return h.Share() > 1
		}
	}
	return false
}

// Parent is part of sched.Owner.
func (t *Turn) Parent() sched.Owner {
	if t.apart.Load() {
		return (*disassociated)(t.object)
	}
	return (*source)(t.object)
}

// Finish is part of sched.Owner.
func (t *Turn) Finish(err error) {
	parent := t.Parent()
	t.holder.EndTurn()
	parent.Finish(err)
}

// Discarded is part of sched.Owner. A Turn is never queued.
func (*Turn) Discarded() {}

// Lifetime is part of sched.Owner.
func (t *Turn) Lifetime() *scope.Lazy { return t.object.member.Lifetime() }
