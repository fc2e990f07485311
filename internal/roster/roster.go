// Package roster is what others can see of a root pool's workers: how many callbacks each has run, and how old
// the present one is. T is whatever else a worker shows.
//
// A clock read for each callback would cost more than many callbacks do, so ages are sampled. A timer stamps the
// workers that are running a callback, and a worker clears its stamp as it starts the next. The timer is set as a
// callback starts, unless it is set already: a worker counts its callback and then looks at the flag, while the
// timer clears the flag and then looks at the workers. So it stops once all have a stamp.
package roster

import (
	"time"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

const sampleInterval = 100 * time.Millisecond

// Tally counts the callbacks of one worker, or of one limited pool, so that no callback of a root pool writes a
// word that all of them share.
type Tally struct {
	Completed xsync.Uint64
	Uncounted xsync.Uint64 // completed without having counted as submitted
	Unqueued  xsync.Uint64 // started without having counted as submitted
	Running   xsync.Int32
}

// Totals is a sum of tallies.
type Totals struct {
	Completed, Uncounted, Unqueued uint64
	Running                        int
}

// Add adds a tally.
func (t *Totals) Add(tally *Tally) {
	t.Completed += tally.Completed.Load()
	t.Uncounted += tally.Uncounted.Load()
	t.Unqueued += tally.Unqueued.Load()
	t.Running += int(tally.Running.Load())
}

// Member is one worker's entry.
type Member[T any] struct {
	Tally
	Shown     T
	stamped   xsync.Bool
	goroutine xsync.Int64

	// Under the roster's lock.
	stamp time.Time
	node  list.Node[*Member[T]]
}

// Roster is empty as its zero value.
type Roster[T any] struct {
	// Shared says that the pool outlives any synctest bubble that uses it.
	Shared   bool
	sampling xsync.Bool // the timer is set
	fleeting xsync.Bool // and belongs to such a bubble, which may end before it rings

	mu      xsync.Mutex
	members list.List[*Member[T]]
	past    Totals // of the workers that have ended
	timer   *time.Timer
}

// Enter adds a worker.
func (r *Roster[T]) Enter(m *Member[T]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m.node.Value = m
	r.members.PushBack(&m.node)
}

// MoveTo notes which goroutine the worker is.
func (m *Member[T]) MoveTo(goroutine int64) {
	if m.goroutine.Load() != goroutine {
		m.goroutine.Store(goroutine)
	}
}

// Leave removes a worker. Its counts pass to the roster in the same step, so no sum of them ever falls.
func (r *Roster[T]) Leave(m *Member[T]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.past.Add(&m.Tally)
	if r.members.Remove(&m.node); r.Fleeting() {
		r.sampling.Store(false)
	}
}

// Fleeting reports whether the timer may never ring, unless a worker that has nothing to run Leaves.
func (r *Roster[T]) Fleeting() bool { return r.fleeting.Load() }

// Stop follows the pool's last callback.
func (r *Roster[T]) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
}

// Totals returns the counts of all workers, past and present.
func (r *Roster[T]) Totals() Totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	sum := r.past
	for n := r.members.Front(); n != nil; n = n.Next() {
		sum.Add(&n.Value.Tally)
	}
	return sum
}

// Stamped reports whether the worker's last callback has an age. If not, the timer is still set.
func (m *Member[T]) Stamped() bool { return m.stamped.Load() }

// Started follows the start of a worker's outermost callback, once that counts as running.
func (r *Roster[T]) Started(m *Member[T]) {
	if m.Stamped() {
		m.stamped.Store(false)
	}
	if !r.sampling.Load() && r.sampling.CompareAndSwap(false, true) {
		now := time.Now()
		r.mu.Lock()
		r.timer = time.AfterFunc(sampleInterval, r.sample) // a new one, since the last may be another bubble's
		r.fleeting.Store(r.Shared && xsync.IsFake(now))
		r.mu.Unlock()
	}
}

func (r *Roster[T]) sample() {
	r.sampling.Store(false)
	r.mu.Lock()
	defer r.mu.Unlock()
	for n := r.members.Front(); n != nil; n = n.Next() {
		// The clock is read last, so that the stamp is never earlier than the callback's start.
		if m := n.Value; m.Running.Load() > 0 && !m.stamped.Swap(true) {
			m.stamp = time.Now()
		}
	}
}

// Each calls visit for each worker, under the lock. The age is 0 until its callback has been stamped.
func (r *Roster[T]) Each(visit func(m *Member[T], goroutine int64, age time.Duration)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n := r.members.Front(); n != nil; n = n.Next() {
		m := n.Value
		age := max(time.Since(m.stamp), 0)
		if !m.Stamped() {
			age = 0
		}
		visit(m, m.goroutine.Load(), age)
	}
}
