package dispatch

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/stress"
)

// crew is a root pool's workers. Each is busy, searching or idle, and changes only
// its own state, except that a waker makes an idle one a searcher.
//
// The rule: while a callback is ready and a permit is free, somebody is searching.
// Whoever could break it checks afterwards, and wakes or starts a searcher if need be:
//
//   - a submitter publishes its entry, then looks for a searcher (line.announce);
//   - a searcher that takes a permit looks at the lines again before it runs a
//     callback (worker.relay);
//   - a searcher that gives up stops counting, then looks at the lines (park);
//   - a worker that frees a permit becomes a searcher itself, and a raised maximum is
//     followed by a look at the lines.
//
// So no wake-up is lost, and at most one is under way however fast callbacks come.
// The pool also needs no monitor to notice blocking: the spare searcher is runnable,
// and Go runs it as soon as a processor is free. Waking a worker for every submission
// would cost more than most callbacks do.
type crew struct {
	pool        *Pool
	cfg         *Config
	labels      context.Context
	born        time.Time
	serial      *serial      // nil unless the pool is
	afterGoexit func()       // called if a hosted worker ends, and cannot return
	inHooks     atomic.Int32 // workers in exit hooks, which hold no permit

	mu       sync.Mutex
	roster   list.List[*worker] // all that have not ended
	idle     list.List[*worker] // the newest is woken first, so that the oldest can retire
	min      int
	workers  int  // busy, searching or idle
	threads  int  // those, and the ones that are opening or leaving
	starting bool // a pinned worker is opening on demand, or one failed a moment ago
	retry    *time.Timer
	reaper   *time.Timer
	reaping  bool // reaper is set
	done     bool // the pool has drained
	past     struct{ completed, unqueued uint64 }
}

// retryPause follows a pinned worker's failure to start.
const retryPause = 50 * time.Millisecond

func newCrew(p *Pool, cfg *Config) *crew {
	c := &crew{pool: p, cfg: cfg, labels: context.Background(), born: time.Now()}
	if cfg.Name != "" {
		c.labels = pprof.WithLabels(c.labels, pprof.Labels("threadpool", cfg.Name))
	}
	if cfg.Serial {
		c.serial = newSerial()
	}
	return c
}

// wake provides a searcher, if one is still wanted.
func (c *crew) wake() {
	c.mu.Lock()
	var woken *worker
	switch s := c.pool.state.load(); {
	case !s.wantsWorker() || c.done:
	case c.idle.Back() != nil:
		woken = c.idle.Back().Value
		c.idle.Remove(&woken.idle)
		c.pool.state.add(oneSearcher)
	case !c.cfg.Pinned:
		c.startGoroutine()
	case !c.starting && c.threads < s.max():
		c.startOnDemand()
	}
	c.mu.Unlock()
	if woken != nil {
		woken.signal <- searching
	}
}

func (c *crew) wakeIfReady() {
	if c.pool.ready() {
		c.wake()
	}
}

// add counts a worker whose goroutine is about to start. It needs c.mu.
func (c *crew) add(start phase) *worker {
	w := c.newWorker(start)
	c.roster.PushBack(&w.roster)
	c.threads++
	return w
}

// enlist counts one more worker, as a searcher. It needs c.mu.
func (c *crew) enlist() {
	c.workers++
	c.pool.state.add(oneSearcher)
}

// startGoroutine needs c.mu.
func (c *crew) startGoroutine() {
	c.enlist()
	go c.add(searching).main()
}

// startOnDemand starts a pinned worker. It is no searcher until its inits have
// succeeded, so a slow one keeps no other worker asleep. It needs c.mu.
func (c *crew) startOnDemand() {
	c.starting = true
	if osthread.Reserve(1) != nil {
		c.retryLater()
		return
	}
	w := c.add(opening)
	w.ended = func() { osthread.Release(1) }
	w.admit = func(w *worker) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.done {
			return false
		}
		if w.failure != nil {
			c.retryLater()
			return false
		}
		c.starting = false
		c.enlist()
		return true
	}
	osthread.Go(w.main)
}

// retryLater needs c.mu.
func (c *crew) retryLater() {
	c.retry = time.AfterFunc(retryPause, func() {
		c.mu.Lock()
		c.starting = false
		c.mu.Unlock()
		c.wakeIfReady()
	})
}

// park puts a searcher to sleep, or lets it go, and returns its next phase.
func (c *crew) park(w *worker) phase {
	stress.Yield()
	c.mu.Lock()
	s := c.pool.state.sub(oneSearcher)
	stays := !c.done && !c.cfg.shared && c.workers <= s.max()
	if stays {
		if w.signal == nil {
			w.signal = make(chan phase, 1)
		}
		c.idle.PushBack(&w.idle)
		if c.mayRetire() {
			w.idleSince = time.Since(c.born)
			c.reapIn(c.cfg.IdleTimeout)
		}
	} else {
		c.workers--
	}
	c.mu.Unlock()
	stress.Yield()
	if c.pool.state.load().wantsWorker() {
		c.wakeIfReady()
	}
	if !stays {
		return leaving
	}
	return asleep
}

// dismiss sends the longest idle worker away. It needs c.mu.
func (c *crew) dismiss() {
	w := c.idle.Front().Value
	c.idle.Remove(&w.idle)
	c.workers--
	w.signal <- leaving
}

// mayRetire needs c.mu.
func (c *crew) mayRetire() bool { return c.workers > c.min && c.cfg.IdleTimeout > 0 }

// reapIn sets the one timer that retires idle workers, unless it is set. It needs c.mu.
func (c *crew) reapIn(d time.Duration) {
	switch {
	case c.reaping:
	case c.reaper == nil:
		c.reaper = time.AfterFunc(d, c.reap)
	default:
		c.reaper.Reset(d)
	}
	c.reaping = true
}

func (c *crew) reap() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reaping = false
	for c.mayRetire() && c.idle.Front() != nil {
		if left := c.cfg.IdleTimeout - (time.Since(c.born) - c.idle.Front().Value.idleSince); left > 0 {
			c.reapIn(left)
			return
		}
		c.dismiss()
	}
	for l := range c.pool.eachLine {
		l.queue.Trim()
	}
}

// disband sends the workers of a drained pool away.
func (c *crew) disband() {
	c.mu.Lock()
	c.done = true
	for c.idle.Front() != nil {
		c.dismiss()
	}
	for _, t := range [...]*time.Timer{c.reaper, c.retry} {
		if t != nil {
			t.Stop()
		}
	}
	last := c.threads == 0
	c.mu.Unlock()
	if loop := c.pool.loop; loop != nil {
		loop.rouse()
	}
	if last {
		c.pool.finishClosing()
	}
}

func (c *crew) disbanded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.done
}

// workerEnded is a worker's last act.
func (c *crew) workerEnded(w *worker) {
	if c.serial != nil {
		c.serial.ended.Store(true)
	}
	c.mu.Lock()
	c.roster.Remove(&w.roster)
	c.past.completed += w.completed.Load()
	c.past.unqueued += w.unqueued.Load()
	c.threads--
	last := c.done && c.threads == 0
	if w.ended != nil {
		w.ended()
	}
	c.mu.Unlock()
	if last {
		c.pool.finishClosing()
	} else if w.pinned {
		c.wakeIfReady() // its thread may have stood in the way of a new one
	}
}
