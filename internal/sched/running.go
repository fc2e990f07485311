package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// A clock read for each callback would cost more than many callbacks do, so ages are sampled. A timer stamps
// the workers that are running a callback, and a worker clears its stamp as it starts the next. The timer is
// set as a callback starts, unless it is set already: a worker publishes its callback and then looks at the
// flag, while the timer clears the flag and then looks at the workers. So it stops once all have a stamp.
const sampleInterval = 100 * time.Millisecond

type sampler struct {
	isSet xsync.Bool

	// Under root.mu.
	timer    *time.Timer
	inBubble bool // the timer belongs to a synctest bubble
}

// activity is what others can see of a worker's outermost callback.
type activity struct {
	queue   xsync.Pointer[runq.Queue[Job]] // that it came from, while the worker's tally counts it as running
	stamped xsync.Bool
	helping xsync.Pointer[Pool] // the limited pool whose permits it has last borrowed, while it has them
	blocked xsync.Pointer[Blocked]

	// Under root.mu.
	stamp     time.Time
	goroutine int64
}

// startAge follows the publishing of a worker's outermost callback.
func (w *Worker) startAge() {
	if w.activity.stamped.Load() {
		w.activity.stamped.Store(false)
	}
	if r := w.root; !r.sampler.isSet.Load() && r.sampler.isSet.CompareAndSwap(false, true) {
		r.mu.Lock()
		defer r.mu.Unlock()
		now := time.Now()
		r.sampler.timer = time.AfterFunc(sampleInterval, r.sample) // new, for the default pool's next bubble
		r.sampler.inBubble = now == now.Round(0)                   //nolint:staticcheck // it has no monotonic reading
	}
}

func (r *root) sample() {
	r.sampler.isSet.Store(false)
	r.mu.Lock()
	defer r.mu.Unlock()
	for n := r.roster.Front(); n != nil; n = n.Next() {
		// The clock is read last, so that the stamp is never earlier than the callback's start.
		if w := n.Value; w.tally.running.Load() > 0 && !w.activity.stamped.Swap(true) {
			w.activity.stamp = time.Now()
		}
	}
}

// stopSampling follows the end of the last worker. It needs r.mu.
func (r *root) stopSampling() {
	switch s := &r.sampler; {
	case !r.cfg.Shared && s.timer != nil:
		s.timer.Stop()
	case !s.inBubble:
		return // the default pool's workers come and go too often
	}
	r.sampler.isSet.Store(false) // a bubble may end before its timer rings
}

// Running is a callback that a worker is running.
type Running struct {
	Priority   priority.Level
	Goroutine  int64
	Age        time.Duration
	WaitingFor string
}

// Running returns the outermost callbacks of p and of the pools below it.
func (p *Pool) Running() (running []Running) {
	r := p.root
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for n := r.roster.Front(); n != nil; n = n.Next() {
		w := n.Value
		q := w.activity.queue.Load()
		if w.tally.running.Load() == 0 || q == nil || !PoolOf(q).Within(p) && !w.activity.helping.Load().Within(p) {
			continue
		}
		c := Running{Priority: levelOf(q), Goroutine: w.activity.goroutine}
		if age := time.Since(w.activity.stamp); w.activity.stamped.Load() {
			c.Age = max(age, 0)
		}
		if b := w.activity.blocked.Load(); b != nil {
			c.WaitingFor = b.Wait.String()
		}
		running = append(running, c)
	}
	return running
}

// Armed counts what a pool, and those below it, have that will queue a callback later.
type Armed uint8

// The kinds.
const (
	Timers Armed = iota
	Waits
	Operations
	armedKinds
)

// CountArmed adds n to a count.
func (p *Pool) CountArmed(kind Armed, n int32) {
	for ; p != nil; p = p.parent {
		p.armed[kind].Add(n)
	}
}

// Armed returns a count.
func (p *Pool) Armed(kind Armed) int { return int(p.armed[kind].Load()) }

// StartError returns why the last of the pool's workers failed to start, or nil if one has started since.
func (p *Pool) StartError() error {
	if p.root == nil {
		return nil
	}
	return p.root.workers.StartError()
}
