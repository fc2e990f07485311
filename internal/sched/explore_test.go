//go:build explore

package sched

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/explore"
	"github.com/threadpool/threadpool/internal/xsync"
)

const high, normal = 0, 1

// name is a callback that is never run.
type name struct {
	Solitary
	text string
}

func (*name) Run(*Frame)   {}
func (*name) Finish(error) {}

// pool is a Pool that starts no worker, with a record of what became of its callbacks. The explorer runs one goroutine at
// a time, so the record needs no lock.
type pool struct {
	*Pool
	*record
}

type record struct {
	run             *explore.Run
	top             *Pool
	accepted, ended []string
}

func newPool(r *explore.Run, most int) *pool {
	p := newRoot(&config.Config{Max: most}, Idler{Wake: func() {}})
	return (&record{run: r, top: p}).add(p)
}

func (r *record) add(p *Pool) *pool {
	added := &pool{p, r}
	added.queue(normal)
	return added
}

func (p *pool) limited(most int) *pool {
	child, _ := p.Limited(most, func(own *config.Own) (*config.Own, error) { return own, nil })
	return p.add(child)
}

func (p *pool) queue(rank int) *Queue {
	if q := p.queues[rank].Load(); q != nil {
		return q
	}
	p.root.mu.Lock()
	defer p.root.mu.Unlock()
	return p.makeQueue(rank)
}

func (p *pool) push(rank int, job string) {
	if p.queue(rank).Push(&name{text: job}) == nil {
		p.accepted = append(p.accepted, job)
	}
}

func (p *pool) submit(rank int, job string) *Entry {
	e := new(Entry)
	e.Bind(p.queue(rank), &name{text: job})
	if e.Submit(0) == nil {
		p.accepted = append(p.accepted, job)
	}
	return e
}

func (r *record) withdraw(e *Entry) {
	if e.Withdraw() {
		r.ended = append(r.ended, e.Owner().(*name).text)
	}
}

// serve is a worker that makes so many attempts, and calls body, if any, for what it takes.
func (r *record) serve(attempts int, body func(*Claim)) {
	if !r.top.permits.tryAcquire() {
		return
	}
	for range attempts {
		var c Claim
		if q := cmp.Or(r.top.first(), r.top.queues[normal].Load()); q.claim(&c) {
			job := cmp.Or(c.job, Job(c.owner)).(*name).text
			r.run.Check(!r.top.Drained(), "%s ran on a drained pool", job)
			r.ended = append(r.ended, job)
			if body != nil {
				body(&c)
			}
			c.queue.pool.release(r.top)
		}
	}
	r.top.release(nil)
}

func (r *record) worker(attempts int) func() { return func() { r.serve(attempts, nil) } }

// finish serves what is left, and checks that each accepted job has ended once and the pool is idle.
func (r *record) finish() {
	r.serve(len(r.accepted)-len(r.ended), nil)
	accepted, ended := slices.Sorted(slices.Values(r.accepted)), slices.Sorted(slices.Values(r.ended))
	r.run.Check(slices.Equal(accepted, ended), "accepted %q, but ended %q", accepted, ended)
	r.run.Check(r.top.Idle(), "the pool is not idle")
}

func TestExploreFunctionsAndEntriesKeepOneOrder(t *testing.T) {
	explore.Exhaustive(t, 3, func(r *explore.Run) {
		p := newPool(r, 1)
		r.Together(func() { p.push(normal, "a"); p.submit(normal, "b"); p.push(normal, "c") }, p.worker(3))
		p.finish()
		r.Check(slices.IsSorted(p.ended), "started %q", p.ended)
	})
}

func TestExploreAnEntryWaitsForAFunctionBehindOneThatIsUnpublished(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 1)
		r.Together(func() { p.push(normal, "x") }, func() { p.push(normal, "a"); p.submit(normal, "b"); p.serve(2, nil) })
		p.finish()
		r.Check(slices.Index(p.ended, "a") < slices.Index(p.ended, "b"), "started %q", p.ended)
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

// jobs is a source that has a place in the line, as an object does.
type jobs struct {
	Source
	left []string
}

func (j *jobs) Pending() (ready, busy bool) { return len(j.left) > 0, false }

func (j *jobs) Claim(c *Claim) bool {
	c.Set(&name{text: j.left[0]}, 0)
	j.left = j.left[1:]
	return true
}

func TestExploreAPlaceThatMovesToTheBackStillOutranks(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		p := newPool(r, 2)
		var place Place
		source := new(jobs)
		place.Init(p.queue(high), source)
		place.Update(func() { source.left = []string{"a", "b"} })
		p.push(normal, "c")
		r.Together(p.worker(1), p.worker(1))
		r.Check(!slices.Contains(p.ended, "c"), "started %q", p.ended)
	})
}

func TestExploreALimitedPoolThatIsBeingServedStillOutranks(t *testing.T) {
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
			p.serve(1, func(*Claim) {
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
		child, spawned := new(Entry), make(chan struct{})
		r.Together(func() {
			p.serve(1, func(c *Claim) {
				f := &Frame{worker: new(Worker), claim: *c}
				f.Spawn(child, &name{text: "child"}, 0)
				p.accepted = append(p.accepted, "child")
				close(spawned)
				if join && child.Take(&Claim{worker: f.worker}) {
					p.ended = append(p.ended, "child")
				}
				f.worker.abandonDeques(nil)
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
			p.accepted = p.accepted[p.discard():]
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
				p.open.AfterFunc(func() { r.Check(!p.Drained(), "drained before disarming") })
				r.Together(func() { submit(p, l) }, func() { p.Close(time.Time{}) }, p.worker(1))
				p.finish()
				r.Check(p.Drained(), "never drained")
			})
		})
	}
}

func TestExploreAChainOfCallbacksIsNeverIdle(t *testing.T) {
	explore.Exhaustive(t, 3, func(r *explore.Run) {
		p := newPool(r, 1)
		p.push(normal, "a")
		r.Together(func() {
			p.serve(1, func(*Claim) { p.push(normal, "b") })
		}, func() { r.Check(!p.Idle(), "idle after %q", p.ended) })
		p.finish()
	})
}
