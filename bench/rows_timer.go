package main

import (
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
)

// timerRows compare Timer with the runtime's timers.
func timerRows() []row {
	const stormSize, population = 50_000, 100_000
	ours, peer := ourWay(perProc, byNewTimer), afterFuncToChannel()
	rearmed := target{ratio: 1, noAllocs: true}
	return []row{{
		name:  "Timer storm: create, arm and fire, 1 producer",
		sides: flood(1).on(ours, peer), size: stormSize, target: target{ratio: 2},
	}, {
		name:  "Timer storm: create, arm and fire, 8 producers",
		sides: flood(8).on(ours, peer), size: stormSize, target: target{ratio: 2},
	}, {
		name:  "Timer re-armed, one among 100,000",
		sides: timerSides(rearming(1, false)), size: population, target: rearmed, skip: reusing,
	}, {
		name:  "Timer re-armed, each of 100,000 in turn, 8 goroutines",
		sides: timerSides(rearming(8, true)), size: population, target: rearmed, skip: reusing,
	}}
}

// scattered returns a time between span/2 and span that jumps about from turn to
// turn. Turn 0 has the longest.
func scattered(turn int, span time.Duration) time.Duration {
	const slots, stride = 1024, 633
	return span - span/(2*slots)*time.Duration(turn%slots*stride%slots)
}

func byNewTimer(env environ.CallbackEnviron, j job) submitter {
	fn := asCallback[*work.Timer](j)
	return func(turn int) {
		timer := must(work.NewTimer(fn.next(), env))
		must(timer.Set(work.Schedule{After: scattered(turn, time.Millisecond)}))
	}
}

func afterFuncToChannel() contender {
	return contender{"AfterFunc + channel", func(room int) executor {
		queue, stop := startChannelPool(perProc.workers(), room, false)
		return executor{close: stop, bind: func(j job) submitter {
			fire := newSource(j, func() func() { return func() { queue <- j.run } })
			return func(turn int) { time.AfterFunc(scattered(turn, time.Millisecond), fire.next()) }
		}}
	}}
}

// A timerSet has room for some timers, which never fire. Its functions take an
// index, and report whether that timer was armed.
type timerSet struct {
	create func(i int, after time.Duration)
	rearm  func(i int, after time.Duration) bool
	stop   func(i int) bool
}

const never = 24 * time.Hour

// timerSides gives use a set of our timers, and a set of the runtime's.
func timerSides(use func(*trial, timerSet)) []side {
	ours := func(t *trial) {
		env, closePool := openPool(perProc)
		defer closePool()
		timers := make([]*work.Timer, t.size)
		use(t, timerSet{
			create: func(i int, after time.Duration) {
				timers[i] = must(work.NewTimer(func(*work.Instance, *work.Timer) {}, env))
				must(timers[i].Set(work.Schedule{After: after}))
			},
			rearm: func(i int, after time.Duration) bool { return must(timers[i].Set(work.Schedule{After: after})) },
			stop:  func(i int) bool { return timers[i].Stop() },
		})
	}
	peer := func(t *trial) {
		timers := make([]*time.Timer, t.size)
		use(t, timerSet{
			create: func(i int, after time.Duration) { timers[i] = time.AfterFunc(after, nothing) },
			rearm:  func(i int, after time.Duration) bool { return timers[i].Reset(after) },
			stop:   func(i int) bool { return timers[i].Stop() },
		})
	}
	return []side{{name: ourName, run: ours}, {name: "time.Timer", run: peer}}
}

func (s timerSet) createAll(t *trial) {
	t.expect(t.size)
	for i := range t.size {
		s.create(i, scattered(i, never))
	}
}

// stopAll counts the timers that were still armed.
func (s timerSet) stopAll(t *trial) {
	for i := range t.size {
		if s.stop(i) {
			t.done.add(1)
		}
	}
}

// rearming has each caller re-arm one timer, or move on to the next every time.
func rearming(callers int, inTurn bool) func(*trial, timerSet) {
	const perStep = 16
	return func(t *trial, timers timerSet) {
		timers.createAll(t)
		defer timers.stopAll(t)
		t.repeat(callers, perStep, func(caller int) func() {
			at := newIsolated[struct{ timer, turn int }]()
			at.timer = caller * t.size / callers
			return func() {
				wereArmed := 0
				for range perStep {
					at.turn++
					if timers.rearm(at.timer, scattered(at.turn, never)) {
						wereArmed++
					}
					if inTurn {
						at.timer = (at.timer + 1) % t.size
					}
				}
				t.done.add(wereArmed)
			}
		})
	}
}
