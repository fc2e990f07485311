package conformance_test

import (
	"slices"

	"github.com/threadpool/threadpool/work"
)

func legacyScenarios() []scenario {
	return slices.Concat(registrationScenarios,
		removalScenarios("a registered wait", func(s *stage, cb callback) registration {
			return s.registerWait(s.raisedEvent(), work.Infinite, repeatedly, cb)
		}),
		removalScenarios("a queue timer", func(s *stage, cb callback) registration {
			return s.newTimerQueue().newTimer(0, 0, cb)
		}),
	)
}

// removalScenarios covers the three ways to remove a registration. Each begins
// with its only callback running.
func removalScenarios(kind string, register func(*stage, callback) registration) []scenario {
	running := func(run func(*stage, registration, *gate)) func(*stage) {
		return func(s *stage) {
			g := s.newGate()
			r := register(s, g.block)
			g.awaitArrivals(1)
			run(s, r, g)
		}
	}
	return []scenario{
		{documented, "removing " + kind + " at once reports its running callback", "pending, released", running(func(_ *stage, r registration, g *gate) {
			r.remove()
			g.release()
		})},
		{documented, "removing " + kind + " can await its callback", "released, returned", running(func(_ *stage, r registration, g *gate) {
			g.releaseDuring(r.removeAndWait)
		})},
		{documented, "removing " + kind + " can raise an event after its callback", "pending, not raised, released", running(func(s *stage, r registration, g *gate) {
			event := s.newEvent(manualReset)
			r.removeThenRaise(event)
			s.settle()
			s.noteRaised(event)
			g.release()
			s.until(event.tryTake)
		})},
	}
}

var registrationScenarios = []scenario{
	{documented, "a registered wait arms itself again until it is removed", "signaled, signaled, raised", func(s *stage) {
		event := s.newEvent(autoReset)
		r := s.registerWait(event, work.Infinite, repeatedly, s.saysResult)
		for n := range 2 {
			event.raise()
			s.await(n + 1)
		}
		r.removeAndWait()
		s.pause(soon)
		s.noteUntouched(event)
	}},
	{documented, "a registered wait restarts its timeout", "timed out again", func(s *stage) {
		var timeouts counter
		r := s.registerWait(s.newEvent(autoReset), period, repeatedly, func(c call) {
			if c.timedOut {
				timeouts.count(c)
			}
		})
		s.until(timeouts.reached(1))
		s.noteEither(s.within(grace, timeouts.reached(2)), "timed out again", "timed out once")
		r.removeAndWait()
	}},
	{documented, "a wait can be registered for one signal only", "signaled, raised", func(s *stage) {
		event := s.raisedEvent()
		r := s.registerWait(event, work.Infinite, onlyOnce, s.saysResult)
		s.await(1)
		s.noteUntouched(event)
		r.removeAndWait()
	}},
	{documented, "a registered timeout of zero checks the handle", "timed out, signaled", func(s *stage) {
		s.registerWait(s.newEvent(autoReset), 0, onlyOnce, s.saysResult)
		s.await(1)
		s.registerWait(s.raisedEvent(), 0, onlyOnce, s.saysResult)
		s.await(2)
	}},
	{documented, "a registered wait that awaits its own removal deadlocks", "removing", func(s *stage) {
		event := s.newEvent(autoReset)
		var r registration
		r = s.registerWait(event, work.Infinite, onlyOnce, func(call) {
			s.note("removing")
			r.removeAndWait()
			s.note("returned")
		})
		event.raise()
		s.await(1)
	}},
	{documented, "a queue timer's callbacks overlap, and removing the queue awaits them", "released, returned", func(s *stage) {
		queue, g := s.newTimerQueue(), s.newGate()
		queue.newTimer(0, soon, g.block)
		g.awaitArrivals(2)
		g.releaseDuring(queue.removeAndWait)
	}},
	{documented, "a queue timer can be changed, by its own callback too", "expired", func(s *stage) {
		var t queueTimer
		t = s.newTimerQueue().newTimer(never, never, func(call) {
			t.change(never, never)
			s.note("expired")
		})
		t.change(0, soon)
		s.await(1)
		s.pause(soon)
	}},
	{documented, "changing a queue timer that has expired does nothing", "expired", func(s *stage) {
		t := s.newTimerQueue().newTimer(0, 0, s.says("expired"))
		s.await(1)
		t.change(0, 0)
		s.pause(soon)
	}},
	{documented, "a bound handle's completions reach its callback", "read: abc", func(s *stage) {
		p := s.newPipe(readOnly)
		s.bindIOCompletion(p, s.saysCompletion).read("read", 8)
		p.send("abc")
		s.await(1)
	}},
}
