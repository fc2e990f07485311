package dispatch

import (
	"math"
	"runtime"
	"sync"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/stress"
)

// Body is what tells one kind of object from another.
type Body interface {
	Job
	// Disarm stops the object's trigger for good, and returns once it has.
	Disarm()
	// Release drops the callback, which will not run again, and undoes prepare.
	Release()
}

// Object is a callback that can be posted many times: a Work, Timer, Wait or IO.
//
// It queues nothing for a post. It counts posts on one cache line and takes on
// another, and while they differ it has one place in its line. Joining the line,
// leaving it, cancelling and closing happen under mu. Two things need no lock:
//
//   - While the joinable bit is set the object has a place, so a post only raises the
//     count. The bit shares a word with the count, so leaving the line fails if a
//     post slips in.
//   - While the place is alone in line, a worker takes all but the last post without
//     moving it (objectStreak).
//
// Cancelling moves the takes up to the posts, and leaves the place as a tombstone.
type Object struct {
	posted     hot.Uint64 // posts<<1 | joinable
	ceiling    hot.Uint64 // posts up to here cannot exceed maxPending
	line       *line
	mu         sync.Mutex
	dropValues func(n int)  // nil unless each post carries a value: see Events
	cancelling int          // waits that discard whatever is posted
	owed       atomic.Int32 // operations whose posts are still to come
	member     *member      // and that fills a cache line

	counts   hot.Uint64 // takes<<runningBits | running
	ticket   hot.Uint64 // of its place, plus one; zero without one
	body     Body
	quiet    watch
	detached atomic.Int32 // disassociated callbacks, which running leaves out
	stage    atomic.Uint32
}

const (
	joinable = 1

	runningBits = 24
	runningMask = 1<<runningBits - 1
	oneTake     = 1 << runningBits

	maxPending = math.MaxUint32
)

// An object's stages, once it is no longer in use.
const (
	closing  uint32 = 1 + iota // posts are refused
	disarmed                   // and nothing but what is owed can come
	released                   // and idle, for good
)

// pending returns posts less takes, of which only the low bits are kept. It is
// negative if the number of posts is out of date.
func pending(posts, counts uint64) int64 {
	return int64((posts-counts>>runningBits)<<runningBits) >> runningBits
}

// Init binds the object to an environment. It calls prepare, if that is not nil, once
// the pool is known and before a closing group can call the body.
func (o *Object) Init(env *Env, body Body, prepare func()) (err error) {
	if stress.Enabled {
		const nearWrap = 1<<(64-runningBits) - 20
		o.posted.Store(nearWrap << 1)
		o.counts.Store(nearWrap << runningBits)
	}
	o.body = body
	if o.line, err = env.open(); err != nil {
		return err
	}
	if prepare != nil {
		prepare()
	}
	if env.Group == nil {
		return nil
	}
	o.member = &member{object: o}
	if err = env.Group.add(o.member, env.OnCancel); err != nil {
		body.Release()
	}
	return err
}

// Pool returns the object's pool.
func (o *Object) Pool() *Pool { return o.line.pool }

// Clock returns the clock of the object's pool.
func (o *Object) Clock() *clock.Clock { return o.line.pool.timers() }

// Closed reports whether the object or its pool has begun to close.
func (o *Object) Closed() bool { return o.stage.Load() != 0 || o.line.pool.closing() }

// Post asks for n more runs of the callback.
func (o *Object) Post(n uint64) error {
	for l, losses := o.line, 0; ; losses++ {
		if losses > 0 && hot.Crowded(&o.posted, 2) {
			runtime.Gosched() // perhaps to a worker: a second submitter adds no speed
		}
		word := o.posted.Load()
		if word&joinable == 0 || word>>1+n > o.ceiling.Load() || l.pool.closing() {
			return o.postSlow(n)
		}
		stress.Yield()
		if o.posted.CompareAndSwap(word, word+n<<1) {
			l.posts.Add(n)
			return nil
		}
	}
}

func (o *Object) postSlow(n uint64) error {
	l := o.line
	if !l.enter() {
		return errs.ErrClosed
	}
	defer l.leave()
	o.mu.Lock()
	joined, err := false, errs.ErrClosed
	if o.stage.Load() == 0 {
		joined, err = o.accept(n)
	}
	o.mu.Unlock()
	if joined {
		o.member.stir()
		l.announce()
	}
	return err
}

// accept records n posts, and reports whether the object took a place for them. It
// needs o.mu and the line's gate.
func (o *Object) accept(n uint64) (joined bool, err error) {
	l := o.line
	word := o.bar()
	posts := word >> 1
	room := maxPending - uint64(pending(posts, o.counts.Load()))
	switch {
	case n > room:
		l.pool.rejected.Inc()
		n, err = 0, errs.ErrQueueFull
	case n == 0:
	case o.cancelling > 0:
		o.drop(n)
		l.countCanceled(n)
		return false, nil
	case o.ticket.Load() != 0:
		l.posts.Add(n)
	default:
		o.posted.Store((posts + n) << 1)
		o.ticket.Store(l.pushPlace(o, n) + 1)
		joined = true
	}
	word = (posts + n) << 1
	if o.ticket.Load() != 0 && o.stage.Load() == 0 {
		if n > 0 && posts+n > o.ceiling.Load() {
			o.ceiling.Store(posts + room)
		}
		word |= joinable
	}
	o.posted.Store(word)
	return joined, err
}

// bar clears the joinable bit, which freezes the posted word, and returns the word.
// It needs o.mu.
func (o *Object) bar() uint64 {
	if word := o.posted.Load(); word&joinable == 0 {
		return word
	}
	return o.posted.Sub(joinable)
}

func (o *Object) drop(n uint64) {
	if o.dropValues != nil {
		o.dropValues(int(n))
	}
}

func (o *Object) serve(f *Frame, l *line, ticket uint64) Job {
	o.mu.Lock()
	if o.ticket.Load() != ticket+1 {
		o.mu.Unlock()
		l.swept.Inc()
		return nil
	}
	counts := o.counts.Add(oneTake + 1)
	stress.Yield()
	word := o.posted.Load()
	stays := pending(word>>1, counts) > 0 || word&joinable != 0 && !o.posted.CompareAndSwap(word, word-joinable)
	if stays {
		o.ticket.Store(l.pushPlace(o, 0) + 1)
	} else {
		o.ticket.Store(0)
	}
	o.mu.Unlock()
	f.assign(l, o)
	if stays {
		l.announce()
	}
	return o
}

// Run runs the callback once.
func (o *Object) Run(f *Frame) { o.body.Run(f) }

func (o *Object) finish(_ Job, out outcome) {
	if out.detached {
		o.detached.Dec()
	} else if o.counts.Dec()&runningMask != 0 {
		return
	}
	o.settle()
}

func (o *Object) detach() {
	o.detached.Inc()
	o.counts.Dec()
	o.settle()
}

// length returns how many posts have yet to be taken.
func (o *Object) length() int64 {
	counts := o.counts.Load()
	return pending(o.posted.Load()>>1, counts)
}

// Queued reports whether a post has yet to be taken.
func (o *Object) Queued() bool { return o.ticket.Load() != 0 }

// discard cancels the queued posts, and returns how many there were.
func (o *Object) discard() (n uint64) {
	l := o.line
	o.mu.Lock()
	if o.ticket.Load() != 0 {
		posts := o.bar() >> 1
		for taken := false; !taken; {
			counts := o.counts.Load()
			n = uint64(pending(posts, counts))
			stress.Yield()
			taken = o.counts.CompareAndSwap(counts, counts+n<<runningBits)
		}
		o.ticket.Store(0)
		o.drop(n)
		l.takes.Add(n - 1)
		l.pool.canceled.Add(n)
		l.killed.Inc()
	}
	o.mu.Unlock()
	o.settle()
	l.emptied()
	return n
}

// sweep discards the posts, unless they are completions: those own buffers.
func (o *Object) sweep(l *line, ticket uint64) (n uint64) {
	if _, ok := o.body.(operator); !ok {
		n = o.discard()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ticket.Load() == ticket+1 {
		l.takes.Dec()
		o.ticket.Store(l.pushPlace(o, 0) + 1)
	} else {
		l.swept.Inc()
	}
	return n
}
