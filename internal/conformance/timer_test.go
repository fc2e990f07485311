package conformance_test

import (
	"time"

	"github.com/threadpool/threadpool/work"
)

const period = 20 * time.Millisecond

// saysIfEarly returns a callback that notes whether the time due has come.
func (s *stage) saysIfEarly(due time.Time) callback {
	const clockResolution = 16 * time.Millisecond // on Windows
	return func(call) { s.noteEither(time.Until(due) > clockResolution, "early", "not early") }
}

func (s *stage) notePrevented(prevented bool) {
	s.noteEither(prevented, "prevented", "nothing prevented")
}

// withTimer runs a scenario with a timer that notes each expiry.
func withTimer(run func(*stage, timerObject)) func(*stage) {
	return func(s *stage) { run(s, s.newTimer(s.serial(), s.says("expired"))) }
}

// disarmedBy is the scenario that a timer due soon never expires after disarm.
func disarmedBy(disarm func(timerObject)) func(*stage) {
	return withTimer(func(s *stage, t timerObject) {
		t.set(work.Schedule{After: soon})
		disarm(t)
		s.pause(soon + settling)
		s.note("silent")
	})
}

// ticksOnAfterWaiting is the scenario that a periodic timer survives a wait.
func ticksOnAfterWaiting(p pending) func(*stage) {
	return func(s *stage) {
		var ticks counter
		t := s.newTimer(s.serial(), ticks.count)
		t.set(work.Schedule{After: period, Period: period})
		t.wait(p)
		s.until(ticks.reached(ticks.Load() + 3))
		s.note("ticking")
	}
}

var timerScenarios = []scenario{
	{documented, "a timer is set from one set call to the next, expired or not", "unset, set, expired, set, unset", withTimer(func(s *stage, t timerObject) {
		noteState := func() { s.noteEither(t.isSet(), "set", "unset") }
		noteState()
		t.set(work.Schedule{After: never})
		noteState()
		t.set(work.Schedule{})
		s.await(3)
		noteState()
		t.stop()
		noteState()
	})},
	{documented, "a relative time expires once, and not early", "not early", func(s *stage) {
		s.newTimer(s.serial(), s.saysIfEarly(time.Now().Add(soon))).set(work.Schedule{After: soon})
		s.await(1)
	}},
	{documented, "an absolute time expires once, and not early", "not early", func(s *stage) {
		due := time.Now().Add(soon)
		s.newTimer(s.serial(), s.saysIfEarly(due)).set(work.Schedule{At: due})
		s.await(1)
	}},
	{documented, "a window may delay an expiry but not hasten it", "not early", func(s *stage) {
		s.newTimer(s.serial(), s.saysIfEarly(time.Now().Add(soon))).set(work.Schedule{After: soon, Window: soon})
		s.await(1)
	}},
	{open, "a time in the past expires now", "expired", withTimer(func(s *stage, t timerObject) {
		t.set(work.Schedule{At: time.Now().Add(-never)})
		s.await(1)
	})},
	{documented, "a period follows the due time until the timer is unset", "not early, stopped", func(s *stage) {
		const nth = 4
		var ticks counter
		saysIfEarly := s.saysIfEarly(time.Now().Add(soon + (nth-1)*period))
		t := s.newTimer(s.serial(), func(c call) {
			if ticks.Add(1) == nth {
				saysIfEarly(c)
			}
		})
		t.set(work.Schedule{After: soon, Period: period})
		s.until(s.noted(1))
		t.stop()
		t.wait(cancelPending)
		s.noteEither(s.within(soon, ticks.reached(ticks.Load()+1)), "ticking", "stopped")
	}},
	{documented, "setting a timer replaces its schedule", "silent", disarmedBy(func(t timerObject) {
		t.set(work.Schedule{After: never})
	})},
	{documented, "unsetting a timer disarms it", "silent", disarmedBy(timerObject.stop)},
	{open, "closing a timer disarms it", "silent", disarmedBy(timerObject.close)},
	{open, "unsetting a timer leaves its queued callback", "released, expired", func(s *stage) {
		env, g := s.held()
		t := s.newTimer(env, s.says("expired"))
		t.set(work.Schedule{})
		s.pause(soon)
		t.stop()
		g.release()
		s.await(2)
	}},
	{documented, "unsetting, cancelling and closing a timer leaves no callback to come", "silent", func(s *stage) {
		var ticks counter
		env, g := s.held()
		t := s.newTimer(env, ticks.count)
		t.set(work.Schedule{Period: period})
		s.settle()
		t.stop()
		g.openDuring(func() { t.wait(cancelPending) })
		t.close()
		s.noteEither(s.within(soon, ticks.reached(ticks.Load()+1)), "ticking", "silent")
	}},
	{documented, "slow callbacks of a periodic timer overlap", "both running", func(s *stage) {
		g := s.newGate()
		s.newTimer(s.sized(2, 2), g.block).set(work.Schedule{Period: period})
		g.awaitArrivals(2)
		s.note("both running")
	}},
	{open, "ticks pile up while the workers are busy", "several ticks", func(s *stage) {
		var ticks counter
		env, g := s.held()
		t := s.newTimer(env, ticks.count)
		t.set(work.Schedule{Period: period})
		s.pause(soon)
		t.stop()
		g.open()
		t.wait(runPending)
		if n := ticks.Load(); n > 1 {
			s.note("several ticks")
		} else {
			s.notef("%d tick", n)
		}
	}},
	{documented, "waiting for a timer does not await its expiry", "returned", withTimer(func(s *stage, t timerObject) {
		t.set(work.Schedule{After: never})
		t.wait(runPending)
		s.note("returned")
	})},
	{documented, "waiting for a timer leaves it armed", "ticking", ticksOnAfterWaiting(runPending)},
	{open, "cancelling a timer's callbacks leaves it armed", "ticking", ticksOnAfterWaiting(cancelPending)},
	{documented, "setting a timer tells whether it was armed", "nothing prevented, prevented, prevented, nothing prevented", withTimer(func(s *stage, t timerObject) {
		s.notePrevented(t.setEx(work.Schedule{After: never}))
		s.notePrevented(t.setEx(work.Schedule{After: never}))
		s.notePrevented(t.stopEx())
		s.notePrevented(t.stopEx())
	})},
	{open, "unsetting a timer that has expired prevents nothing", "expired, nothing prevented", withTimer(func(s *stage, t timerObject) {
		t.set(work.Schedule{})
		s.await(1)
		s.notePrevented(t.stopEx())
	})},
}
