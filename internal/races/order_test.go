package races_test

import (
	"testing"

	"github.com/threadpool/threadpool/priority"
)

// These races have a maximum of 1, since only then is the order in which callbacks are taken the
// order in which they are seen. That also orders their plain writes, as the race detector checks.

func TestNothingOvertakesAnEarlierCallbackOfHigherPriority(t *testing.T) {
	race(t, 10, 1, func(a *arena) {
		during(a.resize, func() {
			a.repeat(func(*ticket) {
				var ran [3]bool
				for rank, level := range []priority.Level{priority.High, priority.Normal, priority.Low} {
					r := pick(a.dice, routes)
					a.insist(r, a.at(level), func() {
						if ran[rank] = true; rank > 0 && !ran[rank-1] {
							t.Errorf("a %s at %v priority overtook a higher callback", r.name, level)
						}
					})
				}
				a.dawdle()
			})
		})
	})
}

func TestACallOvertakesNothingOfItsPriorityOrHigher(t *testing.T) {
	race(t, 20, 1, func(a *arena) {
		if a.serial == nil {
			return
		}
		a.repeat(func(*ticket) {
			ran := false
			a.insist(pick(a.dice, routes), a.at(pick(a.dice, levels[1:])), func() { ran = true })
			a.ok(a.serial.Call(t.Context(), func() error {
				if !ran {
					t.Error("a Call overtook an earlier callback")
				}
				return nil
			}))
		})
	})
}

func TestCallbacksOfOnePriorityStartInSubmissionOrder(t *testing.T) {
	race(t, 10, 1, func(a *arena) {
		submitter := func() {
			env, next := a.env(), 0
			for i := range 30 {
				a.insist(pick(a.dice, routes), env, func() {
					if i != next {
						t.Errorf("callback %d started in the place of %d", i, next)
					}
					next = i + 1
				})
			}
		}
		during(a.resize, submitter, submitter)
	})
}
