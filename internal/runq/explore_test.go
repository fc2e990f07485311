//go:build explore

package runq_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/threadpool/threadpool/internal/explore"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/xsync"
)

const high, normal = 0, 1

// pool is a runq.Pool whose jobs are names, with a record of what became of them. The explorer runs one
// goroutine at a time, so the record needs no lock.
type pool struct {
	runq.Pool[string]
	*record
	drained bool
}

type record struct {
	run             *explore.Run
	root            *pool
	accepted, ended []string
}

func newPool(r *explore.Run, most int) *pool {
	p := &pool{record: &record{run: r}}
	p.root = p
	p.Init(p, nil, most, false)
	p.Queue(normal)
	return p
}

func (p *pool) limited(most int) *pool {
	child := &pool{record: p.record}
	child.Init(child, &p.Pool, most, false)
	child.Queue(normal)
	return child
}

func (*pool) Wake() {}

func (p *pool) Drained() {
	p.run.Check(!p.drained, "drained twice")
	p.drained = true
}

func (p *pool) push(rank int, job string) {
	q := p.Queue(rank)
	push := q.Push
	if q.Borrows() {
		push = q.PushLimited
	}
	if _, ok := push(job); ok {
		p.accepted = append(p.accepted, job)
	}
}

func (p *pool) submit(rank int, job string) *runq.Entry[string] {
	e := new(runq.Entry[string])
	e.Bind(p.Queue(rank), job)
	if queued, _ := e.Submit(0); queued {
		p.accepted = append(p.accepted, job)
	}
	return e
}

func (p *record) withdraw(e *runq.Entry[string]) {
	if e.Withdraw(new(runq.Claim[string])) {
		p.ended = append(p.ended, e.Job())
	}
}

// serve is a worker that makes so many attempts, and calls body, if any, for what it takes.
func (p *record) serve(attempts int, body func(*runq.Claim[string])) {
	root := p.root
	if !root.Permits.TryAcquire() {
		return
	}
	for range attempts {
		var c runq.Claim[string]
		if q := cmp.Or(root.First(), root.Queue(normal)); q.Take(&c) == runq.Taken {
			p.run.Check(!root.drained, "%s ran on a drained pool", c.Job)
			if p.ended = append(p.ended, c.Job); body != nil {
				body(&c)
			}
			if c.Queue.Borrows() { // a root's lock would hide the races of its lock-free path
				c.Queue.Pool().Return(&root.Pool)
			}
		}
	}
	if root.Permits.Release() {
		root.Settle()
	}
}

func (p *record) worker(attempts int) func() { return func() { p.serve(attempts, nil) } }

// finish serves what is left, and checks that each accepted job has ended once and the pool is idle.
func (p *record) finish() {
	p.serve(len(p.accepted)-len(p.ended), nil)
	accepted, ended := slices.Sorted(slices.Values(p.accepted)), slices.Sorted(slices.Values(p.ended))
	p.run.Check(slices.Equal(accepted, ended), "accepted %q, but ended %q", accepted, ended)
	p.run.Check(p.root.Idle(), "the pool is not idle")
}

func TestExploreFunctionsAndEntriesKeepOneOrder(t *testing.T) {
	explore.Exhaustive(t, 3, func(r *explore.Run) {
		p := newPool(r, 1)
		r.Together(func() { p.push(normal, "a"); p.submit(normal, "b"); p.push(normal, "c") }, p.worker(3))
		p.finish()
		r.Check(slices.IsSorted(p.ended), "started %q", p.ended)
	})
}

func TestExploreNothingOvertakesAnEarlierCallbackOfHigherPriority(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 1)
		r.Together(func() { p.push(high, "a"); p.push(normal, "b") }, p.worker(2))
		p.finish()
		r.Check(slices.IsSorted(p.ended), "started %q", p.ended)
	})
}

func TestExploreAPlaceThatMovesToTheBackStillOutranks(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 2)
		l := p.limited(2)
		l.push(high, "a")
		l.push(high, "b")
		p.push(normal, "c")
		r.Together(p.worker(1), p.worker(1))
		r.Check(!slices.Contains(p.ended, "c"), "started %q", p.ended)
		p.finish()
	})
}

func TestExploreALimitedPoolKeepsItsPlaceAsItIsEmptiedAndRefilled(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 1)
		l := p.limited(1).limited(1)
		e := l.submit(normal, "a")
		r.Together(func() { p.withdraw(e) }, func() { l.push(normal, "b") }, p.worker(1))
		p.finish()
	})
}

func TestExploreALimitedPoolKeepsToItsBound(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 2)
		l := p.limited(1)
		l.push(high, "a")
		l.push(normal, "b")
		var running xsync.Int32
		worker := func() {
			p.serve(1, func(*runq.Claim[string]) {
				r.Check(running.Add(1) == 1, "two at once")
				running.Add(-1)
			})
		}
		r.Together(worker, worker)
		p.finish()
	})
}

func TestExploreAnEmptiedDequeLeavesItsPoolIdle(t *testing.T) {
	t.Run("joined", func(t *testing.T) { exploreDeque(t, true) })
	t.Run("left", func(t *testing.T) { exploreDeque(t, false) })
}

func exploreDeque(t *testing.T, join bool) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 2)
		l := p.limited(2)
		l.push(normal, "parent")
		child, spawned := new(runq.Entry[string]), make(chan struct{})
		r.Together(func() {
			p.serve(1, func(c *runq.Claim[string]) {
				d := c.Queue.NewDeque()
				d.Push(child, "child", 0)
				p.accepted = append(p.accepted, "child")
				if close(spawned); join && child.Steal(new(runq.Claim[string]), d) {
					p.ended = append(p.ended, "child")
				}
				d.Abandon()
			})
		}, func() { <-spawned; p.withdraw(child) }, func() {
			if <-spawned; join {
				p.serve(1, nil)
			}
		})
		p.finish()
	})
}

func TestExploreDiscardMissesNothing(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 1)
		p.push(high, "a")
		p.submit(high, "b")
		p.push(normal, "c")
		r.Together(p.worker(2), func() {
			p.Discard(func(d *runq.Discarded[string]) { p.accepted = p.accepted[d.Count:] })
			r.Check(p.Empty(), "something is still queued")
		})
		r.Check(len(p.accepted) == len(p.ended), "%d were not discarded, but %q ran", len(p.accepted), p.ended)
		r.Check(!slices.Contains(p.ended, "c") || len(p.ended) == 3, "started %q in place of what was discarded", p.ended)
	})
}

func TestExploreTheGateAdmitsNothingThatTheCloserMisses(t *testing.T) {
	for name, submit := range map[string]func(p, l *pool){
		"function":         func(p, _ *pool) { p.push(normal, "a") },
		"on a new queue":   func(p, _ *pool) { p.push(high, "a") },
		"entry":            func(p, _ *pool) { p.submit(normal, "a") },
		"limited function": func(_, l *pool) { l.push(normal, "a") },
	} {
		t.Run(name, func(t *testing.T) {
			explore.Exhaustive(t, 2, func(r *explore.Run) {
				p := newPool(r, 1)
				l := p.limited(1)
				r.Together(func() { submit(p, l) }, func() { p.Close(func() { r.Check(!p.drained, "drained before disarming") }) }, p.worker(1))
				p.finish()
				r.Check(p.drained, "never drained")
			})
		})
	}
}

func TestExploreAChainOfCallbacksIsNeverIdle(t *testing.T) {
	explore.Exhaustive(t, 3, func(r *explore.Run) {
		p := newPool(r, 1)
		p.push(normal, "a")
		r.Together(func() {
			p.serve(1, func(*runq.Claim[string]) { p.push(normal, "b") })
		}, func() { r.Check(!p.Idle(), "idle after %q", p.ended) })
		p.finish()
	})
}
