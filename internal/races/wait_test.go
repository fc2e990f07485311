package races_test

import (
	"sync/atomic"
	"testing"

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
