package model_test

import (
	"testing/synctest"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// inside calls fn from a running callback, and fails if that blocks.
func inside[T any](w *world, r *run, fn func() T) T {
	result := make(chan T, 1)
	r.orders <- func() { result <- fn() }
	synctest.Wait()
	if len(result) == 0 {
		w.t.Fatalf("a call from %v blocks", r)
	}
	return <-result
}

func (w *world) actInside() {
	r := choose(w, "callback", w.running, func(r *run) bool { return r.instance != nil })
	acts := []func(*run){w.closeOwnPool, w.callOwnThread, w.mayRunLong, w.joinResolved, w.awaitSelf, w.disassociate, w.attach, w.spawn}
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

func (w *world) joinResolved(r *run) {
	s := choose(w, "future", w.sources, func(s *source) bool { return s.future != nil && s.done })
	w.expect("Join", inside(w, r, func() error { _, err := s.future.Join(r.instance); return err }), s.err)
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
