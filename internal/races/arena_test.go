package races_test

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work/throttle"
)

// A shape is a kind of pool.
type shape struct {
	name   string
	opts   []pool.Option
	depth  int // how many times the pool with the workers is limited
	serial bool
}

// hasty workers retire as soon as they are idle, so that retirement races with everything.
var hasty = pool.WithIdleTimeout(time.Nanosecond)

var shapes = []shape{
	{name: "plain"},
	{name: "retiring", opts: []pool.Option{hasty}},
	{name: "pinned", opts: []pool.Option{hasty, pool.WithPinnedThreads()}},
	{name: "queue-limited", opts: []pool.Option{pool.WithQueueLimit(3)}},
	{name: "limited", depth: 1},
	{name: "nested", opts: []pool.Option{hasty}, depth: 2},
	{name: "serial", serial: true},
}

var levels = []priority.Level{priority.Low, priority.Normal, priority.High}

const throttleSlots = 2

// An arena is the pool of one race, and the books that its Stats must agree with.
type arena struct {
	*dice
	t          *testing.T
	root, pool *pool.Pool       // the one with the workers, and the one that is raced on
	serial     *serialpool.Pool // the same, if it is serial
	limit      int              // pool's maximum is never above this
	group      environ.CleanupGroup
	slots      *throttle.Semaphore

	running, ran    atomic.Int64
	accepted, maybe atomic.Int64 // callbacks that were queued, and that a close may have disarmed
	discarded       atomic.Int64 // by calls that say how many
	lossy           atomic.Bool  // a call that does not say so may have discarded some
	opaque          atomic.Bool  // the library has queued callbacks of its own
	closing, closed atomic.Bool  // something is about to be closed; the pool has been
}

// newArena gives the pool a maximum of limit, or of 1 if it is serial.
func newArena(t *testing.T, d *dice, s shape, limit int) *arena {
	t.Helper()
	a := &arena{dice: d, t: t, limit: limit}
	var err error
	a.slots, err = throttle.New(throttleSlots)
	testkit.OK(t, err)
	handler := pool.WithPanicHandler(func(e *pool.PanicError) { testkit.Is(t, e, errBoom) })
	if s.serial {
		a.serial, err = serialpool.New(handler)
		testkit.OK(t, err)
		a.root, a.limit = a.serial.Environ(priority.Normal).Pool, 1
	} else {
		a.root, err = pool.New(append([]pool.Option{handler, pool.WithMaxWorkers(limit + s.depth)}, s.opts...)...)
		testkit.OK(t, err)
	}
	a.pool = a.root
	for spare := s.depth - 1; spare >= 0; spare-- {
		a.pool, err = a.pool.Limited(limit + spare)
		testkit.OK(t, err)
	}
	return a
}

var errBoom = errors.New("boom")

func (a *arena) close() {
	a.ok(a.root.Close())
	if s := a.root.Stats(); s.Workers != 0 {
		a.t.Errorf("%d workers are left after Close", s.Workers)
	}
}

func (a *arena) at(level priority.Level) environ.CallbackEnviron {
	return environ.CallbackEnviron{Pool: a.pool, Priority: level, CleanupGroup: &a.group}
}

// env is at any level, and mostly in the group.
func (a *arena) env() environ.CallbackEnviron {
	env := a.at(pick(a.dice, levels))
	if a.roll(4) == 0 {
		env.CleanupGroup = nil
	}
	return env
}

func (a *arena) ok(err error) {
	a.t.Helper()
	testkit.Is(a.t, err, nil)
}

// refused reports whether err is a refusal, and fails the test if there is no reason for it.
func (a *arena) refused(err error) bool {
	a.t.Helper()
	if err != nil && !errors.Is(err, pool.ErrQueueFull) && (!errors.Is(err, pool.ErrClosed) || !a.closing.Load()) {
		a.t.Errorf("refused for no reason: %v", err)
	}
	return err != nil
}

// book records the outcome of submitting n callbacks, and reports whether they were accepted.
func (a *arena) book(n int, err error) bool {
	a.t.Helper()
	if a.refused(err) {
		return false
	}
	a.accepted.Add(int64(n))
	return true
}

// fired records an armed setting that was not prevented: it has queued its callback, unless a
// close got there first.
func (a *arena) fired() {
	if a.closing.Load() {
		a.maybe.Add(1)
	} else {
		a.accepted.Add(1)
	}
}

// callback is what every callback does, once. It returns how many were running, itself included.
func (a *arena) callback() (running int) {
	if running = int(a.running.Add(1)); running > a.limit {
		a.t.Errorf("%d callbacks run at once, above the maximum of %d", running, a.limit)
	}
	if a.ran.Add(1)%3 == 0 {
		runtime.Gosched()
	}
	if a.closed.Load() {
		a.t.Error("a callback is running after Close has returned")
	}
	a.running.Add(-1)
	return running
}

// A ticket follows one submission.
type ticket struct {
	*arena
	used atomic.Bool
}

func (k *ticket) run() {
	if k.used.Swap(true) {
		k.t.Error("a callback ran twice, or ran though it was reported not to")
	}
	k.callback()
}

// void records that the callback was refused or cancelled.
func (k *ticket) void() {
	if k.used.Swap(true) {
		k.t.Error("a callback was reported not to run, but had run")
	}
}

// resolved books the outcome of a submission that is awaited.
func (k *ticket) resolved(err error) {
	k.t.Helper()
	if err != nil {
		k.void()
	} else if !k.used.Load() {
		k.t.Error("a wait returned nil for a callback that had not run")
	}
	if errors.Is(err, pool.ErrCanceled) {
		err = nil
	}
	k.book(1, err)
}

// audit waits for rest, and compares the books with the pool's Stats.
func (a *arena) audit() {
	a.ok(a.root.Wait(a.t.Context()))
	s := a.pool.Stats()
	want := func(holds bool, what string, books int64) {
		if !holds {
			a.t.Errorf("want %s (%d), but Stats = %+v", what, books, s)
		}
	}
	want(s.Submitted == s.Completed+s.Canceled, "Submitted to be Completed + Canceled", int64(s.Completed+s.Canceled))
	want(s.Running == 0 && s.QueuedHigh == 0 && s.QueuedNormal == 0 && s.QueuedLow == 0, "nothing running or queued", 0)
	if n := a.discarded.Load(); a.lossy.Load() {
		want(int64(s.Canceled) >= n, "Canceled to cover those discarded", n)
	} else {
		want(int64(s.Canceled) == n, "Canceled to be those discarded", n)
	}
	if !a.opaque.Load() {
		ran, accepted := a.ran.Load(), a.accepted.Load()
		extra := int64(s.Submitted) - accepted
		want(int64(s.Completed) == ran, "Completed to be those that ran", ran)
		want(0 <= extra && extra <= a.maybe.Load(), "Submitted to be those accepted", accepted)
	}
	if a.pool != a.root {
		s = a.root.Stats()
		want(s.Submitted == 0 && s.Completed == 0 && s.Canceled == 0, "the parent to count none of a limited pool's", 0)
	}
	free := 0
	for a.slots.TryAcquire() {
		free++
	}
	want(free == throttleSlots, "every throttle slot to be free, not just these", int64(free))
}
