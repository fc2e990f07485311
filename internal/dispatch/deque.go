package dispatch

import "sync"

// deque holds the tasks that one worker has spawned on one line. Its owner takes the
// newest, which is warm in its cache; others steal the oldest, which in a recursion is
// the largest.
//
// It is found by having a place in that line. So stealing obeys priorities and limits,
// and wakes workers, by the same rules as everything else. The place stays when the
// owner empties the deque, so spawning and joining touch nothing shared.
type deque struct {
	line *line

	mu     sync.Mutex
	tasks  []Task
	head   int
	placed bool
}

// Spawn queues t on the deque of f's worker, even if the pool is closing: it cannot
// drain while f runs.
func (f *Frame) Spawn(t Task) {
	l, o := f.line, t.once()
	o.line = l
	if m := f.member(); m != nil {
		o.more().member = m
	}
	o.state.Store(spawned)

	d := f.worker.deques[l.rank]
	if d == nil || d.line != l {
		d = &deque{line: l}
		f.worker.deques[l.rank] = d
	}
	d.mu.Lock()
	d.tasks = append(d.tasks, t)
	join := !d.placed
	if join {
		d.placed = true
		l.pushPlace(d, 0)
	}
	d.mu.Unlock()
	if join {
		l.announce()
	}
}

// trim drops the tombstones at both ends, and reports whether a task is left. It
// needs d.mu.
func (d *deque) trim() bool {
	n := len(d.tasks)
	for ; n > d.head && d.tasks[n-1].once().state.Load() != spawned; n-- {
		d.tasks[n-1] = nil
	}
	d.tasks = d.tasks[:n]
	if n == d.head {
		d.tasks, d.head = d.tasks[:0], 0
		return false
	}
	return true
}

// claim takes the newest or the oldest task for f. It needs d.mu.
func (d *deque) claim(f *Frame, newest bool) Job {
	for d.trim() {
		t := d.tasks[len(d.tasks)-1]
		if !newest {
			t, d.tasks[d.head] = d.tasks[d.head], nil
			if d.head++; d.head > 32 && d.head > len(d.tasks)/2 {
				d.tasks, d.head = append([]Task(nil), d.tasks[d.head:]...), 0
			}
		}
		if o := t.once(); o.state.CompareAndSwap(spawned, claimed) {
			f.assignSpawned(o)
			return t
		}
	}
	return nil
}

// assignSpawned is assign for a task that no line has counted.
func (f *Frame) assignSpawned(o *Once) {
	l := o.line
	f.assign(l, o)
	if l.parent == nil {
		f.tally = &f.worker.unqueued
	} else {
		l.posts.Inc()
		l.takes.Inc()
	}
}

// takeOwn claims the newest task for the deque's owner.
func (d *deque) takeOwn(f *Frame) (job Job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.trim() && d.line.mayStart() {
		job = d.claim(f, true)
		d.trim()
	}
	return job
}

// tidy follows a join, which has probably claimed the newest task.
func (d *deque) tidy() {
	d.mu.Lock()
	d.trim()
	d.mu.Unlock()
}

func (d *deque) serve(f *Frame, l *line, _ uint64) Job {
	d.mu.Lock()
	job := d.claim(f, f.worker.deques[l.rank] == d)
	stays := d.replace()
	d.mu.Unlock()
	if stays {
		l.announce()
	}
	return job
}

// replace follows the taking of the deque's place, and takes another if a task is
// left. It needs d.mu.
func (d *deque) replace() bool {
	d.line.takes.Dec()
	if d.placed = d.trim(); d.placed {
		d.line.pushPlace(d, 0)
	} else if cap(d.tasks) > 256 {
		d.tasks = nil
	}
	return d.placed
}

func (d *deque) sweep(*line, uint64) (n uint64) {
	d.mu.Lock()
	tasks := append([]Task(nil), d.tasks[d.head:]...)
	d.mu.Unlock()
	for _, t := range tasks {
		if !t.once().attached && Cancel(t) {
			n++
		}
	}
	d.mu.Lock()
	d.replace()
	d.mu.Unlock()
	return n
}

// Run is never called: serve returns the task itself.
func (*deque) Run(*Frame) {}
