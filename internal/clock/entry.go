package clock

import (
	"math/bits"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// Schedule has the fields of work.Schedule, which explains them.
type Schedule struct {
	After          time.Duration
	At             time.Time
	Period, Window time.Duration
	NoOverlap      bool
}

// Target is what an entry fires: a Timer or a Timeout.
type Target interface {
	// Closed reports whether the target has begun to close, so that its entry must not be set again.
	Closed() bool
}

// Timer is a Target that is called under the entry's locks, and must not block.
type Timer interface {
	// Fire is called when a one-shot schedule expires, and Tick each time that a periodic one does.
	Fire()
	Tick(noOverlap bool)
}

// Timeout is a Target that is called with no lock held, and so perhaps just after Stop. Its schedule
// has only a positive After.
type Timeout interface{ TimedOut() }

// Entry is one timer.
type Entry struct {
	clock  *Clock
	target Target

	mu             xsync.Mutex
	at             time.Duration // if not zero, the wall-clock time that is awaited, since 1970
	due            time.Duration // the instant before which it must not fire
	period, window time.Duration
	key            time.Duration // its key in the heap

	// Under the clock's lock alone.
	index   int32  // its position in the heap
	setting uint32 // the number of the setting, which orders equal keys

	armed, set, noOverlap bool
}

// Init puts the entry on c, unarmed.
func (e *Entry) Init(c *Clock, target Target) { e.clock, e.target = c, target }

// IsSet reports whether Set was called last, rather than Stop.
func (e *Entry) IsSet() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.set
}

// Stop disarms the entry, and reports whether it was armed.
func (e *Entry) Stop() (armed bool) {
	e.clock.mu.Lock()
	defer e.clock.mu.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.set = false
	return e.disarm()
}

func (e *Entry) disarm() (armed bool) {
	armed = e.armed
	if armed {
		e.clock.remove(e)
	}
	return armed
}

// Set replaces the entry's schedule, and reports whether it was armed. If the new one is due, it fires
// within the call. It does nothing if the target has closed.
func (e *Entry) Set(s *Schedule) (armed, open bool) {
	c, relative := e.clock, s.After > 0 && s.At.IsZero()
	strict := c.limit() == 1
	if relative && !strict {
		e.mu.Lock()
		postponed := e.armed && e.postpone(s, add(time.Since(c.epoch), s.After))
		e.mu.Unlock()
		if postponed {
			return true, true
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if strict && !relative {
		c.fireDue()
		defer c.fireDue() // for an entry that arm leaves in the heap although it is due
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// A pool that closes from here on waits for the lock, so it cannot drain before an entry fires.
	open = (len(c.heap) > 0 || c.open.Add(&c.closing)) && !e.target.Closed()
	if open {
		armed = e.armed
		e.arm(s, strict)
	}
	if len(c.heap) == 0 {
		c.open.Remove(&c.closing)
	}
	return armed, open
}

// postpone gives an armed entry a new schedule without moving it in the heap. It reports false if due is before its key.
func (e *Entry) postpone(s *Schedule, due time.Duration) bool {
	if due < e.key {
		return false
	}
	e.at, e.due, e.period, e.window, e.noOverlap = 0, due, s.Period, s.Window, s.NoOverlap
	return true
}

func (e *Entry) arm(s *Schedule, strict bool) {
	c := e.clock
	c.settings++
	e.at, e.period, e.window, e.noOverlap, e.set, e.setting = 0, s.Period, s.Window, s.NoOverlap, true, c.settings
	now, left, justDue := c.now(), max(s.After, 0), false
	if !s.At.IsZero() {
		left = time.Until(s.At.Round(0))
		if left > 0 || strict && left > -time.Second {
			e.at = s.At.Sub(time.Unix(0, 0))
			left = c.untilWall(e.at, now)
			justDue = strict && left <= 0 && s.Window == 0
		}
	}
	if justDue { // others with the same time may have become due since fireDue looked, and they come first
		e.due = e.at - c.wall
	}
	if justDue || e.advance(now, left) {
		if !e.armed {
			e.count(1)
		}
		c.heap.place(e, e.firstKey(now))
		c.setAlarm(now)
	} else {
		e.disarm()
	}
}

// firstKey returns the key for an entry that is being set: its deadline, or well before that if it is likely to be set again.
// A setting that is no earlier than the key needs only the entry's lock, and an entry that comes up early is merely put back.
func (e *Entry) firstKey(now time.Duration) time.Duration {
	const long = time.Second
	left := e.deadline() - now
	if _, timer := e.target.(Timer); timer && e.at == 0 && (e.armed || left >= long) && e.clock.limit() > 1 {
		return now + left/4
	}
	return e.deadline()
}

func (e *Entry) count(n int32) {
	if _, ok := e.target.(Timer); ok {
		e.clock.count(n)
	}
}

// expire fires an entry whose deadline has come, or adds a Timeout to timeouts. It reports whether the entry stays armed.
func (e *Entry) expire(now time.Duration, timeouts *[]Timeout) (again bool) {
	if t, ok := e.target.(Timeout); ok {
		*timeouts = append(*timeouts, t)
		return false
	}
	if e.at != 0 {
		return e.advance(now, e.clock.untilWall(e.at, now))
	}
	return e.advance(now, e.due-now)
}

// advance fires the entry unless some time is left, and reports whether it is due again.
func (e *Entry) advance(now, left time.Duration) (again bool) {
	if left > 0 {
		if e.at != 0 {
			left = min(left, wallCheck)
		}
		e.due = add(now, left)
		return true
	}
	e.at = 0
	if e.period == 0 {
		e.target.(Timer).Fire()
		return false
	}
	e.target.(Timer).Tick(e.noOverlap)
	e.due = add(now, e.period+left%e.period) // keeps the phase, and skips what was missed
	return true
}

// deadline returns when the entry fires: its due time, rounded up within its window to a round number that it
// is likely to share with others.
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
