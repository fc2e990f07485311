// Package clock keeps the timers of one pool.
//
// The timers are spread over shards, so that no lock is common to them all. A shard is a heap
// under a lock, with one runtime timer set for its top. Each entry has a lock too, taken after
// the shard's. An entry is armed, stopped and fired under both, so a stop either comes first and
// prevents the firing, or finds that it has happened. Postponing one takes only its own.
package clock

import (
	"math"
	"sync"
	"time"

	"github.com/threadpool/threadpool/internal/hot"
)

const (
	// wallCheck is how often a wall-clock deadline is compared with the wall clock,
	// which may have been set or have run on while the machine slept.
	wallCheck = 40 * time.Second // so that with a window it is still within a minute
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
			e := s.heap[len(s.heap)-1].entry
			e.mu.Lock()
			s.remove(e)
			e.mu.Unlock()
		}
		s.mu.Unlock()
	}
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

// remove needs e's lock too.
func (s *shard) remove(e *Entry) {
	s.heap.remove(e)
	e.armed = false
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
	for s.fireSome() {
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
		e := top.entry
		e.mu.Lock()
		if e.deadline() > top.key || e.expire(now) {
			e.key = e.deadline()
			s.heap.down(0, node{e.key, e})
		} else {
			s.remove(e)
		}
		e.mu.Unlock()
	}
	return true
}
