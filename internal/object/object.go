// Package object has what Work, Timer, Wait and IO share: a callback that can be posted many times.
package object

import (
	"math"

	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/tree"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Body is what tells one kind of object from another.
type Body interface {
	// Disarm stops the object's trigger for good, and returns once it has.
	Disarm()
	// Release drops the callback, which will not run again, and undoes Init's prepare.
	Release()
}

// Callback is a Body whose posts are counted.
type Callback interface {
	Body
	sched.Job
}

// Object queues nothing for a post. It counts posts on one cache line and takes on another, and is a
// ready source while they differ. All that happens under its pool's lock, except for two things:
//
//   - While the placed bit is set, a post only raises the count. The bit shares a word with the count,
//     so the object cannot answer that it is not ready if a post slips in.
//   - While its place is alone in the queue, a worker takes all but the last post in a streak.
//
// Cancelling moves the takes up to the posts.
type Object struct {
	posted xsync.Uint64 // posts<<1 | placed
	place  sched.Place  // its job is the Callback

	member     *cleanup.Membership
	idle       xsync.Signal
	cancelling xsync.Int32 // written under the lock: waits that discard whatever is posted
	owed       xsync.Int32 // operations whose posts are still to come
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
	// A post takes the lock whenever the count passes a multiple of stretch, and the placed bit is set only
	// while fewer than that are pending. So posts without the lock cannot exceed maxPending.
	stretch = 1 << 31
)

// An object's stages.
const (
	open     uint32 = iota
	closing         // posts are refused
	disarmed        // and nothing but what is owed can come
	released        // and idle, for good
)

// pending returns posts less takes, of which only the low bits are kept. It is negative if the number
// of posts is out of date.
func pending(posts, counts uint64) int64 {
	return int64((posts-counts>>runningBits)<<runningBits) >> runningBits
}

// Init binds the object to an environment. It calls prepare, if that is not nil, once the pool is known
// and before a closing group can call the body.
func (o *Object) Init(env *cleanup.Env, body Callback, prepare func()) error {
	*o.place.Job() = body
	return o.init(env, (*source)(o), prepare)
}

func (o *Object) init(env *cleanup.Env, source sched.Source, prepare func()) error {
	if xsync.Checked {
		const nearWrap = 1<<(64-runningBits) - 2
		o.posted.Store(nearWrap << 1)
		o.counts.Store(nearWrap << runningBits)
	}
	q, err := env.Queue()
	if err != nil {
		return err
	}
	if o.place.Init(q, source); env.Group != nil {
		o.member = env.NewMembership((*member)(o))
	}
	if prepare != nil {
		prepare()
	}
	if env.Group == nil {
		return nil
	}
	if err = o.member.Join(); err != nil {
		o.body().Release()
	}
	return err
}

func (o *Object) body() Body {
	if b := o.backed(); b != nil {
		return b.backlog
	}
	return (*o.place.Job()).(Body)
}

// Pool returns the object's pool.
func (o *Object) Pool() *sched.Pool { return tree.PoolOf(o.place.Queue()) }

// Closed reports whether the object or its pool has begun to close.
func (o *Object) Closed() bool { return o.stage.Load() != open || o.place.Queue().Pool().Closing() }

// Post asks for n more runs of the callback.
func (o *Object) Post(n uint64) (err error) {
	q := o.place.Queue()
	for {
		word := o.posted.Load()
		if word&placed == 0 || word>>1%stretch+n >= stretch || q.Pool().Closing() {
			break
		}
		if o.posted.CompareAndSwap(word, word+n<<1) {
			q.CountAccepted(n)
			o.Pool().Spread(q, int(n))
			return nil
		}
		xsync.Backoff()
	}
	if n == 1 && o.handOff(nil) {
		o.member.Activated()
		return nil
	}
	beyond := int(min(n, math.MaxInt32)) // those that Update will wake no worker for
	if !o.Pool().Searching() {
		beyond--
	}
	o.place.Update(func() {
		if err = errs.ErrClosed; !o.Closed() {
			err = o.accept(n)
		}
	})
	if o.member.Activated(); err == nil {
		o.Pool().Spread(q, beyond)
	}
	return err
}

// handOff reports whether it has made a post and given it to a dozing worker. It calls record, which may be nil, if so.
func (o *Object) handOff(record func()) bool {
	p, q := o.Pool(), o.place.Queue()
	return p.MayHandOff() && p.HandOff(q, func(c *sched.Claim) (ok bool) {
		o.place.Locked(func() {
			if ok = !o.Closed() && o.cancelling.Load() == 0 && !o.Queued(); !ok {
				return
			}
			if record != nil {
				record()
			}
			o.posted.Add(1 << 1)
			(*source)(o).take(c)
		})
		return ok
	})
}

// accept records n posts, or discards them during a cancelling wait. It needs the lock.
func (o *Object) accept(n uint64) error {
	q, posts := o.place.Queue(), o.freeze()
	room := maxPending - uint64(pending(posts, o.counts.Load()))
	switch {
	case n > room:
		o.Pool().CountRejected()
		return errs.ErrQueueFull
	case o.cancelling.Load() > 0:
		q.CountDropped(n)
	default:
		o.posted.Store((posts + n) << 1)
		q.CountAccepted(n)
	}
	return nil
}

// freeze clears the placed bit, so that the number of posts changes only under the lock, and returns
// that number. The next Ready sets the bit again.
func (o *Object) freeze() (posts uint64) {
	word := o.posted.Load()
	if word&placed != 0 {
		word = o.posted.Add(^uint64(0))
	}
	return word >> 1
}

// discard cancels the queued posts, and returns how many there were. It needs the lock.
func (o *Object) discard() (n uint64) {
	if b := o.backed(); b != nil {
		return o.countCanceled(uint64(b.backlog.Drop()))
	}
	o.owed.Add(1) // or it could seem idle before its body has seen to what is dropped
	defer o.owed.Add(-1)
	for posts, taken := o.freeze(), false; !taken; {
		counts := o.counts.Load()
		n = uint64(pending(posts, counts))
		taken = o.counts.CompareAndSwap(counts, counts+n<<runningBits) // a streak may be taking them
	}
	xsync.Assert(n <= maxPending, "takes never pass posts")
	o.drop(n)
	return o.countCanceled(n)
}

// discarded follows discard, with no lock held.
func (o *Object) discarded() {
	if t, ok := o.body().(tidier); ok {
		t.Tidy()
	}
	o.settle()
}

func (o *Object) countCanceled(n uint64) uint64 {
	o.place.Queue().CountLeft(n)
	o.place.Queue().CountCanceled(n)
	return n
}

// Queued reports whether a post has yet to be taken.
func (o *Object) Queued() bool { return o.length() > 0 }

func (o *Object) length() int64 {
	if b := o.backed(); b != nil {
		return int64(b.backlog.Len())
	}
	counts := o.counts.Load()
	return pending(o.posted.Load()>>1, counts)
}

// source is Object as its queue and its workers see it.
type source Object

func (s *source) Ready() bool {
	for {
		word := s.posted.Load()
		queued, next := pending(word>>1, s.counts.Load()), word&^placed
		if queued > 0 && queued < stretch && s.stage.Load() == open {
			next |= placed
		}
		if next == word || s.posted.CompareAndSwap(word, next) {
			return queued > 0
		}
	}
}

// Claim always finds a post, because a streak leaves the last.
func (s *source) Claim(c *sched.Claim) bool {
	s.take(c)
	c.Queue.CountLeft(1)
	return true
}

func (s *source) take(c *sched.Claim) {
	counts := s.counts.Add(oneTake + 1)
	xsync.Assert(!xsync.Checked || pending(s.posted.Load()>>1, counts) >= 0, "an object with a place has a post")
	c.Job, c.Queue, c.Source, c.Flags = *s.place.Job(), s.place.Queue(), s, 0
}

// ClaimAgain leaves the number of running callbacks as it is. It keeps the posts that it last saw in
// memo, so as to leave their cache line to the submitter.
func (s *source) ClaimAgain(q *sched.Queue, memo *uint64) runq.Result {
	counts := s.counts.Load()
	if *memo == 0 || pending(*memo, counts) < 2 {
		if *memo = s.posted.Load() >> 1; pending(*memo, counts) < 2 {
			return runq.Empty
		}
	}
	if !q.Alone() || !q.Unrestricted() && !q.MayStart() {
		return runq.Blocked
	}
	if !s.counts.CompareAndSwap(counts, counts+oneTake) {
		return runq.Lost
	}
	q.CountLeft(1)
	return runq.Taken
}

func (s *source) Backlog() int64 { return (*Object)(s).length() }

// Discard spares completions, which own buffers, unless the pool is terminated.
func (s *source) Discard(d *sched.Discarded) {
	if _, ok := (*s.place.Job()).(operator); !ok || s.place.Queue().Pool().Terminated() {
		d.Count += (*Object)(s).discard()
		d.Claims = append(d.Claims, sched.Claim{Source: s})
	}
}

func (s *source) Discarded()            { (*Object)(s).discarded() }
func (*source) Parent() sched.Owner     { return nil }
func (s *source) Lifetime() *scope.Lazy { return s.member.Lifetime() }

func (s *source) Finish(error) {
	if s.counts.Add(^uint64(0))&runningMask == 0 {
		(*Object)(s).settle()
	}
}

// Disassociate stops f's callback from counting for waits on its object, if it has one.
func Disassociate(f *sched.Frame) {
	switch owner := f.Owner().(type) {
	case *source:
		owner.apart.Add(1)
		f.SetOwner((*disassociated)(owner))
		owner.Finish(nil)
	case *Turn:
		if !owner.apart.Swap(true) {
			owner.object.apart.Add(1)
			f.SetOwner(owner) // which makes this callback the turn's last
			(*source)(owner.object).Finish(nil)
		}
	}
}

// disassociated is Object as the owner of such a callback.
type disassociated Object

func (*disassociated) Discarded()              {}
func (*disassociated) Parent() sched.Owner     { return nil }
func (d *disassociated) Lifetime() *scope.Lazy { return d.member.Lifetime() }

func (d *disassociated) Finish(error) {
	d.apart.Add(-1)
	(*Object)(d).settle()
}
