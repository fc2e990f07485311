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
// is followed by offer: publishing an entry, clearing placed, and freeing a permit.
// Whichever comes last sees the other two.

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

// offer gives l a place in its parent, if it needs one.
func (l *line) offer() {
	if l.pool.state.load().full() || l.placed.Load() {
		return
	}
	if _, ready := l.queue.Peek(); !ready {
		return
	}
	// Others rely on placed as soon as it is set, so the place counts as lifted.
	up := l.parent
	up.lifted.Inc()
	won := l.placed.CompareAndSwap(false, true)
	if won {
		stress.Yield()
		up.pushPlace(l, 0)
	}
	up.landed.Inc()
	if won {
		up.announce()
	}
}

func (l *line) serve(f *Frame, up *line, _ uint64) (job Job) {
	up.takes.Dec()
	borrowed := l.pool.state.acquire(0)
	if borrowed {
		job = f.takeFront(l)
	}
	l.placed.Store(false)
	stress.Yield()
	if borrowed && job == nil {
		l.pool.giveBack()
	} else {
		l.offer()
	}
	return job
}

// sweep keeps the place: a limited pool's queue is its own to cancel.
func (l *line) sweep(up *line, _ uint64) uint64 {
	up.takes.Dec()
	up.pushPlace(l, 0)
	return 0
}

// Run is never called: serve returns the callback itself.
func (*line) Run(*Frame) {}

// unopposed reports whether nothing but l's own place waits in the lines above it.
func (l *line) unopposed() bool {
	for ; l.parent != nil; l = l.parent {
		if n := l.parent.length(); n > 1 || n == 1 && !l.placed.Load() {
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
