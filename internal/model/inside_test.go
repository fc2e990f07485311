package model_test

import (
	"cmp"
	"slices"
	"sync/atomic"
	"testing/synctest"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// inside calls fn from a running callback, and fails if that blocks.
func inside[T any](w *world, r *run, fn func() T) T {
	return around(w, r, fn, func() {})
}

// around is inside for a call that runs other callbacks, which meanwhile must end.
func around[T any](w *world, r *run, fn func() T, meanwhile func()) T {
	result := make(chan T, 1)
	r.orders <- func() { result <- fn() }
	meanwhile()
	synctest.Wait()
	if len(result) == 0 {
		w.t.Fatalf("a call from %v blocks", r)
	}
	return <-result
}

func (w *world) actInside() {
	r := choose(w, "callback", w.running, func(r *run) bool { return r.instance != nil })
	acts := []func(*run){
		w.closeOwnPool, w.callOwnThread, w.runPending, w.getLocal, w.onReturn, w.mayRunLong,
		w.awaitSelf, w.join, w.disassociate, w.attach, w.spawn,
	}
	choose(w, "act", acts, nil)(r)
}

func (w *world) child(name string, r *run) *source {
	s := w.newSource(name, place{pool: r.pool, level: r.level})
	s.spawned, s.member = true, r.member
	w.post(s, "")
	return s
}

func (w *world) spawn(r *run) {
	s := w.child("spawned task", r)
	s.future = inside(w, r, func() *task.Future[int] { return task.Spawn(r.instance, w.taskOf(s)) })
}

func (w *world) attach(r *run) {
	s := w.child("attached child", r)
	if s.parent = r.parent; s.parent == nil { // a child's children are its parent's
		s.parent = r
	}
	s.parent.parts++
	r.orders <- func() { task.Attach(r.instance, func(i *work.Instance) { w.callback(s, i, "") }) }
}

// join joins a future that is resolved, or one that it must run inline.
func (w *world) join(r *run) {
	s := choose(w, "future", w.sources, func(s *source) bool {
		return s.future != nil && (s.done || len(s.queue) > 0 && r.pool.within(s.pool))
	})
	how := choose(w, "ending", []error{errBoom, nil}, nil)
	err := around(w, r, func() error { _, err := s.future.Join(r.instance); return err }, func() {
		if s.done {
			return
		}
		started := w.takeStarted()
		if len(started) != 1 || started[0].source != s {
			w.t.Fatalf("joining %v started %v", s, started)
		}
		s.queue, s.active = nil, 1
		w.end(started[0], how)
	})
	w.expect("Join", err, s.err)
}

// runPending lends r's worker to the callbacks that are queued.
func (w *world) runPending(r *run) {
	p, queued := r.pool, 0
	if p.serial == nil {
		return
	}
	_, err := p.serial.RunPending()
	w.expect("RunPending off the thread", err, pool.ErrInvalid)
	for _, s := range w.sources {
		if len(s.queue) > 0 && s.pool.within(p) {
			if s.spawned || s.pool != p {
				return // how many of those it runs is its own choice
			}
			queued += len(s.queue)
		}
	}
	var ran int
	w.expect("RunPending", around(w, r, func() error { ran, err = p.serial.RunPending(); return err }, func() {
		w.leave(r)
		for range queued {
			w.admitStarts()
			w.end(w.running[slices.IndexFunc(w.running, func(r *run) bool { return r.pool == p })], nil)
			w.step++
		}
		w.running = append(w.running, r)
	}), nil)
	same(w, "the callbacks run by RunPending", ran, queued)
}

func (w *world) onReturn(r *run) {
	r.onReturn++
	r.orders <- func() { r.instance.OnReturn(func() { w.deferred.Add(1) }) }
}

type workerValue struct{ closed atomic.Bool }

func (w *world) newLocal() *work.Local[*workerValue] {
	return work.NewLocal(
		func() (*workerValue, error) { w.openValues.Add(1); return new(workerValue), nil },
		func(v *workerValue) { w.openValues.Add(-1); v.closed.Store(true) },
	)
}

func (w *world) getLocal(r *run) {
	var v *workerValue
	w.expect("Local.Get", inside(w, r, func() (err error) { v, err = w.local.Get(r.instance); return err }), nil)
	same(w, "a closed value of a Local", v.closed.Load(), false)
	r.local = cmp.Or(r.local, v)
	for _, other := range w.running {
		same(w, "a value of a Local that "+other.String()+" has", other.local == v, other == r)
	}
}

func (w *world) disassociate(r *run) {
	r.orders <- r.instance.Disassociate
	if r.object != nil && !r.disassociated {
		r.disassociated = true
		r.apart++
	}
}

func (w *world) mayRunLong(r *run) {
	same(w, "MayRunLong", inside(w, r, r.instance.MayRunLong), r.asked || !w.full(r.pool))
	r.asked = true
}

// awaitSelf makes every wait that would cover the callback itself.
func (w *world) awaitSelf(r *run) {
	refused := func(name string, wait func() error) {
		w.expect(name+" on oneself", inside(w, r, wait), pool.ErrDeadlock)
	}
	cancel := w.flip("cancel")
	for p := r.pool; p != nil; p = p.parent {
		refused("Pool.Wait", func() error { return p.real.Wait(w.ctx) })
	}
	if r.object != nil && !r.disassociated {
		refused("WaitForCallbacks", func() error { return r.object.WaitForCallbacks(w.ctx, cancel) })
	}
	if r.future != nil {
		refused("Future.Wait", func() error { _, err := r.future.Wait(w.ctx); return err })
	}
	if g := r.group; g != nil {
		refused("CleanupGroup.Wait", func() error { return g.real.Wait(w.ctx) })
		refused("CloseMembers", func() error { return g.real.CloseMembers(w.ctx, cancel) })
		refused("CleanupGroup.Close", g.real.Close)
	}
}

func (w *world) closeOwnPool(r *run) {
	w.startClosing(r.pool)
	w.expect("Close from a callback", inside(w, r, r.pool.real.Close), nil)
}

func (w *world) callOwnThread(r *run) {
	p := r.pool.root()
	if p.serial == nil {
		return
	}
	same(w, "OnThread outside", p.serial.OnThread(), false)
	same(w, "OnThread inside", inside(w, r, p.serial.OnThread), true)
	want := errBoom
	if p.closing() {
		want = pool.ErrClosed
	} else {
		p.stats.Submitted++
		p.stats.Completed++
	}
	w.expect("Call on its own thread", inside(w, r, func() error { return p.serial.Call(w.ctx, func() error { return errBoom }) }), want)
}
