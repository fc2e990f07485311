package conformance_test

func submitTimes(w workObject, n int) {
	for range n {
		w.submit()
	}
}

var workScenarios = []scenario{
	{documented, "each submission is one callback, and creation is none", "ran 0, ran 1000", func(s *stage) {
		var ran counter
		w := s.newWork(s.sized(0, 4), ran.count)
		s.settle()
		s.notef("ran %d", ran.Load())
		submitTimes(w, 1000)
		w.wait(runPending)
		s.notef("ran %d", ran.Load())
	}},
	{documented, "callbacks of one work object run in parallel", "both running", func(s *stage) {
		g := s.newGate()
		w := s.newWork(s.sized(2, 2), g.block)
		for n := range int64(2) {
			w.submit()
			g.awaitArrivals(n + 1)
		}
		s.note("both running")
	}},
	{open, "a burst of submissions grows the pool to its maximum", "all running", func(s *stage) {
		const burst = 32
		g := s.newGate()
		submitTimes(s.newWork(s.sized(0, burst), g.block), burst)
		s.noteEither(s.within(grace, g.arrived.reached(burst)), "all running", "some queued")
	}},
	{documented, "waiting covers one work object only", "ran, returned", func(s *stage) {
		env := s.sized(2, 2)
		s.newGate().fill(env, 1)
		w := s.newWork(env, s.says("ran"))
		w.submit()
		w.wait(runPending)
		s.note("returned")
	}},
	{documented, "cancelling covers one work object only", "kept", func(s *stage) {
		env, g := s.held()
		w := s.newWork(env, s.says("cancelled"))
		submitTimes(w, 3)
		s.newWork(env, s.says("kept")).submit()
		g.openDuring(func() { w.wait(cancelPending) })
		s.await(1)
	}},
	{open, "cancelling needs no free worker", "released", func(s *stage) {
		env, g := s.held()
		w := s.newWork(env, s.says("ran"))
		w.submit()
		w.wait(cancelPending)
		g.release()
		s.settle()
	}},
	{open, "what is submitted during a cancelling wait still runs", "released, ran, returned", func(s *stage) {
		g := s.newGate()
		w := s.newWork(s.serial(), func(c call) {
			if g.arrived.Load() > 0 {
				s.note("ran")
				return
			}
			g.block(c)
			c.self.(workObject).submit()
		})
		w.submit()
		g.awaitArrivals(1)
		g.releaseDuring(func() { w.wait(cancelPending) })
		s.settle()
	}},
	{open, "a waiter wakes when another thread cancels the queue", "woke", func(s *stage) {
		env, _ := s.held()
		w := s.newWork(env, s.says("ran"))
		w.submit()
		returned := s.start(func() { w.wait(runPending) })
		s.pause(soon)
		w.wait(cancelPending)
		s.noteEither(s.within(grace, returned), "woke", "still blocked")
	}},
	{documented, "a callback that waits for itself deadlocks", "waiting", func(s *stage) {
		s.newWork(s.serial(), func(c call) {
			s.note("waiting")
			c.self.wait(runPending)
			s.note("returned")
		}).submit()
		s.await(1)
	}},
	{documented, "a busy pool queues a simple callback", "released, ran", func(s *stage) {
		env, g := s.held()
		s.submit(env, s.says("ran"))
		s.settle()
		g.release()
		s.await(2)
	}},
	{open, "simple callbacks start in the order of submission", "1, 2, 3, 4", func(s *stage) {
		env, g := s.held()
		for _, name := range []string{"1", "2", "3", "4"} {
			s.submit(env, s.says(name))
		}
		g.open()
		s.await(4)
	}},
}
