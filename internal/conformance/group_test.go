package conformance_test

import (
	"runtime/debug"
	"strings"

	"github.com/threadpool/threadpool/work"
)

// goroutineID tells threads apart well enough: C calling back into Go on the
// same thread stays on the same goroutine.
func goroutineID() string { return strings.Fields(string(debug.Stack()))[1] }

// A groupStage is a stage with a cleanup group.
type groupStage struct {
	*stage
	group cleanupGroup
}

func withGroup(run func(groupStage)) func(*stage) {
	return func(s *stage) { run(groupStage{s, s.newGroup()}) }
}

// member returns env in the group, with a cancel callback that notes the name.
func (s groupStage) member(env environment, name string) environment {
	return env.in(s.group, s.noting("cancel "+name))
}

func (s groupStage) drain()  { s.group.closeMembers(runPending) }
func (s groupStage) cancel() { s.group.closeMembers(cancelPending) }

// duringClose runs cb as a member's callback while closeMembers waits for it.
func (s groupStage) duringClose(env environment, closeMembers func(), cb callback) {
	g := s.newGate()
	s.newWork(env, g.then(cb)).submit()
	g.awaitArrivals(1)
	g.releaseDuring(closeMembers)
}

var groupScenarios = []scenario{
	{documented, "closing members runs and awaits what is queued", "released, ran, ran, ran, returned", withGroup(func(s groupStage) {
		env, g := s.held()
		submitTimes(s.newWork(s.member(env, "work"), s.says("ran")), 2)
		s.submit(s.member(env, "simple"), s.says("ran"))
		g.releaseDuring(s.drain)
	})},
	{documented, "the cancel callback runs once for a member, whatever it had queued", "cancel work", withGroup(func(s groupStage) {
		env, g := s.held()
		submitTimes(s.newWork(s.member(env, "work"), s.says("ran")), 3)
		g.openDuring(s.cancel)
		s.settle()
	})},
	{documented, "idle members are cancelled too", "cancel idle, cancel idle, cancel idle, cancel idle", withGroup(func(s groupStage) {
		env := s.member(s.serial(), "idle")
		for _, k := range kinds {
			k.create(s.stage, env, s.says("ran"))
		}
		s.cancel()
	})},
	{documented, "the cancel callback runs on the closing thread", "same thread, returned", withGroup(func(s groupStage) {
		closer := goroutineID()
		s.newWork(s.serial().in(s.group, func() {
			s.noteEither(goroutineID() == closer, "same thread", "another thread")
		}), s.says("ran"))
		s.cancel()
		s.note("returned")
	})},
	{documented, "a queued simple callback is cancelled, and a running one is not", "finished, cancel queued", withGroup(func(s groupStage) {
		env, g := s.serial(), s.newGate()
		s.submit(s.member(env, "running"), g.then(s.says("finished")))
		g.awaitArrivals(1)
		var cancelled counter
		s.submit(env.in(s.group, func() { cancelled.Add(1) }), s.says("ran"))
		g.openDuring(s.cancel)
		s.noteEither(cancelled.Load() == 1, "cancel queued", "wrong number of cancel callbacks")
	})},
	{open, "a finished simple callback has left the group, and a finished work object has not", "ran, ran, cancel work", withGroup(func(s groupStage) {
		env := s.serial()
		s.submit(s.member(env, "simple"), s.says("ran"))
		s.runOnce(s.member(env, "work"), s.says("ran"))
		s.cancel()
	})},
	{documented, "a member that is closed leaves the group", "cancel kept", withGroup(func(s groupStage) {
		env := s.serial()
		s.newWork(s.member(env, "closed"), s.says("ran")).close()
		s.newWork(s.member(env, "kept"), s.says("ran"))
		s.cancel()
	})},
	{open, "a closed member's queued callbacks are still awaited", "released, ran, returned", withGroup(func(s groupStage) {
		s.closedMemberQueued().releaseDuring(s.drain)
	})},
	{open, "a closed member's queued callbacks are discarded in silence", "returned", withGroup(func(s groupStage) {
		s.closedMemberQueued().openDuring(s.cancel)
		s.settle()
		s.note("returned")
	})},
	{documented, "objects outside the group are neither awaited nor cancelled", "released, outsider", withGroup(func(s groupStage) {
		env, g := s.held()
		s.newWork(env, s.says("outsider")).submit()
		s.newWork(env.in(s.group, nil), s.says("member"))
		s.cancel()
		g.release()
		s.await(2)
	})},
	{open, "closing members disarms timers and waits", "raised", withGroup(func(s groupStage) {
		env, event := s.member(s.serial(), "armed"), s.newEvent(autoReset)
		s.newWait(env, s.saysResult).set(event, work.Infinite)
		s.newTimer(env, s.says("expired")).set(work.Schedule{After: soon})
		s.drain()
		s.noteUntouched(event)
	})},
	{documented, "a member that closes itself meanwhile is not cancelled", "released, returned", withGroup(func(s groupStage) {
		s.duringClose(s.member(s.serial(), "work"), s.cancel, func(c call) { c.self.close() })
	})},
	{open, "members are awaited and cancelled one by one, oldest first", "cancel A, released, cancel B, cancel C", withGroup(func(s groupStage) {
		env, g := s.serial(), s.newGate()
		s.newWork(s.member(env, "A"), s.says("ran"))
		s.newWork(s.member(env, "B"), g.block).submit()
		g.awaitArrivals(1)
		s.newWork(s.member(env, "C"), s.says("ran")).submit()
		returned := s.start(s.cancel)
		s.within(grace, s.noted(1))
		g.release()
		s.until(returned)
	})},
	{documented, "a group can take new members, and be closed once empty", "cancel first, cancel second", withGroup(func(s groupStage) {
		for _, name := range []string{"first", "second"} {
			s.newWork(s.member(s.serial(), name), s.says("ran"))
			s.cancel()
		}
		s.group.close()
	})},
	{open, "a member created meanwhile is left for the next close", "released, cancel old, returned, cancel new", withGroup(func(s groupStage) {
		env := s.serial()
		s.duringClose(s.member(env, "old"), s.cancel, func(call) { s.newWork(s.member(env, "new"), s.says("ran")) })
		s.cancel()
	})},
	{open, "a member that resubmits itself meanwhile runs again", "released, ran, ran, returned", withGroup(func(s groupStage) {
		s.duringClose(s.member(s.serial(), "work"), s.drain, func(c call) {
			s.note("ran")
			if !s.noted(3)() {
				c.self.(workObject).submit()
			}
		})
	})},
	{open, "a timer that sets itself meanwhile stays disarmed", "released", withGroup(func(s groupStage) {
		g := s.newGate()
		s.newTimer(s.member(s.serial(), "timer"), g.then(func(c call) {
			c.self.(timerObject).set(work.Schedule{After: settling})
		})).set(work.Schedule{})
		g.awaitArrivals(1)
		returned := s.start(s.drain)
		g.release()
		s.until(returned)
		if s.within(grace, g.arrived.reached(2)) {
			s.note("expired again")
		}
	})},
	{undefined, "a former member is of no use", closed, withGroup(func(s groupStage) {
		w := s.newWork(s.member(s.serial(), "work"), s.says("ran"))
		s.drain()
		w.submit()
		w.close()
	})},
	{undefined, "closing a group closes its members and refuses new ones", closed + ", " + closed, withGroup(func(s groupStage) {
		env := s.member(s.serial(), "work")
		w := s.newWork(env, s.says("ran"))
		s.group.close()
		w.submit()
		s.newWork(env, s.says("ran"))
	})},
}

// closedMemberQueued leaves a callback of a closed member behind the gate.
func (s groupStage) closedMemberQueued() *gate {
	env, g := s.held()
	w := s.newWork(s.member(env, "work"), s.says("ran"))
	w.submit()
	w.close()
	return g
}
