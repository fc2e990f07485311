package await

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrMustRun tells a wait whose Remedy is JoinOrRefuse or Run to end a deadlock by running the callback itself.
var ErrMustRun = errors.New("the waiter must run the callback itself")

// cutDeadlocks ends each deadlock that blocks a worker of one root pool, by giving a wait in it a verdict. Having a waiter
// run its callback harms nobody, so that is tried first, even if a deadline would end the wait. It needs the registry's lock.
func cutDeadlocks(r *rootWaits) {
	g := newGraph(r.waits.Values())
	g.strikeOut()
	runners := slices.DeleteFunc(slices.Clone(g.vertices), func(v *vertex) bool { return !v.stuck || v.wait == nil || !v.mayRun() })
	for _, v := range slices.Backward(runners) {
		if v.stuck || v.wait.Remedy == JoinOrRefuse { // every task in the knot is joined, since none of them takes any room
			v.cut(ErrMustRun)
		}
	}
	var toPermits []*edge
	for _, v := range g.vertices {
		for _, e := range v.out {
			if !e.timed && e.to.pool != nil {
				toPermits = append(toPermits, e)
			}
			if e.timed || e.to.pool != nil {
				e.weight = 0
			}
		}
	}
	g.refuse() // a cycle that no free worker would end must be cut anyway, and that frees a worker for the rest
	for _, e := range toPermits {
		e.weight = 1
	}
	g.refuse()
}

// refuse gives ErrDeadlock to waits until none that can be refused is stuck.
func (g *graph) refuse() {
	g.strikeOut()
	for v := g.victim(); v != nil; v = g.victim() {
		v.cut(cycleError(describeCycle(v)))
	}
}

// strikeOut works out which vertices are stuck. It marks them all, and then frees those with too few edges to stuck ones.
func (g *graph) strikeOut() {
	for _, v := range g.vertices {
		v.stuck, v.weight = true, 0
		for _, e := range v.out {
			v.weight += e.weight
		}
	}
	for _, v := range g.vertices {
		if v.weight < v.enough || v.wait != nil && v.wait.verdict != nil {
			v.free()
		}
	}
}

// free marks v as not stuck, and with it whatever was stuck only because of v.
func (v *vertex) free() {
	if !v.stuck {
		return
	}
	v.stuck = false
	for freed := []*vertex{v}; len(freed) > 0; freed = freed[1:] {
		for _, e := range freed[0].in {
			e.from.weight -= e.weight
			if e.from.stuck && e.from.weight < e.from.enough {
				e.from.stuck = false
				freed = append(freed, e.from)
			}
		}
	}
}

func (v *vertex) cut(verdict error) {
	v.wait.verdict = verdict
	v.wait.Signal.Notify()
	v.free()
}

func (e *edge) isStuck() bool { return e.weight > 0 && e.from.stuck && e.to.stuck }

// needs reports whether v has a stuck edge for which fits is true.
func (v *vertex) needs(fits func(*edge) bool) bool {
	return slices.ContainsFunc(v.out, func(e *edge) bool { return e.isStuck() && fits(e) })
}

// mayRun reports whether the waiter has a callback to run, for which it holds all the permits that are stuck.
func (v *vertex) mayRun() bool {
	return v.wait.mayRun && !v.needs(func(e *edge) bool { return e.to.pool != nil && !e.joinable }) &&
		(v.wait.Remedy == Run || v.needs(func(e *edge) bool { return e.joinable }))
}

// reach returns the stuck vertices that v leads to, or with backwards set those that lead to v. It skips any that via has
// already, and records in via the vertex from which it came to each.
func (v *vertex) reach(backwards bool, via map[*vertex]*vertex) (reached []*vertex) {
	for queue := []*vertex{v}; len(queue) > 0; queue = queue[1:] {
		edges := queue[0].out
		if backwards {
			edges = queue[0].in
		}
		for _, e := range edges {
			next := e.to
			if backwards {
				next = e.from
			}
			if e.isStuck() && via[next] == nil {
				via[next], queue, reached = queue[0], append(queue, next), append(reached, next)
			}
		}
	}
	return reached
}

// victim returns the wait to refuse next, or nil: the least harmful, and then the newest, in a knot. A knot is a set of stuck
// vertices that lead to each other and to no others, so cutting it may free the rest. The last vertex from which a backward
// search has to start is in one.
func (g *graph) victim() (best *vertex) {
	var last *vertex
	seen := map[*vertex]*vertex{}
	for _, v := range g.vertices {
		if v.stuck && seen[v] == nil {
			last = v
			v.reach(true, seen)
		}
	}
	if last == nil {
		return nil
	}
	least := never
	for _, v := range last.reach(false, map[*vertex]*vertex{}) {
		if harm := v.harm(); harm < least || harm == least && harm != never && v.wait.number > best.wait.number {
			best, least = v, harm
		}
	}
	return best
}

// These rank the harm that refusing a wait does.
const (
	little    = iota
	skipped   // a loop or a group drops what has not started
	abandoned // it also cannot wait for what has started
	never
)

func (v *vertex) harm() int {
	switch b := v.wait; {
	case b == nil || b.Remedy == RefuseIfQueued && !b.Target.Needs().Queued:
		return never
	case b.Remedy <= RefuseIfQueued:
		return little
	case v.needs(func(e *edge) bool { return e.to.pool == nil }):
		return abandoned
	}
	return skipped
}

// describeCycle spells out a shortest way from a wait round to itself.
func describeCycle(start *vertex) string {
	via := map[*vertex]*vertex{}
	start.reach(false, via)
	lines := []string{"\n\tthe first of these"}
	for v := via[start]; ; v = via[v] {
		switch {
		case v.wait != nil:
			lines = append(lines, "\n\t"+describe(v.wait.worker, &v.wait.Wait))
		case v.pool == nil:
			lines = append(lines, v.says)
		case len(v.out) == 1:
			lines = append(lines, fmt.Sprintf(", which needs the only worker of %s:", v.pool))
		default:
			lines = append(lines, fmt.Sprintf(", which needs one of the %d workers of %s. All are stuck, among them:", len(v.out), v.pool))
		}
		if v == start {
			slices.Reverse(lines)
			return "there is a cycle:" + strings.Join(lines, "")
		}
	}
}
