package conformance_test

// runOnce runs cb as the callback of a work object, and waits for it.
func (s *stage) runOnce(env environment, cb callback) {
	w := s.newWork(env, cb)
	w.submit()
	w.wait(runPending)
}

func (s *stage) asksToRunLong(c call)  { s.noteEither(c.mayRunLong(), "may", "may not") }
func (s *stage) noteRaised(sig signal) { s.noteEither(sig.tryTake(), "raised", "not raised") }

// disassociated returns a work object whose callback has disassociated itself
// and stands at the gate.
func (s *stage) disassociated(env environment) (workObject, *gate) {
	g := s.newGate()
	w := s.newWork(env, func(c call) {
		c.disassociate()
		g.block(c)
	})
	w.submit()
	g.awaitArrivals(1)
	return w, g
}

var instanceScenarios = []scenario{
	{documented, "a callback may run long if there can be another worker", "may, may not", func(s *stage) {
		s.runOnce(s.sized(0, 2), s.asksToRunLong)
		s.runOnce(s.sized(0, 1), s.asksToRunLong)
	}},
	{open, "asking again to run long is granted unchecked", "may not, may", func(s *stage) {
		s.runOnce(s.serial(), func(c call) {
			s.asksToRunLong(c)
			s.asksToRunLong(c)
		})
	}},
	{open, "a long-running environment grants it unchecked", "may", func(s *stage) {
		env := s.serial()
		env.runsLong = true
		s.runOnce(env, s.asksToRunLong)
	}},
	{documented, "disassociating wakes the object's waiters", "released, returned", func(s *stage) {
		before, after := s.newGate(), s.newGate()
		w := s.newWork(s.serial(), before.then(func(c call) {
			c.disassociate()
			after.block(c)
		}))
		w.submit()
		before.awaitArrivals(1)
		before.releaseDuring(func() { w.wait(runPending) })
	}},
	{documented, "a group still awaits a disassociated callback", "released, returned", func(s *stage) {
		group := s.newGroup()
		_, g := s.disassociated(s.serial().in(group, nil))
		g.releaseDuring(func() { group.closeMembers(runPending) })
	}},
	{documented, "an object can be used and closed under a disassociated callback", "both running", func(s *stage) {
		w, g := s.disassociated(s.sized(2, 2))
		w.submit()
		g.awaitArrivals(2)
		w.close()
		s.note("both running")
		g.open()
		s.settle()
	}},
	{open, "a disassociated callback keeps its worker", "released, ran", func(s *stage) {
		env := s.serial()
		_, g := s.disassociated(env)
		s.submit(env, s.says("ran"))
		s.settle()
		g.release()
		s.await(2)
	}},
	{open, "a callback can disassociate twice and wait for its own object", "returned", func(s *stage) {
		s.newWork(s.serial(), func(c call) {
			c.disassociate()
			c.disassociate()
			c.self.wait(runPending)
			s.note("returned")
		}).submit()
		s.await(1)
	}},
	{documented, "an event and a semaphore are raised when the callback returns", "not raised, not raised, both raised", func(s *stage) {
		g, event, semaphore := s.newGate(), s.newEvent(autoReset), s.newSemaphore(1)
		s.submit(s.serial(), func(c call) {
			c.raiseOnReturn(event)
			c.raiseOnReturn(semaphore)
			g.block(c)
		})
		g.awaitArrivals(1)
		s.noteRaised(event)
		s.noteRaised(semaphore)
		g.open()
		s.until(event.tryTake)
		s.until(semaphore.tryTake)
		s.note("both raised")
	}},
	{documented, "a mutex and a critical section are freed when the callback returns", "held, freed, held, freed", func(s *stage) {
		for _, l := range []lock{s.newMutex(), s.newCriticalSection()} {
			g := s.newGate()
			s.submit(s.serial(), func(c call) {
				c.lockUntilReturn(l)
				g.block(c)
			})
			g.awaitArrivals(1)
			s.noteEither(l.isFree(), "free", "held")
			g.open()
			s.until(l.isFree)
			s.note("freed")
		}
	}},
	{open, "deferred actions come before waiters wake", "raised", func(s *stage) {
		event := s.newEvent(autoReset)
		s.runOnce(s.serial(), func(c call) { c.raiseOnReturn(event) })
		s.noteRaised(event)
	}},
	{open, "a second deferred action of one kind is ignored", "raised, not raised", func(s *stage) {
		first, second := s.newEvent(autoReset), s.newEvent(autoReset)
		s.runOnce(s.serial(), func(c call) {
			c.raiseOnReturn(first)
			c.raiseOnReturn(second)
		})
		s.noteRaised(first)
		s.noteRaised(second)
	}},
	{open, "a deferred semaphore comes before an event, and failing skips it", "not raised", func(s *stage) {
		event, full := s.newEvent(autoReset), s.newSemaphore(1)
		full.raise()
		s.runOnce(s.serial(), func(c call) {
			c.raiseOnReturn(event)
			c.raiseOnReturn(full)
		})
		s.noteRaised(event)
	}},
	{undefined, "an instance is of no use after its callback", "panic", func(s *stage) {
		var kept instance
		s.runOnce(s.serial(), func(c call) { kept = c.instance })
		defer func() { s.noteEither(recover() != nil, "panic", "no panic") }()
		kept.mayRunLong()
	}},
}
