// Package object has what Work, Timer, Wait, IO and the queues of values share: callbacks that can be submitted many
// times, and one way to wait for them, to cancel them and to close.
package object

import (
	"math"

	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Body is the part of an object that differs from one kind of object to another.
type Body interface {
	sched.Job
	// Disarm stops the object's trigger for good, and returns once it has.
	Disarm()
	// Dispose drops the callback, which will not run again, and undoes Init's prepare.
	Dispose()
}

// Object is the source and the owner of its callbacks, and a member of its cleanup group.
//
// Unless it is Backed it queues nothing for a submission, which is called a post. It counts posts on one cache line and
// takes on another, and is ready while they differ. All that happens under its pool's lock, except for two things:
//
//   - While the placed bit is set, a post only raises the count. The bit shares a word with the count, so the object
//     cannot answer that it is not ready if a post slips in.
//   - While its place is alone in the queue, a worker takes all but the last post in a streak.
//
// Cancelling moves the takes up to the posts.
type Object struct {
	// The order of the fields keeps what a streak reads away from what a post writes, and the other way round.
	posted xsync.Uint64 // posts<<1 | placed
	member *cleanup.Membership
	place  sched.Place
	body   Body

	idle       xsync.Signal
	cancelling xsync.Int32 // how many waits or closes are discarding whatever is posted; written under the lock
	owed       xsync.Int32 // operations whose posts are still to come, and cancels that have yet to finish
	apart      xsync.Int32 // disassociated callbacks, which running leaves out
	stage      xsync.Uint32
	counts     xsync.Uint64 // takes<<runningBits | running
}

const (
	placed = 1

	runningBits = 24
	runningMask = 1<<runningBits - 1
	oneTake     = 1 << runningBits

	maxPending = math.MaxUint32
	// A post takes the lock whenever the count passes a multiple of stretch, and the placed bit is set only while fewer than
	// that are pending. So posts without the lock cannot exceed maxPending.
	stretch = 1 << 31
)

// An object's stages.
const (
	open     uint32 = iota
	closing         // posts are refused
	disarmed        // the trigger has stopped too, so only posts that are owed can come
	disposed        // it is idle for good, and its body has been disposed of
)

// pending returns the number of posts less the number of takes, which counts has only the low bits of. It is negative if
// posts is out of date.
func pending(posts, counts uint64) int64 {
	return int64((posts-counts>>runningBits)<<runningBits) >> runningBits
}

// Init binds the object to an environment. It calls prepare, if that is not nil, once the pool is known and before a
// closing group can call the body.
func (o *Object) Init(env *cleanup.Env, body Body, prepare func()) error {
	return o.init(env, o, body, prepare)
}

func (o *Object) init(env *cleanup.Env, source sched.Source, body Body, prepare func()) error {
	if xsync.Checked {
		const nearWrap = 1<<(64-runningBits) - 2
		o.posted.Store(nearWrap << 1)
		o.counts.Store(nearWrap << runningBits)
	}
	q, err := env.Queue()
	if err != nil {
		return err
	}
	o.place.Init(q, source)
	o.body, o.member = body, env.NewMembership(o)
	if prepare != nil {
		prepare()
	}
	if err = o.member.Join(); err != nil {
		body.Dispose()
	}
	return err
}

// Pool returns the object's pool.
func (o *Object) Pool() *sched.Pool { return o.place.Pool() }

// RunQueue returns the queue in which the object has its place.
func (o *Object) RunQueue() *sched.Queue { return o.place.Queue() }

// Closed reports whether the object or its pool has begun to close.
func (o *Object) Closed() bool { return o.stage.Load() != open || o.Pool().Closing() }

// Post asks for n more runs of the callback.
func (o *Object) Post(n uint64) (err error) {
	q := o.RunQueue()
	for {
		word := o.posted.Load()
		if word&placed == 0 || word>>1%stretch+n >= stretch || q.Pool().Closing() {
			break
		}
		if o.posted.CompareAndSwap(word, word+n<<1) {
			q.CountAccepted(n)
			return nil
		}
		xsync.Backoff()
	}
	o.place.Update(func() {
		err = errs.ErrClosed
		if !o.Closed() {
			err = o.accept(n)
		}
	})
	o.member.Activated()
	return err
}

// accept records n posts, or discards them during a cancelling wait. It needs the lock.
func (o *Object) accept(n uint64) error {
	posts := o.freeze()
	switch {
	case n > maxPending-uint64(pending(posts, o.counts.Load())):
		return o.Pool().NoRoom()
	case o.cancelling.Load() > 0:
		o.RunQueue().CountDropped(n)
	default:
		o.posted.Store((posts + n) << 1)
		o.RunQueue().CountAccepted(n)
	}
	return nil
}

// freeze clears the placed bit, so that the number of posts changes only under the lock, and returns that number. The
// next Pending sets the bit again.
func (o *Object) freeze() (posts uint64) {
	word := o.posted.Load()
	if word&placed != 0 {
		word = o.posted.Add(^uint64(0))
	}
	return word >> 1
}

// Queued reports whether a callback has yet to be taken.
func (o *Object) Queued() bool {
	if b, ok := o.body.(Backlog); ok {
		return b.Len() > 0
	}
	counts := o.counts.Load()
	return pending(o.posted.Load()>>1, counts) > 0
}

// Pending is part of sched.Source.
func (o *Object) Pending() (ready, busy bool) {
	for {
		word := o.posted.Load()
		queued, next := pending(word>>1, o.counts.Load()), word&^placed
		if queued > 0 && queued < stretch && o.stage.Load() == open {
			next |= placed
		}
		if next == word || o.posted.CompareAndSwap(word, next) {
			return queued > 0, false
		}
	}
}

// Claim takes one post. It always finds one, because a streak leaves the last.
func (o *Object) Claim(c *sched.Claim) bool {
	counts := o.counts.Add(oneTake + 1)
	xsync.Assert(!xsync.Checked || pending(o.posted.Load()>>1, counts) >= 0, "an object with a place has a post")
	c.Set(o, 0)
	return true
}

// Next takes another post for a streak, unless that is the last. The number of running callbacks stays as it is. The frame
// remembers the count of posts that it last saw, so as to leave that cache line to the submitter.
func (o *Object) Next(f *sched.Frame) bool {
	for seen := f.Memo(); ; xsync.Backoff() {
		counts := o.counts.Load()
		if *seen == 0 || pending(*seen, counts) < 2 {
			*seen = o.posted.Load() >> 1
		}
		if pending(*seen, counts) < 2 || !f.MayRepeat() {
			return false
		}
		if o.counts.CompareAndSwap(counts, counts+oneTake) {
			return true
		}
	}
}

// Discard cancels the queued callbacks. It leaves completions, which own buffers, unless the pool is terminated.
func (o *Object) Discard() (n uint64, finish func()) {
	if _, ok := o.body.(operator); ok && !o.Pool().Terminated() {
		return 0, nil
	}
	return o.cancel(o.drop)
}

// cancel calls drop, and counts what that discards as cancelled. Every cancellation of queued callbacks comes this way. It
// needs the lock, and the object is not idle until finish has been called without the lock.
func (o *Object) cancel(drop func() (n uint64, tidy func())) (n uint64, finish func()) {
	o.owed.Add(1)
	n, tidy := drop()
	o.RunQueue().CountCanceled(n)
	return n, func() {
		if tidy != nil {
			tidy()
		}
		o.owed.Add(-1)
		o.settle()
	}
}

// drop forgets all the callbacks that have not started.
func (o *Object) drop() (n uint64, tidy func()) {
	if b, ok := o.body.(Backlog); ok {
		return b.Drop()
	}
	for posts, taken := o.freeze(), false; !taken; {
		counts := o.counts.Load()
		n = uint64(pending(posts, counts))
		taken = o.counts.CompareAndSwap(counts, counts+n<<runningBits) // a streak may be taking them
	}
	xsync.Assert(n <= maxPending, "takes never pass posts")
	if v, ok := o.body.(valued); ok {
		tidy = v.Drop(int(n))
	}
	return n, tidy
}

// Run is part of sched.Owner.
func (o *Object) Run(f *sched.Frame) { o.body.Run(f) }

// Parent is part of sched.Owner.
func (*Object) Parent() sched.Owner { return nil }

// Lifetime is part of sched.Owner.
func (o *Object) Lifetime() sched.Lifetime { return o.member.Lifetime() }

// Finish is part of sched.Owner.
func (o *Object) Finish(error) {
	if o.counts.Add(^uint64(0))&runningMask == 0 {
		o.settle()
	}
}

// Disassociate stops f's callback from counting for waits on its object, if it has one.
func Disassociate(f *sched.Frame) {
	switch owner := f.Owner().(type) {
	case *Object:
		f.SetOwner(disassociated{owner})
		owner.disassociate()
	case TurnOwner:
		if t := owner.turn(); !t.apart.Swap(true) {
			f.SetOwner(owner) // which makes this callback the turn's last
			t.object.disassociate()
		}
	}
}

func (o *Object) disassociate() {
	o.apart.Add(1)
	o.Finish(nil)
}

// disassociated is the owner of a callback after Disassociate.
type disassociated struct{ *Object }

func (d disassociated) Finish(error) {
	d.apart.Add(-1)
	d.settle()
}
