package dispatch

import (
	"runtime"

	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/stress"
)

// Taking a callback has three steps: peek at it, check that nothing forbids it, and
// claim it by compare-and-swap. The check comes second because whatever was submitted
// or set before the callback is visible by then. So it is never started ahead of an
// earlier one of higher priority, nor above a maximum that was lowered before it came.

// next claims a callback for f, which belongs to a worker with a permit. It returns
// nil if none is ready, or if the worker has to give the permit back.
func (f *Frame) next() Job {
	if f.line != nil {
		if job := f.again(); job != nil {
			return job
		}
	}
	p := f.worker.pool
	for tries := 1; !f.worker.pace.crowded; tries++ {
		l, front, ok := p.peek()
		if !ok {
			return nil
		}
		if job := f.take(l, front); job != nil {
			return job
		}
		if p.state.load().over() {
			return nil
		}
		if tries%64 == 0 {
			runtime.Gosched() // whoever is in the way may need this processor
		}
	}
	return nil
}

// again claims from where f's last callback came, in the cases where going round
// through the line would only lead back there.
func (f *Frame) again() Job {
	l := f.line
	if l.parent == nil || l.unopposed() {
		if d := f.worker.deques[l.rank]; d != nil && d.line == l {
			if job := d.takeOwn(f); job != nil {
				return job
			}
		}
		if l.parent != nil {
			if job := f.takeFront(l); job != nil {
				return job
			}
		}
	}
	f.vacate()
	return nil
}

// vacate forgets where f's last callback came from, and returns the permits that it
// borrowed for it.
func (f *Frame) vacate() {
	l := f.line
	f.line = nil
	if l == nil || l.parent == nil {
		return
	}
	// Nothing of the worker's may keep a limited pool alive.
	f.tally, f.inner = nil, nil
	for i, d := range f.worker.deques {
		if d != nil && d.line.parent != nil {
			f.worker.deques[i] = nil
			d.abandon()
		}
	}
	for ; l.parent != nil; l = l.parent {
		if l.parent.parent != nil {
			l.parent.pool.lent.Dec()
		}
		l.pool.giveBack()
	}
}

// peek finds the first published entry of the highest priority.
func (p *Pool) peek() (l *line, front fifo.Front[Job], ok bool) {
	for i := range p.lines {
		if l = p.lines[i].Load(); l != nil {
			if front, ok = l.queue.Peek(); ok {
				break
			}
		}
	}
	return l, front, ok
}

// ready reports whether a worker would find anything.
func (p *Pool) ready() bool {
	_, _, ok := p.peek()
	return ok
}

// mayStart reports whether the holder of the line's permits may take from it now.
func (l *line) mayStart() bool {
	stress.Yield()
	for p := l.pool; p != nil; p = p.parent {
		if p.state.load().over() {
			return false
		}
		for i := range l.rank {
			if higher := p.lines[i].Load(); higher != nil && higher.occupied() {
				return false
			}
		}
	}
	return true
}

func (f *Frame) takeFront(l *line) Job {
	if front, ok := l.queue.Peek(); ok {
		return f.take(l, front)
	}
	return nil
}

// take claims the entry that was seen at the front of l, if it can.
func (f *Frame) take(l *line, front fifo.Front[Job]) Job {
	if !l.mayStart() {
		return nil
	}
	if front.Tag == placeTag {
		return f.takePlace(l, front)
	}
	job, ok := l.queue.Take(front)
	if !ok {
		f.worker.lostRace()
		return nil
	}
	if front.Tag == taskTag {
		return f.takeTask(l, job.(Task))
	}
	l.pool.room.free()
	f.assign(l, nil)
	return job
}

func (f *Frame) takePlace(l *line, front fifo.Front[Job]) (job Job) {
	if l.sweeping.Load() {
		return nil
	}
	l.lifted.Inc()
	if !l.sweeping.Load() { // see sweepAll
		if entry, ok := l.queue.Take(front); ok {
			job = entry.(place).serve(f, l, front.Ticket)
		}
	}
	stress.Yield()
	l.landed.Inc()
	return job
}

// assign records that f's next callback comes from l, and who learns of its end.
func (f *Frame) assign(l *line, fin finisher) {
	f.line, f.finisher, f.tally = l, fin, &f.worker.completed
	if l.parent != nil {
		f.tally = &l.completed
	}
}
