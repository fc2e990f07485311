package clock

import (
	"math/bits"
	"math/rand/v2"
	"sync"
	"time"
)

// Schedule has the fields of work.Schedule, which explains them.
type Schedule struct {
	After          time.Duration
	At             time.Time
	Period, Window time.Duration
	NoOverlap      bool
}

// Target is what an entry fires. It is called under the entry's locks, and must not block.
type Target interface {
	// Fire is the expiry of a one-shot schedule, and Tick of a periodic one.
	Fire()
	Tick(noOverlap bool)
	// Closed reports whether a Stop or a Clear is coming that is meant to be final.
	Closed() bool
}

// Entry is one timer.
type Entry struct {
	shard  *shard
	target Target

	mu             sync.Mutex
	at             time.Duration // if not zero, the wall-clock time that is awaited, since 1970
	due            time.Duration // the instant before which it must not fire
	period, window time.Duration
	key            time.Duration // its key in the heap
	index          int32         // its place there, under the shard's lock alone
	armed          bool
	set, noOverlap bool
}

// Init puts the entry on c, unarmed.
func (e *Entry) Init(c *Clock, target Target) {
	e.shard, e.target = &c.shards[rand.N(len(c.shards))], target
}

func (e *Entry) lock() {
	e.shard.mu.Lock()
	e.mu.Lock()
}

func (e *Entry) unlock() {
	e.mu.Unlock()
	e.shard.mu.Unlock()
}

// IsSet reports whether Set was called last, rather than Stop.
func (e *Entry) IsSet() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.set
}

// Stop disarms the entry, and reports whether it was armed.
func (e *Entry) Stop() (armed bool) {
	e.lock()
	defer e.unlock()
	e.set = false
	return e.disarm()
}

func (e *Entry) disarm() (armed bool) {
	if armed = e.armed; armed {
		e.shard.remove(e)
	}
	return armed
}

// Set replaces the entry's schedule, and reports whether it was armed. If the new one is due,
// it fires within the call. It does nothing if the target has closed.
func (e *Entry) Set(s *Schedule) (armed, open bool) {
	if s.After > 0 && s.At.IsZero() {
		e.mu.Lock()
		if e.armed {
			if due := add(time.Since(e.shard.epoch), s.After); due >= e.key {
				e.at, e.due, e.period, e.window, e.noOverlap = 0, due, s.Period, s.Window, s.NoOverlap
				e.mu.Unlock()
				return true, true
			}
		}
		e.mu.Unlock()
	}
	e.lock()
	defer e.unlock()
	if e.target.Closed() {
		return false, false
	}
	return e.arm(s), true
}

func (e *Entry) arm(s *Schedule) (armed bool) {
	armed, after := e.armed, s.After
	e.at, e.period, e.window, e.noOverlap, e.set = 0, s.Period, s.Window, s.NoOverlap, true
	if !s.At.IsZero() {
		e.at = max(s.At.Sub(time.Unix(0, 0)), 1)
		after = min(e.wallLeft(), wallCheck)
	}
	if after <= 0 {
		if e.fire(); e.period == 0 {
			return e.disarm()
		}
		after = e.period
	}
	if len(e.shard.heap) == 0 {
		e.shard.open()
	}
	now := time.Since(e.shard.epoch)
	e.due = add(now, after)
	e.shard.heap.place(e, e.deadline())
	e.shard.setAlarm(now)
	if e.target.Closed() {
		e.disarm() // a pool's close passes over a clock that was empty when it looked
	}
	return armed
}

func (e *Entry) wallLeft() time.Duration { return e.at - time.Duration(time.Now().UnixNano()) }

// deadline is when the entry fires: its due time, rounded up within its window to a round
// number that it is likely to share with others.
func (e *Entry) deadline() time.Duration {
	window := e.window
	if e.at != 0 {
		window = min(window, wallCheck/2)
	}
	if window == 0 {
		return e.due
	}
	grain := time.Duration(1) << (bits.Len64(uint64(window)) - 1)
	return max(e.due, add(e.due, grain-1)&^(grain-1))
}

// expire fires an entry whose deadline has passed, and reports whether it has another.
func (e *Entry) expire(now time.Duration) (again bool) {
	if e.at != 0 {
		if left := e.wallLeft(); left > 0 {
			e.due = add(now, min(left, wallCheck))
			return true
		}
	}
	if e.fire(); e.period == 0 {
		return false
	}
	e.due = add(now-(now-e.due)%e.period, e.period) // keeps the rate, and skips what was missed
	return true
}

func (e *Entry) fire() {
	if e.at = 0; e.period == 0 {
		e.target.Fire()
	} else {
		e.target.Tick(e.noOverlap)
	}
}
