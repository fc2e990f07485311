package dispatch

import (
	"slices"
	"sync"
)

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
	tasks  []spawn
	head   int
	ticket uint64 // of its place, plus one; zero without one
}

// spawn keeps a task's state at hand, which saves asking for it through the interface.
type spawn struct {
	task Task
	once *Once
}

func (s spawn) gone() bool { return s.once.state.Load() != spawned }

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
	d.tasks = append(d.tasks, spawn{t, o})
	join := d.ticket == 0
	if join {
		d.ticket = l.pushPlace(d, 0) + 1
	}
	d.mu.Unlock()
	if join {
		l.announce()
	}
}

// trim drops the tombstones at the newest end, and reports whether a task is left. It
// needs d.mu.
func (d *deque) trim() bool {
	n := len(d.tasks)
	for ; n > d.head && d.tasks[n-1].gone(); n-- {
		d.tasks[n-1] = spawn{}
	}
	d.tasks = d.tasks[:n]
	if n == d.head {
		d.tasks, d.head = d.tasks[:0], 0
		return false
	}
	return true
}

// trimOldest is trim for the other end, which a sliding window of tasks leaves behind. It
// needs d.mu.
func (d *deque) trimOldest() {
	for ; d.head < len(d.tasks) && d.tasks[d.head].gone(); d.head++ {
		d.tasks[d.head] = spawn{}
	}
	if d.head > 32 && d.head > len(d.tasks)/2 {
		d.tasks, d.head = slices.Clone(d.tasks[d.head:]), 0
	}
}

// claim takes the newest or the oldest task for f. It needs d.mu.
func (d *deque) claim(f *Frame, newest bool) Job {
	for d.trim() {
		t := d.tasks[len(d.tasks)-1]
		if !newest {
			t = d.tasks[d.head]
		}
		won := t.once.state.CompareAndSwap(spawned, claimed)
		if !newest {
			d.trimOldest()
		}
		if won {
			f.assignSpawned(t.once)
			return t.task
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
	before := len(d.tasks)
	if d.trim() && len(d.tasks) == before {
		d.trimOldest()
	}
	d.mu.Unlock()
}

// abandon makes a tombstone of an empty deque's place, so that its pool can be at rest.
func (d *deque) abandon() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ticket != 0 && !d.trim() {
		d.ticket = 0
		d.line.takes.Dec()
		d.line.killed.Inc()
	}
}

func (d *deque) serve(f *Frame, l *line, ticket uint64) (job Job) {
	d.mu.Lock()
	if d.ticket == ticket+1 {
		job = d.claim(f, f.worker.deques[l.rank] == d)
	}
	stays := d.replace(ticket)
	d.mu.Unlock()
	if stays {
		l.announce()
	}
	return job
}

// replace follows the taking of a place, and takes another if a task is left. It needs d.mu.
func (d *deque) replace(ticket uint64) bool {
	if d.ticket != ticket+1 {
		d.line.swept.Inc()
		return false
	}
	d.line.takes.Dec()
	if d.ticket = 0; d.trim() {
		d.ticket = d.line.pushPlace(d, 0) + 1
	} else if cap(d.tasks) > 256 {
		d.tasks = nil
	}
	return d.ticket != 0
}

func (d *deque) sweep(_ *line, ticket uint64) (n uint64) {
	d.mu.Lock()
	tasks := slices.Clone(d.tasks[d.head:])
	d.mu.Unlock()
	for _, t := range tasks {
		if !t.once.attached && Cancel(t.task) {
			n++
		}
	}
	d.mu.Lock()
	d.replace(ticket)
	d.mu.Unlock()
	return n
}

// Run is never called: serve returns the task itself.
func (*deque) Run(*Frame) {}
