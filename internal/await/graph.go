package await

import (
	"github.com/threadpool/threadpool/internal/sched"
)

// A deadlock is a set of blocked waits, each of which only another in the set could end. The search draws a graph of what
// needs what. A vertex is stuck if enough of the vertices that it needs are stuck:
//
//   - a wait, if any of the things that it needs is;
//   - the running callbacks of a target, if any of them is in a wait that is;
//   - a pool's permits or a room's units, if all of them are held by such callbacks.
//
// A wait that has been woken is not stuck; nor is a worker that is anywhere else, however long it stays there. The graph
// errs only towards finding nothing.

type vertex struct {
	wait    *blockedWait // the wait that it stands for, or nil
	pool    *sched.Pool  // the pool whose permits it stands for, or nil
	says    string       // its words in the description of a cycle, if it stands for neither
	out, in []*edge
	enough  int // the weight of edges to stuck vertices that makes it stuck
	weight  int // that weight at present
	stuck   bool
}

type edge struct {
	from, to *vertex
	weight   int
	timed    bool // the waiter's deadline will end this need
	joinable bool // the waiter holds one of those permits, and could run the callback itself
}

type graph struct {
	vertices []*vertex
	waits    map[*blockedWait]*vertex
	permits  map[permitsOf]*vertex
	running  map[Target]*vertex
	rooms    map[Occupants]*vertex
	byOwner  map[*sched.Pool]map[sched.Owner][]*blockedWait // for each root pool, the blocked workers that delay an owner
}

// permitsOf names a pool's permits. With all set, even those above a lowered maximum must be stuck.
type permitsOf struct {
	pool *sched.Pool
	all  bool
}

// newGraph returns the graph of some waits, and of all that they need.
func newGraph(waits []*blockedWait) *graph {
	g := &graph{
		waits: map[*blockedWait]*vertex{}, permits: map[permitsOf]*vertex{}, running: map[Target]*vertex{},
		rooms: map[Occupants]*vertex{}, byOwner: map[*sched.Pool]map[sched.Owner][]*blockedWait{},
	}
	for _, b := range waits {
		g.wait(b)
	}
	for done := 0; done < len(g.vertices); done++ { //nolint:intrange // the slice grows
		if v := g.vertices[done]; v.wait != nil && v.wait.verdict == nil && !v.wait.events.happened() && !v.wait.Target.Done() {
			v.wait.eachTarget(func(t Target, p *sched.Pool) { g.addNeeds(v, t, p) })
		}
	}
	return g
}

func (g *graph) add(v *vertex) *vertex {
	g.vertices = append(g.vertices, v)
	return v
}

func connect(e *edge) {
	e.from.out = append(e.from.out, e)
	e.to.in = append(e.to.in, e)
}

func (g *graph) wait(b *blockedWait) *vertex {
	if g.waits[b] == nil {
		g.waits[b] = g.add(&vertex{wait: b, enough: 1})
	}
	return g.waits[b]
}

// eachTarget visits the wait's target and those that must come before it, each once and with its pool.
func (b *blockedWait) eachTarget(visit func(Target, *sched.Pool)) {
	seen := map[Target]bool{}
	chain := func(t Target, p *sched.Pool) bool {
		for t != nil && !seen[t] {
			seen[t] = true
			visit(t, p)
			if later, ok := t.(Continuation); ok {
				t, p = later.Antecedent()
			}
		}
		return true
	}
	chain(b.Target, b.Pool)
	if closing, ok := b.Target.(closed); ok {
		closing.holds(chain)
	}
}

// addNeeds gives the vertex of a wait its edges for one target.
func (g *graph) addNeeds(v *vertex, t Target, on *sched.Pool) {
	if waitsOf(on).waits.Front() == nil {
		return
	}
	b, need := v.wait, t.Needs()
	for p := on; p != nil && (need.Queued || need.Parents); p = p.Parent() {
		own := b.has(p) && b.worker.MayRun(on)
		if fullOfBlocked(p) && (!own || b.Helper == nil || need.Declined) {
			to := g.permitsOf(permitsOf{p, !need.Queued})
			connect(&edge{from: v, to: to, weight: 1, timed: b.hasDeadline, joinable: own && b.mayRun})
		}
	}
	switch {
	case need.Occupants != nil:
		connect(&edge{from: v, to: g.room(need.Occupants, on), weight: 1, timed: b.hasDeadline})
	case need.Running:
		// A deadline does not end a call or a loop while its functions are running.
		timed := b.hasDeadline && b.Remedy <= JoinOrRefuse
		connect(&edge{from: v, to: g.runningOf(t, need.Owner, on), weight: 1, timed: timed})
	}
}

func (g *graph) permitsOf(key permitsOf) *vertex {
	if g.permits[key] == nil {
		held, most := key.pool.Permits()
		v := g.add(&vertex{pool: key.pool, enough: most})
		if key.all {
			v.enough = max(most, held)
		}
		for _, b := range blockedOn(key.pool) {
			if b.has(key.pool) {
				connect(&edge{from: v, to: g.wait(b), weight: 1})
			}
		}
		g.permits[key] = v
	}
	return g.permits[key]
}

func (g *graph) runningOf(t Target, owner sched.Owner, on *sched.Pool) *vertex {
	if g.running[t] == nil {
		v := g.add(&vertex{says: ", which waits for:", enough: 1})
		for _, b := range g.delaying(owner, on) {
			if covers(t, b.worker) {
				connect(&edge{from: v, to: g.wait(b), weight: 1})
			}
		}
		g.running[t] = v
	}
	return g.running[t]
}

// room returns the vertex for a room's units. It leads to one for each owner of some, since several attached children may
// delay the same owner.
func (g *graph) room(h Occupants, on *sched.Pool) *vertex {
	if g.rooms[h] == nil {
		v, owners := g.add(&vertex{says: ", which needs room. The callbacks that take it up are all stuck, among them:", enough: h.Max()}), map[sched.Owner]*vertex{}
		for _, b := range blockedOn(on) {
			for owner, units := range sharesOf(h, b.worker) {
				if owners[owner] == nil {
					owners[owner] = g.add(&vertex{enough: 1})
					connect(&edge{from: v, to: owners[owner], weight: units})
				}
				connect(&edge{from: owners[owner], to: g.wait(b), weight: 1})
			}
		}
		g.rooms[h] = v
	}
	return g.rooms[h]
}

// delaying returns the blocked workers of p's root that delay an owner, or with a nil owner all of them.
func (g *graph) delaying(owner sched.Owner, p *sched.Pool) []*blockedWait {
	if owner == nil {
		return blockedOn(p)
	}
	index := g.byOwner[p.Root()]
	if index == nil {
		index = map[sched.Owner][]*blockedWait{}
		for _, b := range blockedOn(p) {
			for f := range b.worker.Frames {
				for o := range f.Owners {
					index[o] = append(index[o], b)
				}
			}
		}
		g.byOwner[p.Root()] = index
	}
	return index[owner]
}
