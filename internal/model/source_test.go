package model_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A source is anything that has callbacks: an object, or a one-shot with its only one.
type source struct {
	place
	id   int
	name string

	queue  []string // what each queued callback will be passed
	turn   int      // the step in which it went to the back of the line
	active int      // callbacks that have started and not finished
	apart  int      // of those, the disassociated ones
	member *source  // itself, or the member of a group that spawned it

	onCaller bool // it is a Call that needs no worker
	mayHelp  bool // its waiter may be running it, in place of a worker
	spawned  bool
	parent   *run // of an attached child

	// A one-shot's.
	done   bool
	err    error
	future *task.Future[int]
	then   func() // follows its end

	// An object's.
	object     object
	use        func() // makes one of the calls that only its kind has
	disarm     func()
	expire     func() // if not nil, is to be called at due
	due        time.Time
	owed       []string // the tags of unfinished operations
	reads      bool     // those are reads
	shut       bool
	cancelling int // the waits that discard whatever it queues

	membership
	told atomic.Int32 // calls of its OnCancel
}

func (w *world) newSource(name string, at place) *source {
	s := &source{place: at, id: len(w.sources), name: name}
	s.member = s
	w.sources = append(w.sources, s)
	return s
}

func (s *source) String() string { return fmt.Sprintf("%s %d (%v, %v)", s.name, s.id, s.pool, s.level) }

func (s *source) idle() bool { return len(s.queue)+len(s.owed)+s.active-s.apart == 0 }
func (s *source) busy() bool { return len(s.queue)+len(s.owed)+s.active > 0 }

// post accepts one callback.
func (w *world) post(s *source, value string) {
	if !s.spawned {
		s.pool.stats.Submitted++
	}
	if len(s.queue) == 0 {
		s.turn = w.step
	}
	if s.queue = append(s.queue, value); s.cancelling > 0 {
		s.discard()
	}
}

// discard cancels the queued callbacks, and returns how many there were.
func (s *source) discard() int {
	n := len(s.queue)
	s.queue = nil
	s.pool.stats.Canceled += uint64(n)
	if s.spawned {
		s.pool.stats.Submitted += uint64(n)
	}
	if n > 0 {
		s.resolve(pool.ErrCanceled)
	}
	return n
}

// resolve ends a one-shot, and does nothing to an object.
func (s *source) resolve(err error) {
	if s.object != nil {
		return
	}
	s.done, s.err = true, err
	if s.then != nil {
		s.then()
	}
	if p := s.parent; p != nil {
		p.err = cmp.Or(p.err, err)
		p.partEnded()
	}
}

func (s *source) outcome() (bool, error) { return s.done, s.err }

// A run is a callback that has started.
type run struct {
	*source
	value    string
	instance *work.Instance // nil for a plain function
	ctx      context.Context
	orders   chan func()

	parts         int // itself and its attached children, while they are unfinished
	err           error
	disassociated bool
	onReturn      int32 // functions given to OnReturn
	local         *workerValue
	asked         bool // whether it may run long
}

// callback is the body of every callback. It reports in, and does as it is told.
func (w *world) callback(s *source, i *work.Instance, value string) {
	r := &run{source: s, value: value, instance: i, orders: make(chan func()), parts: 1}
	if i != nil {
		r.ctx = i.Context()
	}
	w.mu.Lock()
	w.started = append(w.started, r)
	w.mu.Unlock()
	for {
		select {
		case order := <-r.orders:
			if order == nil {
				return
			}
			order()
		case <-w.ctx.Done():
			return
		}
	}
}

// takeStarted lets the library settle, and returns the callbacks that have started meanwhile.
func (w *world) takeStarted() []*run {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	started := w.started
	w.started = nil
	slices.SortFunc(started, func(a, b *run) int { return cmp.Or(a.id-b.id, cmp.Compare(a.value, b.value)) })
	return started
}

// admitStarts checks that the callbacks that have started were free to, and that no other is.
func (w *world) admitStarts() {
	started := w.takeStarted()
	turns := make([]int, len(started))
	for n, r := range started {
		at := slices.Index(r.queue, r.value)
		if at < 0 || at >= len(started) {
			w.t.Fatalf("%v started with %q, but has %q queued", r, r.value, r.queue)
		}
		w.t.Logf("%v starts", r)
		r.queue = slices.Delete(r.queue, at, at+1)
		turns[n], r.turn = r.turn, w.step
		r.active++
		w.running = append(w.running, r)
	}
	for n, r := range started {
		for p := r.pool; p != nil; p = p.parent {
			if running := w.runningOn(p); running > p.stats.MaxWorkers {
				w.t.Fatalf("%v started as one of %d, with a maximum of %d", r, running, p.stats.MaxWorkers)
			}
		}
		for _, s := range w.queuedOn(r.pool) {
			ordered := s.level == r.level && !s.spawned && !r.spawned
			if s.level > r.level && s.turn < w.step || ordered && s.turn < turns[n] {
				w.t.Fatalf("%v overtook %v", r, s)
			}
		}
	}
	for _, s := range w.sources {
		if len(s.queue) > 0 && !w.full(s.pool) {
			w.t.Fatalf("%v is queued, though it could start", s)
		}
	}
}

var errBoom = errors.New("boom")

func (w *world) endCallback() {
	w.end(choose(w, "callback", w.running, nil), choose(w, "ending", []error{pool.ErrGoexit, errBoom, nil, nil}, nil))
}

// end makes a callback return, panic with errBoom, or call Goexit.
func (w *world) end(r *run, how error) {
	stats := &r.pool.stats
	switch {
	case how == nil:
		r.orders <- nil
	case errors.Is(how, errBoom):
		r.orders <- func() { panic(errBoom) }
		stats.Panicked++
		if r.name != "Call" {
			r.pool.root().wantHandled++
		}
	default:
		r.orders <- runtime.Goexit
	}
	if stats.Completed++; r.spawned {
		stats.Submitted++
	}
	w.leave(r)
	w.wantDeferred.Add(r.onReturn)
	r.err = cmp.Or(how, r.err)
	r.partEnded()
}

// leave frees r's worker.
func (w *world) leave(r *run) {
	w.running = slices.DeleteFunc(w.running, func(other *run) bool { return other == r })
}

func (r *run) partEnded() {
	if r.parts--; r.parts > 0 {
		return
	}
	if r.active--; r.disassociated {
		r.apart--
	}
	r.resolve(r.err)
}
