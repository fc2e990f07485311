package dispatch

// A streak is callbacks of one kind, from one line, run inside one invoke. It follows the
// rules of take.go, and saves what they would only repeat: finding the line, setting up the
// frame, the deferred call. Anything out of the ordinary ends it.
//
// Each turn claims the next callback before it counts the last, so whichever ran last is
// always left for conclude. The two loops end their turns alike; a shared function for that is
// too large to be inlined, and slowed a resubmitted Work by about 6%.

func (f *Frame) streak() {
	if f.finisher == nil {
		f.job = nil // or the streak would keep its first function alive
		f.bareStreak()
	} else if o, ok := f.finisher.(*Object); ok && o.Queued() {
		f.objectStreak(o)
	}
}

func (f *Frame) bareStreak() {
	w, l := f.worker, f.line
	p, calm := l.pool, neverCalm
	for !f.eventful {
		front, ok := l.queue.Glance()
		if !ok {
			if w.worthPausing() && w.pauseFor(l.length) {
				continue
			}
			return
		}
		if !l.still(calm) && !l.mayGoOn() {
			return
		}
		job, ok := l.queue.Take(front)
		if !ok {
			if w.lostRace() {
				return
			}
			continue
		}
		p.room.free()
		if w.pool.state.load() != calm {
			calm = w.relayCalmly()
		}
		if f.instance != nil {
			f.dropInstance()
		}
		f.tally.Inc()
		w.prepare()
		if fn, ok := job.(Func); ok {
			fn()
		} else {
			job.Run(f)
		}
	}
}

// objectStreak takes posts while o is alone in line, without moving its place. It leaves the
// last for serve, which gives the place up. The count of running callbacks stays as it is.
func (f *Frame) objectStreak(o *Object) {
	w, l := f.worker, f.line
	posts, calm := o.posted.Load()>>1, neverCalm
	for !f.eventful {
		counts := o.counts.Load()
		if pending(posts, counts) < 2 {
			if o.length() < 2 && (!w.worthPausing() || !w.pauseFor(o.length)) {
				return
			}
			posts = o.posted.Load() >> 1
			continue
		}
		if ticket := o.ticket.Load(); l.queue.Head()+1 != ticket || l.queue.Tail() != ticket {
			return
		}
		if !l.still(calm) && !l.mayGoOn() {
			return
		}
		if !o.counts.CompareAndSwap(counts, counts+oneTake) {
			if w.lostRace() {
				return
			}
			continue
		}
		l.takes.Inc()
		if w.pool.state.load() != calm {
			calm = w.relayCalmly()
		}
		if f.instance != nil {
			f.dropInstance()
		}
		f.tally.Inc()
		w.prepare()
		o.body.Run(f)
	}
}

// mayGoOn reports whether the worker that last took from l may do so again, without going
// round through the lines above it.
func (l *line) mayGoOn() bool { return (l.parent == nil || l.unopposed()) && l.mayStart() }

// A calm state is one of a root pool in which a worker may go on, and need wake nobody. While
// it lasts, and no higher priority has ever been used, one comparison does for both checks.
const neverCalm = ^state(0)

func (l *line) still(calm state) bool {
	p := l.pool
	return p.state.load() == calm && l.parent == nil && (l.rank == 0 || l.rank == 1 && p.lines[0].Load() == nil)
}

// relayCalmly is relay, and returns the root's state if it is calm.
func (w *worker) relayCalmly() state {
	w.relay()
	if s := w.pool.state.load(); !s.over() && !s.wantsWorker() {
		return s
	}
	return neverCalm
}
