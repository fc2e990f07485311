package await

import (
	"fmt"
	"slices"
	"strings"

	"github.com/threadpool/threadpool/internal/sched"
)

// A deadlock is a set of blocked waits that only each other could end. A wait is stuck if it needs
//
//   - a callback that is running on a worker whose wait is stuck, or
//   - a permit of a pool all of whose permits belong to workers whose waits are stuck, or
//   - any part of a Divided target, all of whose parts are held up by such workers.
//
// A wait that has a deadline, or has been woken, is not stuck; nor is a worker that is anywhere else, however
// long it stays there. The search takes every wait that it can reach for stuck, and strikes out those that do
// not meet the definition until none is left to strike. It errs only towards finding nothing.
//
// Only a new wait can complete a deadlock, or a lower maximum, which wakes the waits so that they are new again.
// So a search starts from each new wait, and any cycle that it finds passes through that one.

// vertex is a blocked wait, a full pool or a Divided target in the graph of one search.
type vertex struct {
	epoch   uint64       // of the last search that reached it
	wait    *blockedWait // nil for a pool
	pool    *sched.Pool  // nil for a wait
	divided Divided      // or nil
	edges   []edge       // what a wait needs; or the waits of the workers that hold a pool's permits
	stuck   bool
	via     *vertex // the one before it on a shortest path
}

type edge struct {
	to       *vertex
	all      bool // every permit that is held must be a stuck worker's, even beyond the maximum
	joinable bool // the waiter holds that permit, and could run the callback itself
}

type search struct {
	vertices []*vertex
	pools    map[*sched.Pool]*vertex
}

// cutDeadlocks gives a verdict to one wait in each deadlock that b is part of.
func (b *blockedWait) cutDeadlocks() {
	for b.mayBeInCycle() {
		registry.epoch++
		var s search
		start := s.reach(b)
		for done := 0; done < len(s.vertices); done++ { //nolint:intrange // the slice grows
			s.expand(s.vertices[done])
		}
		cut := s.strikeOut(start) && s.cut(start)
		for _, v := range s.vertices {
			clear(v.edges)
			v.edges, v.via = v.edges[:0], nil
		}
		if !cut {
			return
		}
	}
}

func (b *blockedWait) mayBeStuck() bool {
	return b.verdict == nil && !b.hasDeadline && !b.events.happened() && !b.Target.Done()
}

// mayBeInCycle rules out most waits cheaply: nothing that they wait for is blocked, or nothing waits for them.
func (b *blockedWait) mayBeInCycle() bool {
	awaitsBlocked := false
	for _, p := range b.targets {
		awaitsBlocked = awaitsBlocked || anyBlockedOn(p)
	}
	if !awaitsBlocked || !b.mayBeStuck() {
		return false
	}
	if slices.ContainsFunc(b.holds, fullOfBlocked) {
		return true
	}
	for other := range eachBlocked {
		if other.awaits(b.worker) {
			return true
		}
	}
	return false
}

// awaits reports whether the wait needs a callback that is running on w.
func (b *blockedWait) awaits(w *sched.Worker) bool {
	for t, p := range b.targets {
		if w.Of(p) != nil && covers(t, w) {
			return true
		}
	}
	return false
}

// targets yields the wait's target and those that must come before it, each with its pool.
func (b *blockedWait) targets(yield func(Target, *sched.Pool) bool) {
	if closing, ok := b.Target.(closed); ok {
		for t, p := range closing.holders {
			if !yieldChain(t, p, yield) {
				return
			}
		}
	}
	yieldChain(b.Target, b.Pool, yield)
}

func yieldChain(t Target, p *sched.Pool, yield func(Target, *sched.Pool) bool) (more bool) {
	for t != nil {
		if !yield(t, p) {
			return false
		}
		later, ok := t.(Continuation)
		if !ok {
			break
		}
		t, p = later.Antecedent()
	}
	return true
}

func (s *search) reach(b *blockedWait) *vertex {
	v := &b.vertex
	if v.epoch != registry.epoch {
		v.epoch, v.wait, v.stuck = registry.epoch, b, b.mayBeStuck()
		s.vertices = append(s.vertices, v)
	}
	return v
}

func (s *search) reachPool(p *sched.Pool) *vertex {
	v := s.pools[p]
	if v == nil {
		if s.pools == nil {
			s.pools = map[*sched.Pool]*vertex{}
		}
		v = &vertex{pool: p, stuck: true}
		s.pools[p], s.vertices = v, append(s.vertices, v)
	}
	return v
}

// expand finds a vertex's edges.
func (s *search) expand(v *vertex) {
	if v.pool != nil && v.divided == nil {
		for b := range eachBlocked {
			if slices.Contains(b.holds, v.pool) {
				v.edges = append(v.edges, edge{to: s.reach(b)})
			}
		}
	} else if v.wait != nil && v.stuck {
		for t, p := range v.wait.targets {
			s.expandTarget(v, t, p)
		}
	}
}

func (s *search) expandTarget(v *vertex, t Target, on *sched.Pool) {
	if !anyBlockedOn(on) {
		return
	}
	b, need := v.wait, t.Needs()
	for p := on; p != nil && (need.Queued || need.Parents); p = p.Parent() {
		if !fullOfBlocked(p) {
			continue
		}
		own := slices.Contains(b.holds, p) && b.worker.MayRun(on)
		if !own || b.Helper == nil {
			joinable := own && b.Remedy == JoinOrRefuse && b.Pool.Max() > 1
			v.edges = append(v.edges, edge{to: s.reachPool(p), all: !need.Queued, joinable: joinable})
		}
	}
	if !need.Running {
		return
	}
	if divided, ok := t.(Divided); ok {
		parts := &vertex{pool: on, divided: divided, stuck: true}
		s.vertices, v.edges = append(s.vertices, parts), append(v.edges, edge{to: parts})
		v = parts
	}
	for other := range eachBlocked {
		if other.worker.Of(on) != nil && covers(t, other.worker) {
			v.edges = append(v.edges, edge{to: s.reach(other)})
		}
	}
}

// strikeOut leaves stuck only the vertices that are, and reports whether start is among them.
func (s *search) strikeOut(start *vertex) bool {
	for changed := true; changed && start.stuck; {
		changed = false
		for _, v := range slices.Backward(s.vertices) {
			if v.stuck && !v.isStuck() {
				v.stuck, changed = false, true
			}
		}
	}
	return start.stuck
}

func (v *vertex) isStuck() bool {
	if v.divided != nil {
		held := shares{}
		for _, e := range v.edges {
			if e.to.stuck {
				held.add(v.divided, e.to.wait.worker)
			}
		}
		return held.sum() >= v.divided.Whole()
	}
	if v.pool != nil {
		return v.stuckHolders() >= v.pool.Max()
	}
	return slices.ContainsFunc(v.edges, edge.isStuck)
}

func (v *vertex) stuckHolders() (n int) {
	for _, e := range v.edges {
		if e.to.stuck {
			n++
		}
	}
	return n
}

func (e edge) isStuck() bool {
	if p := e.to.pool; e.all && e.to.stuck {
		held, most := p.Permits()
		return held <= most || e.to.stuckHolders() >= held
	}
	return e.to.stuck
}

// cut gives a verdict to the best wait on a cycle through start, and reports whether there is one.
func (s *search) cut(start *vertex) bool {
	for _, suits := range [...]func(*vertex) bool{(*vertex).mayJoin, (*vertex).mayRefuse, (*vertex).mayStop, (*vertex).mayRefuseLast} {
		for _, v := range s.vertices {
			if !v.stuck || v.wait == nil || !suits(v) {
				continue
			}
			if cycle := s.cycle(v, start); cycle != nil {
				if v.wait.verdict = ErrMustJoin; !v.mayJoin() {
					v.wait.verdict = cycleError(describeCycle(cycle))
				}
				v.wait.Signal.Notify()
				return true
			}
		}
	}
	return false
}

// mayJoin reports whether the waiter has a callback to run, for which it holds all the permits that are stuck.
func (v *vertex) mayJoin() bool {
	lacks := func(e edge) bool { return e.to.pool != nil && e.isStuck() && !e.joinable }
	return slices.ContainsFunc(v.edges, func(e edge) bool { return e.joinable && e.isStuck() }) && !slices.ContainsFunc(v.edges, lacks)
}

func (v *vertex) mayRefuse() bool {
	b := v.wait
	return b.Remedy <= JoinOrRefuse || b.Remedy == RefuseIfQueued && b.Target.Needs().Queued
}

// mayStop reports whether the wait would end once what it has queued was skipped.
func (v *vertex) mayStop() bool {
	return v.mayRefuseLast() && !slices.ContainsFunc(v.edges, func(e edge) bool { return e.to.wait != nil && e.isStuck() })
}

func (v *vertex) mayRefuseLast() bool { return v.wait.Remedy == RefuseLast }

// cycle returns a shortest way from v round to v, by way of start, or nil.
func (s *search) cycle(v, start *vertex) []*vertex {
	there := s.path(v, start)
	if v == start || there == nil {
		return there
	}
	if back := s.path(start, v); back != nil {
		return append(there, back...)
	}
	return nil
}

// path returns the vertices from one up to another, which is left out, or nil.
func (s *search) path(from, to *vertex) (path []*vertex) {
	for _, v := range s.vertices {
		v.via = nil
	}
	for queue := []*vertex{from}; len(queue) > 0 && to.via == nil; queue = queue[1:] {
		for _, e := range queue[0].edges {
			if e.isStuck() && e.to.via == nil {
				e.to.via, queue = queue[0], append(queue, e.to)
			}
		}
	}
	for v := to.via; v != nil; v = v.via {
		if path = append(path, v); v == from {
			break
		}
	}
	slices.Reverse(path)
	return path
}

func describeCycle(cycle []*vertex) string {
	var text strings.Builder
	for i, v := range cycle {
		switch {
		case v.pool == nil:
			fmt.Fprintf(&text, "\n\t%s", describe(v.wait.worker, &v.wait.Wait))
			if cycle[(i+1)%len(cycle)].pool == nil {
				text.WriteString(", which waits for:")
			}
		case v.divided != nil:
			fmt.Fprintf(&text, ", which needs one of %d callbacks to end. All are stuck, among them:", len(v.edges))
		case len(v.edges) == 1:
			fmt.Fprintf(&text, ", which needs the only worker of %s:", v.pool)
		default:
			fmt.Fprintf(&text, ", which needs one of the %d workers of %s. All are stuck, among them:", len(v.edges), v.pool)
		}
	}
	return "there is a cycle:" + text.String() + "\n\tthe first of these"
}
