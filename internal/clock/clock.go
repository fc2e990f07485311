// Package clock keeps the timers of one pool.
//
// The timers are spread over shards, so that no lock is common to them all. A shard
// is a heap under a lock, with one runtime timer set for its top. An entry is armed,
// stopped and fired only under its shard's lock, so a stop either comes first and
// prevents the firing, or finds that it has happened.
package clock

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/threadpool/threadpool/internal/hot"
)

const (
	// wallCheck is how often a wall-clock deadline is compared with the wall clock,
	// which may have been set or have run on while the machine slept.
	wallCheck = time.Minute
	// burst is how many entries fire before the shard's lock is offered to others.
	burst = 256
)

// Clock is a set of shards.
type Clock struct{ shards []shard }

type shard struct {
	mu    sync.Mutex
	heap  heap
	epoch time.Time // every instant in the shard is a duration since this
	timer *time.Timer
	alarm time.Duration // when the timer rings, or never
	inUse func(bool)
	_     [2*hot.CacheLine - 80]byte
}

const never = time.Duration(math.MaxInt64)

// New returns a clock of n shards. If inUse is not nil the clock keeps nothing while
// it is empty, and each shard calls inUse as it gains its first entry and loses its
// last.
func New(n int, inUse func(bool)) *Clock {
	c := &Clock{shards: make([]shard, n)}
	for i := range c.shards {
		c.shards[i].alarm, c.shards[i].inUse = never, inUse
	}
	return c
}

// Clear stops every entry.
func (c *Clock) Clear() {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		for len(s.heap) > 0 {
			s.remove(s.heap[len(s.heap)-1].entry)
		}
		s.mu.Unlock()
	}
}

// Target is what an entry fires.
type Target interface {
	// Fire runs under the entry's lock, and must not block.
	Fire()
}

// Entry is one timer. Apart from Init and Lock, its methods need its lock.
type Entry struct {
	shard  *shard
	target Target

	at             time.Time     // if not zero, the wall-clock time that is awaited
	due            time.Duration // the instant before which it must not fire
	period, window time.Duration
	index          int // in the heap, plus one; zero if not armed
}

// Init puts the entry on c, unarmed.
func (e *Entry) Init(c *Clock, target Target) {
	e.shard, e.target = &c.shards[rand.N(len(c.shards))], target
}

// Lock keeps the entry from firing, and others from changing it.
func (e *Entry) Lock() { e.shard.mu.Lock() }

// Unlock undoes Lock.
func (e *Entry) Unlock() { e.shard.mu.Unlock() }

// Stop disarms the entry, and reports whether it was armed.
func (e *Entry) Stop() bool {
	armed := e.index != 0
	if armed {
		e.shard.remove(e)
	}
	return armed
}

// Set replaces the entry's schedule, and reports whether it was armed. It first
// fires at the wall-clock time at or, if that is zero, after the given time; if that
// has come, it fires within the call.
func (e *Entry) Set(after time.Duration, at time.Time, period, window time.Duration) (armed bool) {
	s := e.shard
	armed = e.index != 0
	if !at.IsZero() {
		at = at.Round(0)
		after = min(time.Until(at), wallCheck)
	}
	if after <= 0 {
		e.target.Fire()
		if period == 0 {
			return e.Stop()
		}
		after, at = period, time.Time{}
	}
	if len(s.heap) == 0 {
		s.open()
	}
	now := time.Since(s.epoch)
	e.at, e.due, e.period, e.window = at, add(now, after), period, window
	s.heap.place(e, e.deadline())
	s.setAlarm(now)
	return armed
}

// deadline is when the entry fires: its due time, rounded up within its window to a
// round number that it is likely to share with others.
func (e *Entry) deadline() time.Duration {
	window := e.window
	if !e.at.IsZero() {
		if time.Until(e.at) > wallCheck {
			return e.due
		}
		window = min(window, wallCheck)
	}
	if window == 0 {
		return e.due
	}
	grain := time.Duration(1) << (bits.Len64(uint64(window)) - 1)
	return max(e.due, add(e.due, grain-1)&^(grain-1))
}

// expire fires an entry whose deadline has passed, and reports whether it has another.
func (e *Entry) expire(now time.Duration) (again bool) {
	if !e.at.IsZero() {
		if left := time.Until(e.at); left > 0 {
			e.due = add(now, min(left, wallCheck))
			return true
		}
		e.at = time.Time{}
	}
	e.target.Fire()
	if e.period == 0 {
		return false
	}
	e.due = add(now-(now-e.due)%e.period, e.period) // keeps the rate, and skips what was missed
	return true
}

func add(t, d time.Duration) time.Duration { return t + min(d, never-t) }

// open prepares an empty shard for an entry.
func (s *shard) open() {
	if s.inUse != nil {
		s.inUse(true)
	}
	if s.timer == nil {
		now := time.Now()
		s.epoch = now.Add(-time.Duration(now.UnixNano() & (1<<36 - 1))) // so that shards round alike
	}
}

func (s *shard) remove(e *Entry) {
	s.heap.remove(e)
	if len(s.heap) > 0 {
		return
	}
	s.timer.Stop()
	s.alarm = never
	if s.inUse != nil {
		s.timer = nil
		s.inUse(false)
	}
}

// setAlarm makes the timer ring no later than the top of the heap.
func (s *shard) setAlarm(now time.Duration) {
	switch top := s.heap[0].key; {
	case s.timer == nil:
		s.alarm, s.timer = top, time.AfterFunc(top-now, s.ring)
	case top < s.alarm:
		s.alarm = top
		s.timer.Reset(top - now)
	}
}

func (s *shard) ring() {
	for s.fireSome() { //nolint:revive // the condition does the work
	}
}

// fireSome fires a burst of the entries that are due, and reports whether to go on.
func (s *shard) fireSome() (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.epoch)
	for range burst {
		if len(s.heap) == 0 {
			return false
		}
		top := s.heap[0]
		if top.key > now {
			s.alarm = never
			s.setAlarm(now)
			return false
		}
		if e := top.entry; e.deadline() > top.key || e.expire(now) {
			s.heap.postponeTop(e.deadline())
		} else {
			s.remove(e)
		}
	}
	return true
}
