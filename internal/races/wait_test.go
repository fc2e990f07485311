package races_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// The callbacks make plain writes, so the race detector checks that the wait makes them visible.
func TestAWaitCoversWhatWasSubmittedBeforeIt(t *testing.T) {
	race(t, 20, 2, func(a *arena) {
		during(a.resize, func() {
			a.repeat(func(*ticket) {
				r, ran := pick(a.dice, routes), false
				a.insist(r, a.at(pick(a.dice, levels)), func() { a.callback(); ran = true })
				name, wait := "pool", pick(a.dice, []*pool.Pool{a.pool, a.root}).Wait
				if r.grouped && a.roll(2) == 0 {
					name, wait = "group", a.group.Wait
				}
				if a.ok(wait(t.Context())); !ran {
					t.Errorf("the %s's Wait returned before a %s had run", name, r.name)
				}
			})
		})
	})
}

// Each link of the chain queues the next at another level, and then gives its worker back. So the
// pool is never at rest, though each of its queues is often empty and often nothing is running.
func TestAWaitSeesNoRestInAChainOfCallbacks(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	race(t, 2, 1, func(a *arena) {
		p, err := a.pool.Limited(1)
		testkit.OK(t, err)
		var links atomic.Int32
		var link func()
		link = func() {
			if n := links.Add(1); n < 1000 {
				a.ok(p.SubmitPriority(levels[n%3], link))
			}
		}
		link()
		for polls := 1; p.Wait(ended) != nil; polls++ {
			if polls%32 == 0 {
				runtime.Gosched()
			}
		}
		if n := links.Load(); n < 1000 {
			t.Errorf("Wait returned nil after %d of 1000 callbacks", n)
		}
		a.ok(p.Wait(t.Context()))
	})
}

func TestAnObjectsWaitCoversWhatWasSubmittedBeforeIt(t *testing.T) {
	race(t, 20, 2, func(a *arena) {
		w, err := work.New(func(*work.Instance, *work.Work) { a.callback() }, a.env())
		a.ok(err)
		a.repeat(func(*ticket) {
			n := 1 + a.roll(4)
			a.book(n, w.SubmitN(n))
			accepted := a.accepted.Load()
			a.ok(w.WaitForCallbacks(t.Context(), false))
			if ran := a.ran.Load(); ran < accepted {
				t.Errorf("the wait returned after %d of %d callbacks", ran, accepted)
			}
		})
		a.audit()
	})
}

func TestACancellingWaitEndsAWorkThatResubmitsItself(t *testing.T) {
	race(t, 30, 2, func(a *arena) {
		w, err := work.New(func(_ *work.Instance, w *work.Work) { a.callback(); a.book(2, w.SubmitN(2)) }, a.env())
		a.ok(err)
		a.book(1, w.Submit())
		a.dawdle()
		a.lossy.Store(true)
		a.ok(w.WaitForCallbacks(t.Context(), true))
		a.closed.Store(true) // as good as closed: nothing may run from here on
		a.audit()
	})
}

func TestRacingGroupClosesCallOnCancelOnceForEachThingDiscarded(t *testing.T) {
	race(t, 20, 2, func(a *arena) {
		var told atomic.Int64
		env := a.at(pick(a.dice, levels))
		env.OnCancel = func() { told.Add(1) }
		cancel := func() { a.ok(a.group.CloseMembers(t.Context(), true)) }
		during(cancel, func() {
			during(cancel, func() {
				a.repeat(func(k *ticket) { a.book(1, work.Submit(func(*work.Instance) { k.run() }, env)) })
			})
		})
		a.discarded.Store(told.Load())
		a.audit()
	})
}
