package conformance_test

import (
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

// noteConcurrency occupies n workers, offers work for one more, and notes how
// many callbacks then run at once.
func (s *stage) noteConcurrency(env environment, n int) {
	g := s.newGate()
	g.fill(env, n)
	s.submit(env, g.block)
	s.pause(soon)
	s.notef("%d at once", g.arrived.Load())
}

func (s *stage) awaitWorkers(p threadPool, n int) {
	for p.workers() != n {
		s.pause(soon)
	}
	s.notef("down to %d", n)
}

var poolScenarios = []scenario{
	{documented, "each pool has its own workers", "ran", func(s *stage) {
		s.held()
		s.submit(s.serial(), s.says("ran"))
		s.await(1)
	}},
	{documented, "the maximum caps the callbacks that run at once", "3 at once", func(s *stage) {
		s.noteConcurrency(s.sized(3, 3), 3)
	}},
	{open, "a new pool grows to 500 workers", "500 at once", func(s *stage) {
		s.noteConcurrency(environment{pool: s.newPool()}, 500)
	}},
	{open, "a new pool is empty until a minimum starts its workers", "0 workers, 3 workers", func(s *stage) {
		p := s.newPool()
		s.notef("%d workers", p.workers())
		p.setMin(3)
		s.notef("%d workers", p.workers())
	}},
	{open, "a minimum above the maximum raises it", "3 at once", func(s *stage) {
		s.noteConcurrency(s.sized(3, 1), 3)
	}},
	{open, "a maximum below the minimum lowers it", "down to 1", func(s *stage) {
		p := s.sized(3, 3).pool
		p.setMax(1)
		s.awaitWorkers(p, 1)
	}},
	{open, "idle workers retire down to the minimum", "down to 2", func(s *stage) {
		env, g := s.sized(2, 4), s.newGate()
		g.fill(env, 4)
		g.open()
		s.awaitWorkers(env.pool, 2)
	}},
	{open, "a maximum of 0 is taken as 1", "1 at once", func(s *stage) {
		env := s.sized(0, 2)
		env.pool.setMax(0)
		s.noteConcurrency(env, 1)
	}},
	{open, "a lowered maximum applies to the next callback", "1 at once", func(s *stage) {
		env, g := s.sized(2, 2), s.newGate()
		env.pool.setMax(1)
		s.submit(env, g.block)
		s.submit(env, g.block)
		g.awaitArrivals(1)
		s.within(grace, g.arrived.reached(2))
		s.notef("%d at once", g.arrived.Load())
	}},
	{open, "a raised maximum applies to what is queued", "ran, raised", func(s *stage) {
		env, _ := s.held()
		s.submit(env, s.says("ran"))
		env.pool.setMax(2)
		s.within(grace, s.noted(1))
		s.note("raised")
	}},
	{documented, "with both bounds at 1, one lasting worker runs everything", "1 worker", func(s *stage) {
		seen := map[uint32]bool{}
		w := s.newWork(s.serial(), func(c call) { seen[c.worker()] = true })
		for range 3 {
			w.submit()
			w.wait(runPending)
			s.settle()
		}
		s.notef("%d worker", len(seen))
	}},
	{documented, "the highest priority starts first", "high, normal, low", func(s *stage) {
		env, g := s.held()
		s.newWork(env.at(priority.Low), s.says("low")).submit()
		s.newWork(env, s.says("normal")).submit()
		s.newWork(env.at(priority.High), s.says("high")).submit()
		g.open()
		s.await(3)
	}},
	{documented, "high priority can starve low", "high, high, high, low", func(s *stage) {
		env, g := s.held()
		s.submit(env.at(priority.Low), s.says("low"))
		s.newWork(env.at(priority.High), func(c call) {
			s.note("high")
			if !s.noted(3)() {
				c.self.(workObject).submit()
			}
		}).submit()
		g.open()
		s.await(4)
	}},
	{documented, "a backlog does not hold up a later work object", "overtook", func(s *stage) {
		const backlog = 10
		var ran counter
		env, g := s.held()
		submitTimes(s.newWork(env, ran.count), backlog)
		s.newWork(env, func(call) { s.noteEither(ran.Load() < backlog, "overtook", "came last") }).submit()
		g.open()
		s.await(1)
	}},
	{open, "work objects take turns", "A, B, A, B, A, B", func(s *stage) {
		env, g := s.held()
		submitTimes(s.newWork(env, s.says("A")), 3)
		submitTimes(s.newWork(env, s.says("B")), 3)
		g.open()
		s.await(6)
	}},
	{open, "a simple callback has one turn among work objects", "A, s1, s2, B, A, A", func(s *stage) {
		env, g := s.held()
		submitTimes(s.newWork(env, s.says("A")), 3)
		s.submit(env, s.says("s1"))
		s.submit(env, s.says("s2"))
		s.newWork(env, s.says("B")).submit()
		g.open()
		s.await(6)
	}},
	{documented, "closing a pool neither waits nor cancels", "returned, released, ran", func(s *stage) {
		env, g := s.held()
		s.submit(env, s.says("ran"))
		s.noteEither(s.within(grace, s.start(env.pool.close)), "returned", "blocked")
		g.release()
		s.await(3)
	}},
	{open, "a work object outlives the closing of its pool", "pool closed, ran", func(s *stage) {
		env := s.serial()
		w := s.newWork(env, s.says("ran"))
		env.pool.close()
		s.note("pool closed")
		w.submit()
		s.await(2)
	}},
	{open, "a timer outlives the closing of its pool", "pool closed, ran", func(s *stage) {
		env := s.serial()
		s.newTimer(env, s.says("ran")).set(work.Schedule{After: grace})
		env.pool.close()
		s.note("pool closed")
		s.within(patience/2, s.noted(2))
	}},
}

var environmentScenarios = []scenario{
	{documented, "an environment is copied, so it can be edited and used again", "second, first", func(s *stage) {
		env, g := s.held()
		env.priority = priority.Low
		first := s.newWork(env, s.says("first"))
		env.priority = priority.High
		second := s.newWork(env, s.says("second"))
		first.submit()
		second.submit()
		g.open()
		s.await(2)
	}},
	{documented, "priority counts only within a pool", "low", func(s *stage) {
		busy, _ := s.held()
		s.submit(busy.at(priority.High), s.says("high"))
		s.submit(s.serial().at(priority.Low), s.says("low"))
		s.await(1)
	}},
	{documented, "a priority out of range fails the call that uses it", invalid + ", " + invalid, func(s *stage) {
		env := s.serial().at(priority.Low - 1)
		s.newWork(env, s.says("ran"))
		s.submit(env, s.says("ran"))
		s.settle()
	}},
	{documented, "long-running and persistent callbacks run like any other", "long, persistent", func(s *stage) {
		p := s.newPool()
		s.submit(environment{pool: p, runsLong: true}, s.says("long"))
		s.await(1)
		s.submit(environment{pool: p, persistent: true}, s.says("persistent"))
		s.await(2)
	}},
	{documented, "finalization follows a simple callback", "ran, finalized", func(s *stage) {
		s.submit(environment{pool: s.newPool(), finalize: s.noting("finalized")}, s.says("ran"))
		s.await(2)
	}},
	{open, "finalization follows every callback of a work object", "ran, finalized, ran, finalized", func(s *stage) {
		env := s.serial()
		env.finalize = s.noting("finalized")
		submitTimes(s.newWork(env, s.says("ran")), 2)
		s.await(4)
	}},
}

var defaultPoolScenarios = []scenario{
	{documented, "an empty environment means the default pool", "simple, work", func(s *stage) {
		s.submit(environment{}, s.says("simple"))
		s.until(s.noted(1))
		w := s.newWork(environment{}, s.says("work"))
		w.submit()
		w.wait(runPending)
		w.close()
	}},
	{documented, "a user work item runs once", "ran", func(s *stage) {
		s.queueUserWorkItem(s.says("ran"))
		s.await(1)
	}},
}
