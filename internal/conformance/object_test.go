package conformance_test

import (
	"fmt"

	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

// A kind is one of the four kinds of object.
type kind struct {
	name string
	// queueing is the basis of scenarios that queue a callback behind a busy
	// worker. Windows may not notice an expiry, a signal or a completion until
	// a worker is free.
	queueing basis
	// create returns an object, and a function that causes one callback.
	create func(*stage, environment, callback) (o object, fire func())
}

var kinds = []kind{
	{"a work object", documented, func(s *stage, env environment, cb callback) (object, func()) {
		w := s.newWork(env, cb)
		return w, w.submit
	}},
	{"a timer", open, func(s *stage, env environment, cb callback) (object, func()) {
		t := s.newTimer(env, cb)
		return t, func() { t.set(work.Schedule{}) }
	}},
	{"a wait", open, func(s *stage, env environment, cb callback) (object, func()) {
		w := s.newWait(env, cb)
		return w, func() { w.set(s.raisedEvent(), work.Infinite) }
	}},
	{"an IO object", open, func(s *stage, env environment, cb callback) (object, func()) {
		p, o := s.pipeIO(env, cb)
		return o, func() {
			o.read("read", 1)
			p.send("x")
		}
	}},
}

// queued returns an object with one callback queued behind the gate.
func (k kind) queued(s *stage) (o object, fire func(), g *gate) {
	env, g := s.held()
	o, fire = k.create(s, env, s.says("ran"))
	fire()
	s.pause(soon)
	return o, fire, g
}

// running returns an object with one callback at the gate.
func (k kind) running(s *stage, env environment) (object, *gate) {
	g := s.newGate()
	o, fire := k.create(s, env, g.block)
	fire()
	g.awaitArrivals(1)
	return o, g
}

func objectScenarios() (all []scenario) {
	for _, k := range kinds {
		for _, sc := range k.scenarios() {
			sc.name = fmt.Sprintf(sc.name, k.name)
			all = append(all, sc)
		}
	}
	return all
}

func (k kind) scenarios() []scenario {
	return []scenario{
		{documented, "%s is passed to its callback, which may close it", "same object, closed", func(s *stage) {
			var o object
			o, fire := k.create(s, s.serial(), func(c call) {
				s.noteEither(c.self == o, "same object", "another object")
				c.self.close()
				s.note("closed")
			})
			fire()
			s.await(2)
		}},
		{documented, "waiting for %s awaits a running callback, cancelling or not", "released, returned, released, returned", func(s *stage) {
			for _, p := range []pending{runPending, cancelPending} {
				o, g := k.running(s, s.serial())
				g.releaseDuring(func() { o.wait(p) })
			}
		}},
		{k.queueing, "waiting for %s awaits a queued callback and leaves it usable", "released, ran, returned, ran", func(s *stage) {
			o, fire, g := k.queued(s)
			g.releaseDuring(func() { o.wait(runPending) })
			fire()
			s.await(4)
		}},
		{k.queueing, "cancelling %s discards a queued callback and leaves it usable", "cancelled, ran", func(s *stage) {
			o, fire, g := k.queued(s)
			g.openDuring(func() { o.wait(cancelPending) })
			s.settle()
			s.note("cancelled")
			fire()
			s.await(2)
		}},
		{k.queueing, "closing %s neither blocks nor discards", "released, ran", func(s *stage) {
			o, _, g := k.queued(s)
			o.close()
			g.release()
			s.await(2)
		}},
		{k.queueing, "%s has the priority of its environment", "high, normal", func(s *stage) {
			env, g := s.held()
			s.submit(env, s.says("normal"))
			_, fire := k.create(s, env.at(priority.High), s.says("high"))
			fire()
			s.pause(soon)
			g.open()
			s.await(2)
		}},
		{documented, "%s is awaited by its group, then reported cancelled", "released, on cancel, returned", func(s *stage) {
			group := s.newGroup()
			_, g := k.running(s, s.serial().in(group, s.noting("on cancel")))
			g.releaseDuring(func() { group.closeMembers(cancelPending) })
		}},
		{undefined, "%s can be closed twice, and is then of no use", closed, func(s *stage) {
			o, fire := k.create(s, s.serial(), s.says("ran"))
			o.close()
			o.close()
			fire()
			s.settle()
		}},
	}
}
