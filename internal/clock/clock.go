// Package clock keeps the timers and timeouts of one pool: a heap under a lock, with one runtime timer
// set for its top. However many expire together, one goroutine fires them, in the order of their
// deadlines and then of their setting.
//
// Each entry has a lock too, taken after the clock's. An entry is armed, stopped and fired under both,
// so a stop either comes first and prevents the firing, or finds that it has happened. Postponing one
// takes only its own.
package clock

import (
	"math"
	"time"

	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

const (
	never = time.Duration(math.MaxInt64)

	// wallCheck is how often a wall-clock deadline is compared with the wall clock, which may have been
	// set or have run on while the machine slept.
	wallCheck = 40 * time.Second // so that with a window it is still within a minute
	// wallDrift is how far the two clocks may drift apart before the wall clock counts as having been set.
	wallDrift = time.Millisecond
	// burst is how many entries fire before the lock is offered to others.
	burst = 64
)

// Clock keeps one pool's timers. Every instant in it is a duration since its epoch.
type Clock struct {
	open  *scope.Scope
	count func(int32)
	limit func() int
	epoch time.Time // changes only while no entry is armed
	_     [xsync.CacheLine - 48]byte

	mu       xsync.Mutex
	heap     heap
	settings uint32        // how many times an entry has been armed
	wall     time.Duration // the epoch on the wall clock, since 1970
	timer    *time.Timer
	alarm    time.Duration // when the timer rings, or never
	ringing  bool
	closing  scope.Listener // listens to open while the heap is not empty or an entry is being set
}

// New returns a clock whose entries are stopped when open ends. While limit returns 1 it keeps the order even of entries
// that are due when they are set, or are postponed, at some cost. It calls count with 1 as a Timer is armed, and with -1 as
// it is disarmed.
//
// With a nil scope it keeps no runtime timer while empty, so that synctest bubbles can share it.
func New(open *scope.Scope, limit func() int, count func(int32)) *Clock {
	c := &Clock{open: open, limit: limit, count: count, alarm: never}
	c.closing.Value = c.clear
	return c
}

func (c *Clock) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.heap) > 0 {
		e := c.heap[len(c.heap)-1]
		e.mu.Lock()
		c.remove(e)
		e.mu.Unlock()
	}
}

func add(t, d time.Duration) time.Duration { return t + min(d, never-t) }

// now returns the time since the epoch, which it resets while there is no runtime timer. It needs the lock.
func (c *Clock) now() time.Duration {
	if c.timer == nil {
		c.epoch = time.Now()
		c.wall = time.Duration(c.epoch.UnixNano())
	}
	return time.Since(c.epoch)
}

// readWall returns the time on the wall clock, and what that makes the epoch there.
func (c *Clock) readWall() (wall, epoch time.Duration) {
	now := time.Now()
	wall = time.Duration(now.UnixNano())
	return wall, wall - now.Sub(c.epoch)
}

// untilWall returns how long it is from now until a time on the wall clock. Equal times must give equal
// deadlines, so the relation between the two clocks is kept until it proves wrong.
func (c *Clock) untilWall(at, now time.Duration) time.Duration {
	wall, epoch := c.readWall()
	if (epoch - c.wall).Abs() >= wallDrift {
		wall, epoch = c.readWall() // a thread can be pre-empted even between the two clocks
	}
	if (epoch - c.wall).Abs() >= wallDrift {
		c.wall = epoch
	}
	if at <= wall {
		return at - wall
	}
	return max(at-c.wall-now, 1)
}

// remove takes e out of the heap, and stops the runtime timer if e was the last. It needs the clock's lock and e's.
func (c *Clock) remove(e *Entry) {
	e.count(-1)
	c.heap.remove(e)
	if len(c.heap) > 0 {
		return
	}
	c.timer.Stop()
	c.alarm = never
	c.open.Remove(&c.closing)
	if c.open == nil {
		c.timer = nil
	}
}

// setAlarm makes the timer ring no later than the top of the heap.
func (c *Clock) setAlarm(now time.Duration) {
	switch top := c.heap[0].key; {
	case c.timer == nil:
		c.alarm, c.timer = top, time.AfterFunc(top-now, c.ring)
	case top < c.alarm && !c.ringing:
		c.alarm = top
		c.timer.Reset(top - now)
	}
}

func (c *Clock) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ringing {
		return
	}
	c.ringing = true
	c.fireDue()
	c.ringing, c.alarm = false, never
	if len(c.heap) > 0 {
		c.setAlarm(c.now())
	}
}

// fireDue fires the entries that are due. It needs the lock, and lets go of it now and then.
func (c *Clock) fireDue() {
	for {
		var timeouts []Timeout
		now, left := c.now(), burst
		for ; left > 0 && len(c.heap) > 0 && c.heap[0].key <= now; left-- {
			e := c.heap[0]
			e.mu.Lock()
			if e.deadline() > e.key || e.expire(now, &timeouts) {
				c.heap.place(e, e.deadline())
			} else {
				c.remove(e)
			}
			e.mu.Unlock()
		}
		if left == burst {
			return
		}
		c.mu.Unlock()
		for _, t := range timeouts {
			t.TimedOut()
		}
		c.mu.Lock()
		if left > 0 {
			return
		}
	}
}
