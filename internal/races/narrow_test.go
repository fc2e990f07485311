package races_test

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// These races are a few instructions wide, so both sides spin up to the start.

func spinUntil(reached func() bool) {
	for polls := 1; !reached(); polls++ {
		if polls%512 == 0 {
			runtime.Gosched()
		}
	}
}

// A startingLine lets two goroutines go at nearly the same instant.
type startingLine struct{ arrived atomic.Int32 }

// leave waits for the other goroutine, and then for so many more loads.
func (s *startingLine) leave(handicap int) {
	s.arrived.Add(1)
	spinUntil(func() bool { return s.arrived.Load() == 2 })
	for range handicap {
		s.arrived.Load()
	}
}

// handicap is mostly a few nanoseconds' worth, and at most about a microsecond's.
func (d *dice) handicap() int { return d.roll(8 << d.roll(9)) }

// asACallbackEnds has submit queue a callback, and calls racer just as that returns.
func (a *arena) asACallbackEnds(submit func(callback func()), racer func()) {
	var line startingLine
	theirs, ours := a.handicap(), a.handicap()
	submit(func() { line.leave(theirs) })
	line.leave(ours)
	racer()
}

func TestASubmissionIsNotLostAsItsWorkLeavesTheLine(t *testing.T) {
	race(t, 1, 1, func(a *arena) {
		var ran atomic.Int32
		w, err := work.New(func(*work.Instance, *work.Work) { ran.Add(1) }, a.at(priority.Normal))
		a.ok(err)
		for i := 0; i < 300 && !t.Failed(); i++ {
			a.asACallbackEnds(func(callback func()) {
				a.ok(a.pool.Submit(callback))
				a.ok(w.Submit())
			}, func() { a.ok(w.Submit()) })
			a.ok(a.pool.Wait(t.Context()))
			if n := ran.Swap(0); n != 2 {
				t.Errorf("%d of 2 callbacks ran", n)
			}
		}
	})
}

// duel calls the two functions at nearly the same instant, and waits for them.
func (d *dice) duel(left, right func()) {
	var line startingLine
	side := func(fn func()) func() {
		handicap := d.handicap()
		return func() { line.leave(handicap); fn() }
	}
	together(side(left), side(right))
}

// duels calls prepare for each of many duels, until the test fails.
func duels(t *testing.T, prepare func(*dice)) {
	d := &dice{rng: rand.New(rand.NewPCG(*seed, 0))}
	for i := 0; i < 3000**rounds && !t.Failed(); i++ {
		prepare(d)
	}
}

// A parent knows of a limited pool only once that has something armed.
func TestALimitedPoolsFirstTimerLosesToItsParentsClose(t *testing.T) {
	duels(t, func(d *dice) {
		parent, err := pool.New()
		testkit.OK(t, err)
		p, err := parent.Limited(1)
		testkit.OK(t, err)
		timer, err := work.NewTimer(func(*work.Instance, *work.Timer) {}, environ.CallbackEnviron{Pool: p})
		testkit.OK(t, err)
		d.duel(func() { testkit.Is(t, parent.Close(), nil) }, func() {
			if _, err := timer.Set(work.Schedule{After: time.Hour}); err != nil {
				testkit.Is(t, err, pool.ErrClosed)
			}
		})
		if timer.Stop() {
			t.Error("the timer was still armed after Close")
		}
	})
}

func TestAFutureClosesADoneChannelThatIsAskedForAsItEnds(t *testing.T) {
	p := testkit.Pool(t, pool.WithMaxWorkers(1))
	testkit.Hold(t, p)
	duels(t, func(d *dice) {
		f := task.Run(environ.CallbackEnviron{Pool: p}, asTask(func() {}))
		var done <-chan struct{}
		d.duel(func() { f.Cancel() }, func() { done = f.Done() })
		select {
		case <-done:
		default:
			t.Error("the future is cancelled, but its Done channel is open")
		}
	})
}
