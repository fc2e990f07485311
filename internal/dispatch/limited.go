package dispatch

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/stress"
)

// A limited pool has lines and permits but no workers. A line of it that has a
// callback ready, while a permit is free, has a place in its parent's line. The worker
// that takes the place borrows a permit and one callback. If the pool is full the
// place lapses instead.
//
// No callback is stranded, because each of the three events that can call for a place
// is followed by offer: publishing an entry, giving up the place, and freeing a permit.
// Whichever comes last sees the other two.
//
// When cancelling empties the line, its place counts as a tombstone, so that the parent can
// be at rest without a worker. It stays where it is, and the next entry revives it.
const (
	unplaced uint32 = iota
	placed
	placeDead
	placeTaken // by a worker, who will offer again
)

// Limited returns a pool that borrows at most n of p's workers at a time.
func (p *Pool) Limited(n int) (*Pool, error) {
	if err := CheckMax(n); err != nil {
		return nil, err
	}
	if p.closing() {
		return nil, errs.ErrClosed
	}
	child := &Pool{parent: p, crew: p.crew}
	child.state.setMax(n)
	return child, nil
}

// offer gives l a place in its parent, if it needs one. The caller holds a permit of the
// parent's or is in its gate, so the parent is not at rest meanwhile.
func (l *line) offer() {
	up, place := l.parent, l.place.Load()
	if place == placeDead && l.alive() > 0 && l.place.CompareAndSwap(placeDead, placed) {
		up.takes.Inc()
		up.swept.Inc()
		up.announce()
	}
	if place != unplaced || l.pool.state.load().full() {
		return
	}
	if _, ready := l.queue.Peek(); !ready {
		return
	}
	// Others rely on the place as soon as it is claimed, so it counts as lifted.
	up.lifted.Inc()
	won := l.place.CompareAndSwap(unplaced, placed)
	if won {
		stress.Yield()
		up.pushPlace(l, 0)
	}
	up.landed.Inc()
	if won {
		up.announce()
	}
}

// emptied follows a cancellation, which may have left nothing alive in l or above it.
func (l *line) emptied() {
	l.hold()
	defer l.leave()
	for ; l.parent != nil && l.alive() == 0 && l.place.CompareAndSwap(placed, placeDead); l = l.parent {
		l.parent.takes.Dec()
		l.parent.killed.Inc()
		stress.Yield()
		l.offer()
	}
}

// lift accounts for the taking of l's place from up.
func (l *line) lift(up *line) {
	if l.place.Swap(placeTaken) == placeDead {
		up.swept.Inc()
	} else {
		up.takes.Dec()
	}
}

func (l *line) serve(f *Frame, up *line, _ uint64) (job Job) {
	l.lift(up)
	borrowed := l.pool.state.acquire(0)
	if borrowed {
		job = f.takeFirstAlive(l)
	}
	if job != nil && up.parent != nil {
		up.pool.lent.Inc()
	}
	l.place.Store(unplaced)
	stress.Yield()
	if borrowed && job == nil {
		l.pool.giveBack()
	} else {
		l.offer()
	}
	return job
}

// takeFirstAlive passes over tombstones, so that they do not each cost the pool a turn.
func (f *Frame) takeFirstAlive(l *line) Job {
	for {
		swept := l.swept.Load()
		if job := f.takeFront(l); job != nil || l.swept.Load() == swept {
			return job
		}
	}
}

// sweep takes a new place: a limited pool's queue is its own to cancel.
func (l *line) sweep(up *line, _ uint64) uint64 {
	l.lift(up)
	l.place.Store(unplaced)
	if l.alive() > 0 {
		l.offer()
	}
	return 0
}

// Run is never called: serve returns the callback itself.
func (*line) Run(*Frame) {}

// unopposed reports whether nothing but l's own place waits in the lines above it.
func (l *line) unopposed() bool {
	for ; l.parent != nil; l = l.parent {
		if n := l.parent.length(); n > 1 || n == 1 && l.place.Load() != placed {
			return false
		}
	}
	return true
}

// giveBack frees one of a limited pool's permits.
func (p *Pool) giveBack() {
	idle := p.state.sub(oneBusy).busy() == 0
	stress.Yield()
	for l := range p.eachLine {
		l.offer()
		if idle {
			l.queue.Trim() // there may be a great many such pools
		}
	}
	if idle {
		p.settle()
	}
}
