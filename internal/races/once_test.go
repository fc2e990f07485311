package races_test

import (
	"context"
	"errors"
	"testing"

	"github.com/threadpool/threadpool/pool"
)

// An upset is something that is done to a pool while it is under load.
type upset struct {
	name string
	run  func(*arena)
}

var upsets = []upset{
	{"Close", func(a *arena) { a.closePool(a.pool) }},
	{"root Close", func(a *arena) { a.closePool(a.root) }},
	{"Close from a callback", func(a *arena) {
		a.closing.Store(true)
		a.book(1, a.pool.Submit(func() { a.callback(); a.ok(a.pool.Close()) }))
	}},
	{"Shutdown", func(a *arena) {
		ctx, cancel := context.WithCancel(a.t.Context())
		cancel()
		a.closing.Store(true)
		if err := a.pool.Shutdown(ctx); !errors.Is(err, context.Canceled) {
			a.ok(err)
		}
	}},
	{"CancelPending", thrice(func(a *arena) {
		n, err := pick(a.dice, []*pool.Pool{a.pool, a.root}).CancelPending()
		a.ok(err)
		a.discarded.Add(int64(n))
	})},
	{"resize", thrice((*arena).resize)},
	{"Wait", thrice(func(a *arena) {
		a.ok(a.pool.Wait(a.t.Context()))
	})},
	{"CloseMembers", thrice(func(a *arena) {
		a.closing.Store(true)
		a.ok(a.group.CloseMembers(a.t.Context(), false))
	})},
	{"cancelling CloseMembers", thrice(func(a *arena) {
		a.closing.Store(true)
		a.lossy.Store(true)
		a.ok(a.group.CloseMembers(a.t.Context(), true))
	})},
	{"group Close", func(a *arena) {
		a.closing.Store(true)
		a.ok(a.group.Close())
	}},
	{"group Wait", thrice(func(a *arena) { a.ok(a.group.Wait(a.t.Context())) })},
}

func thrice(fn func(*arena)) func(*arena) {
	return func(a *arena) {
		for range 3 {
			fn(a)
			a.dawdle()
		}
	}
}

func (a *arena) closePool(p *pool.Pool) {
	a.closing.Store(true)
	a.ok(p.Close())
	a.closed.Store(true)
}

// resize moves a bound of the pool or its root, but never lets more than the limit run.
func (a *arena) resize() {
	n := 1 + a.roll(a.limit)
	switch {
	case a.serial != nil:
	case a.roll(3) == 0:
		a.refused(a.root.SetMinWorkers(n - a.roll(2)))
	case a.pool != a.root && a.roll(2) == 0:
		a.refused(a.root.SetMaxWorkers(n + a.roll(3)))
	default:
		a.refused(a.pool.SetMaxWorkers(n))
	}
}

// clash runs the loads against the upsets, and audits the outcome.
func (a *arena) clash(loads []load, upsets []upset) {
	var racers []func()
	for _, l := range loads {
		racers = append(racers, func() { l.run(a) })
	}
	for _, u := range upsets {
		racers = append(racers, func() { a.dawdle(); u.run(a) })
	}
	together(racers...)
	a.audit()
}

func TestACallbackRunsOnceOrIsReported(t *testing.T) {
	for _, l := range loads() {
		for _, u := range upsets {
			t.Run(l.name+"/"+u.name, func(t *testing.T) {
				race(t, 1, 2, func(a *arena) { a.clash([]load{l}, []upset{u}) })
			})
		}
	}
}

func TestACallbackRunsOnceOrIsReportedWhateverRacesTogether(t *testing.T) {
	all := loads()
	race(t, 40, 3, func(a *arena) {
		ls := []load{pick(a.dice, all), pick(a.dice, all), pick(a.dice, all)}
		us := []upset{pick(a.dice, upsets), pick(a.dice, upsets), pick(a.dice, upsets)}
		if a.clash(ls, us); t.Failed() {
			t.Logf("%s, %s and %s raced with %s, %s and %s", ls[0].name, ls[1].name, ls[2].name, us[0].name, us[1].name, us[2].name)
		}
	})
}
