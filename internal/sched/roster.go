package sched

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// roster lists a root pool's workers and guests, so that others can see what they are doing.
//
// A clock read for each callback would cost more than many callbacks do, so ages are sampled. A timer stamps the workers
// that are running a callback, and a worker clears its stamp as it starts the next. The timer is set as a callback
// starts, unless it is set already: a worker counts its callback and then looks at the flag, while the timer clears the
// flag and then looks at the workers. So it stops once all have a stamp.
type roster struct {
	shared   bool       // the pool outlives any synctest bubble that uses it
	sampling xsync.Bool // the timer is set
	fleeting xsync.Bool // the timer belongs to such a bubble and may never ring, so a worker that leaves clears sampling

	mu      xsync.Mutex
	workers list.List[*Worker]
	past    [levels]totals // of the workers that have left
	timer   *time.Timer
}

const sampleInterval = 100 * time.Millisecond

// shown is what others can see of a worker's outermost callback. The worker writes it.
type shown struct {
	running   xsync.Int32
	stamped   xsync.Bool
	function  xsync.Uint64                // the address of the user's code
	queue     xsync.Pointer[Queue]        // that it came from, while it is running
	helping   xsync.Pointer[Pool]         // the limited pool whose permits it has last borrowed, while it has them
	blocked   xsync.Pointer[fmt.Stringer] // the wait that it is blocked in
	goroutine xsync.Int64

	// Under the roster's lock.
	stamp time.Time
	node  list.Node[*Worker]
}

// Code returns the address of the code of fn, which must be a function that is not nil. It gives what reflect's Value.Pointer
// does, at a cost that every callback can bear: a function value points to a word that contains that address.
func Code[F any](fn F) uintptr { return **(**uintptr)(unsafe.Pointer(&fn)) }

// Show names the user's function that the frame is about to call, for snapshots.
func Show[F any](f *Frame, fn F) { f.Show(Code(fn)) }

// Show records, for snapshots, the Code of the user's function that the frame is about to call.
func (f *Frame) Show(code uintptr) {
	if shown := &f.worker.shown.function; f.outermost && shown.Load() != uint64(code) {
		shown.Store(uint64(code))
	}
}

func (r *roster) enter(w *Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.shown.node.Value = w
	r.workers.PushBack(&w.shown.node)
}

// leave removes a worker. Its counts pass to the roster in the same step, so no sum of them ever falls.
func (r *roster) leave(w *Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for rank := range levels {
		r.past[rank].add(&w.tallies[rank])
	}
	r.workers.Remove(&w.shown.node)
	if r.fleeting.Load() {
		r.sampling.Store(false)
	}
}

func (r *roster) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
}

// each yields the workers under the lock.
func (r *roster) each(yield func(*Worker) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n := r.workers.Front(); n != nil && yield(n.Value); {
		n = n.Next()
	}
}

// totals returns the counts of all workers, past and present, and how many are in a callback.
func (r *roster) totals() (sums [levels]totals, running int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sums = r.past
	for n := r.workers.Front(); n != nil; n = n.Next() {
		for rank := range levels {
			sums[rank].add(&n.Value.tallies[rank])
		}
		running += int(n.Value.shown.running.Load())
	}
	return sums, running
}

// started restarts the age of a worker whose outermost callback has begun to count as running.
func (r *roster) started(w *Worker) {
	if w.shown.stamped.Load() {
		w.shown.stamped.Store(false)
	}
	if !r.sampling.Load() && r.sampling.CompareAndSwap(false, true) {
		now := time.Now()
		r.mu.Lock()
		r.timer = time.AfterFunc(sampleInterval, r.sample) // a new one, since the last may be another bubble's
		r.fleeting.Store(r.shared && xsync.IsFake(now))
		r.mu.Unlock()
	}
}

func (r *roster) sample() {
	r.sampling.Store(false)
	for w := range r.each {
		if w.InCallback() && !w.shown.stamped.Swap(true) {
			w.shown.stamp = time.Now() // read last, so that it is never earlier than the callback's start
		}
	}
}

// Running is a callback that a worker is running.
type Running struct {
	Pool       string
	Priority   priority.Level
	Goroutine  int64
	Code       uintptr
	Age        time.Duration
	WaitingFor string
}

// Running returns the outermost callbacks of p and of the pools below it.
func (p *Pool) Running() (running []Running) {
	for w := range p.root.roster.each {
		s := &w.shown
		q, code := s.queue.Load(), uintptr(s.function.Load())
		if !w.InCallback() || q == nil || code == 0 || !q.pool.Within(p) && !s.helping.Load().Within(p) {
			continue
		}
		c := Running{Pool: q.pool.own.Name, Priority: q.level(), Goroutine: s.goroutine.Load(), Code: code}
		age := time.Since(s.stamp)
		if s.stamped.Load() {
			c.Age = max(age, 0)
		}
		if b := s.blocked.Load(); b != nil {
			c.WaitingFor = (*b).String()
		}
		running = append(running, c)
	}
	return running
}
