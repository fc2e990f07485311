package conformance_test

import (
	"time"

	"github.com/threadpool/threadpool/work"
)

func (s *stage) saysResult(c call) { s.noteEither(c.timedOut, "timed out", "signaled") }

func (s *stage) raisedEvent() signal {
	event := s.newEvent(autoReset)
	event.raise()
	return event
}

// noteUntouched raises a signal and notes "raised" if nothing takes it.
func (s *stage) noteUntouched(sig signal) {
	sig.raise()
	s.pause(soon + settling)
	s.noteRaised(sig)
}

// withWait runs a scenario with an auto-reset event, and an unset wait that notes
// each result.
func withWait(run func(s *stage, w waitObject, event signal)) func(*stage) {
	return func(s *stage) { run(s, s.newWait(s.serial(), s.saysResult), s.newEvent(autoReset)) }
}

// releasedBy is the scenario that an armed wait lets go of its event at disarm.
func releasedBy(disarm func(*stage, waitObject)) func(*stage) {
	return withWait(func(s *stage, w waitObject, event signal) {
		w.set(event, work.Infinite)
		s.settle()
		disarm(s, w)
		s.pause(soon)
		s.noteUntouched(event)
	})
}

// staysArmedAfterWaiting is the scenario that an armed wait survives a wait for
// its callbacks, which does not await the event.
func staysArmedAfterWaiting(p pending) func(*stage) {
	return withWait(func(s *stage, w waitObject, event signal) {
		w.set(event, work.Infinite)
		w.wait(p)
		s.note("returned")
		event.raise()
		s.await(2)
	})
}

var waitScenarios = []scenario{
	{documented, "a wait fires at the signal, and consumes it", "raising, signaled, not raised", withWait(func(s *stage, w waitObject, event signal) {
		w.set(event, work.Infinite)
		s.settle()
		s.note("raising")
		event.raise()
		s.await(2)
		s.noteRaised(event)
	})},
	{documented, "one arming gives one callback", "signaled, raised, signaled", withWait(func(s *stage, w waitObject, _ signal) {
		event := s.newEvent(manualReset)
		event.raise()
		w.set(event, work.Infinite)
		s.await(1)
		s.noteRaised(event)
		w.set(event, work.Infinite)
		s.await(3)
	})},
	{documented, "a callback can arm its wait again", "signaled, signaled, signaled", func(s *stage) {
		semaphore := s.newSemaphore(3)
		s.newWait(s.serial(), func(c call) {
			s.saysResult(c)
			c.self.(waitObject).set(semaphore, work.Infinite)
		}).set(semaphore, work.Infinite)
		for range 3 {
			semaphore.raise()
		}
		s.await(3)
	}},
	{documented, "a wait times out, not early, after a relative or an absolute time", "not early, timed out, not early, timed out", func(s *stage) {
		env, event := s.serial(), s.newEvent(autoReset)
		newWait := func(due time.Time) waitObject {
			return s.newWait(env, func(c call) {
				s.saysIfEarly(due)(c)
				s.saysResult(c)
			})
		}
		newWait(time.Now().Add(soon)).set(event, soon)
		s.await(2)
		due := time.Now().Add(soon)
		newWait(due).setUntil(event, due)
		s.await(4)
	}},
	{documented, "a timeout of zero expires at once, and ends the wait", "timed out, raised", withWait(func(s *stage, w waitObject, event signal) {
		w.set(event, 0)
		s.await(1)
		s.noteUntouched(event)
	})},
	{open, "a signal wins over a timeout of zero", "signaled, not raised", withWait(func(s *stage, w waitObject, event signal) {
		event.raise()
		w.set(event, 0)
		s.await(1)
		s.noteRaised(event)
	})},
	{documented, "each unit of a semaphore wakes one wait", "signaled, one more, signaled", func(s *stage) {
		env, semaphore := s.serial(), s.newSemaphore(2)
		for range 2 {
			s.newWait(env, s.saysResult).set(semaphore, work.Infinite)
		}
		semaphore.raise()
		s.await(1)
		s.note("one more")
		semaphore.raise()
		s.await(3)
	}},
	{open, "cancelling a wait's queued callback loses the signal", "not raised", func(s *stage) {
		env, g := s.held()
		w, event := s.newWait(env, s.saysResult), s.raisedEvent()
		w.set(event, work.Infinite)
		s.pause(soon)
		g.openDuring(func() { w.wait(cancelPending) })
		s.settle()
		s.noteRaised(event)
	}},
	{documented, "a replaced wait takes nothing from its old handle", "raised", releasedBy(func(s *stage, w waitObject) {
		w.set(s.newEvent(autoReset), work.Infinite)
	})},
	{documented, "a disarmed wait takes nothing", "raised", releasedBy(func(_ *stage, w waitObject) { w.stop() })},
	{documented, "a closed wait takes nothing", "raised", releasedBy(func(_ *stage, w waitObject) { w.close() })},
	{open, "disarming a wait leaves its queued callback", "released, signaled", func(s *stage) {
		env, g := s.held()
		w := s.newWait(env, s.saysResult)
		w.set(s.raisedEvent(), work.Infinite)
		s.pause(soon)
		w.stop()
		g.release()
		s.await(2)
	}},
	{documented, "disarming, cancelling and closing a wait leaves no callback to come", "silent", func(s *stage) {
		var ran counter
		env, g := s.held()
		w := s.newWait(env, ran.count)
		w.set(s.raisedEvent(), soon)
		w.stop()
		g.openDuring(func() { w.wait(cancelPending) })
		w.close()
		s.noteEither(s.within(soon, ran.reached(ran.Load()+1)), "ran", "silent")
	}},
	{documented, "waiting for a wait leaves it armed", "returned, signaled", staysArmedAfterWaiting(runPending)},
	{open, "cancelling a wait's callbacks leaves it armed", "returned, signaled", staysArmedAfterWaiting(cancelPending)},
	{documented, "setting a wait tells whether it was armed", "nothing prevented, prevented, prevented, nothing prevented", withWait(func(s *stage, w waitObject, event signal) {
		s.notePrevented(w.setEx(event))
		s.notePrevented(w.setEx(event))
		s.notePrevented(w.stopEx())
		s.notePrevented(w.stopEx())
	})},
	{open, "disarming a wait that has fired prevents nothing", "signaled, nothing prevented", withWait(func(s *stage, w waitObject, _ signal) {
		w.set(s.raisedEvent(), work.Infinite)
		s.await(1)
		s.notePrevented(w.stopEx())
	})},
	{documented, "hundreds of waits can be armed", "ran 300", func(s *stage) {
		var ran counter
		env, events := s.serial(), make([]signal, 300)
		for i := range events {
			events[i] = s.newEvent(autoReset)
			s.newWait(env, ran.count).set(events[i], work.Infinite)
		}
		for _, event := range events {
			event.raise()
		}
		s.until(ran.reached(int64(len(events))))
		s.settle()
		s.notef("ran %d", ran.Load())
	}},
	{open, "armed timers and waits occupy no worker", "ran", func(s *stage) {
		env := s.serial()
		s.newWait(env, s.saysResult).set(s.newEvent(autoReset), never)
		s.newTimer(env, s.says("expired")).set(work.Schedule{After: never})
		s.settle()
		s.runOnce(env, s.says("ran"))
	}},
	{open, "a wait's results arrive in the order they came about", "timed out, signaled", func(s *stage) {
		env, g := s.held()
		w := s.newWait(env, s.saysResult)
		w.set(s.newEvent(autoReset), 0)
		s.settle()
		w.set(s.raisedEvent(), work.Infinite)
		s.pause(soon)
		g.open()
		s.await(2)
	}},
}
