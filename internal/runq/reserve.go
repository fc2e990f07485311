package runq

import "github.com/threadpool/threadpool/internal/list"

// Reserve is a source that may have callbacks of which its queue knows nothing: some that a worker has taken ahead
// of need, or that must wait for something before they are ready. Its methods are called under the lock.
type Reserve[J any] interface {
	Source[J]
	// Place returns its place.
	Place() *Place[J]
	// Unstarted returns how many callbacks it has counted as having left, though they have not started.
	Unstarted() int64
}

// Reservation is a Reserve's entry in its pool's list of them.
type Reservation[J any] list.Node[Reserve[J]]

// Set lists r, or takes it off the list. While it is listed it holds its pool, and Discard and Counts ask it.
// It is for r's Ready.
func (v *Reservation[J]) Set(r Reserve[J], listed bool) {
	p, n := r.Place().Queue().pool, (*list.Node[Reserve[J]])(v)
	switch p.mu.AssertHeld(); {
	case listed == p.reserves.Has(n):
	case listed:
		n.Value = r
		p.reserves.PushBack(n)
		p.addHolds(1)
	default:
		p.reserves.Remove(n)
		p.addHolds(-1)
	}
}

// discardReserves needs the lock.
func (q *Queue[J]) discardReserves(d *Discarded[J]) {
	for _, r := range q.pool.reserves.Values() {
		if place := r.Place(); place.Queue() == q {
			r.Discard(d)
			place.sync()
		}
	}
}

// unstarted returns, for each rank, the sum of its reserves' Unstarted.
func (p *Pool[J]) unstarted() (n [Levels]int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r := p.reserves.Front(); r != nil; r = r.Next() {
		n[r.Value.Place().Queue().rank] += r.Value.Unstarted()
	}
	return n
}
