package main

import (
	"runtime/debug"
	"time"

	"github.com/threadpool/threadpool/serialpool"
)

// serialRows compare the serial pool with a channel to a locked goroutine.
func serialRows() []row {
	locked := lockedChannel(1)
	submit, call := ourSerial(bySerialSubmit), ourSerial(byCall)
	roundTrips := func(callers int, ours contender) []side {
		return versus(calls(callers, 1), ours, batches(callers, 1), locked)
	}
	lockedCall := func(t *trial, e executor) func() { return newBatch(t, 1).on(e) }
	cpuSides := func(use func(t *trial, call func())) []side {
		return versus(cpuLoad(newCall, use), call, cpuLoad(lockedCall, use), locked)
	}
	const oneProcRatio = 1 // with one P, neither side may spin
	return []row{{
		name:  "Serial Submit, 1 producer",
		sides: flood(1).on(submit, locked), size: floodSize, target: target{ratio: 2},
	}, {
		name:  "Serial Submit, 8 producers",
		sides: flood(8).on(submit, locked), size: floodSize, target: target{ratio: 1.2},
	}, {
		name:  "Serial Call, 1 caller",
		sides: roundTrips(1, call), target: target{ratio: 50, oneProcRatio: oneProcRatio},
	}, {
		name:  "Serial Call, 8 callers",
		sides: roundTrips(8, call), target: target{ratio: 10, oneProcRatio: oneProcRatio},
	}, {
		name:  "Serial Call in bursts after pauses, nine bursts in ten",
		sides: cpuSides(callInBursts), size: 20, target: target{ratio: 50, oneProcRatio: oneProcRatio},
	}, {
		name:  "Serial Call, 1 caller, P=1",
		sides: roundTrips(1, call), target: target{ratio: oneProcRatio}, procs: 1,
	}, {
		name:  "Serial Submit, each awaited",
		sides: batches(1, 1).on(submit, locked),
	}, {
		name:  "Serial Eval, 1 caller",
		sides: roundTrips(1, ourSerial(byEval)),
	}, {
		name:  "Serial CPU time for a call, at one a millisecond",
		sides: cpuSides(callSparsely), size: 30, target: target{ratio: 0.9},
	}, {
		// An idle Go process uses a little, and so does waking up to measure it.
		name:  "Serial CPU time when idle",
		sides: cpuSides(callThenIdle), size: 100, unit: coreShare, target: target{atMost: 0.005},
		skip: reusing | otherSizes,
	}}
}

func ourSerial(bind func(*serialpool.Pool, job) submitter) contender {
	return contender{ourName, func(int) executor {
		p := must(serialpool.New())
		return executor{close: func() { check(p.Close()) }, bind: func(j job) submitter { return bind(p, j) }}
	}}
}

func bySerialSubmit(p *serialpool.Pool, j job) submitter {
	fn := j.plain()
	return func(int) { check(p.Submit(fn.next())) }
}

func byCall(p *serialpool.Pool, j job) submitter {
	fn := j.fallible()
	return func(int) { check(p.Call(ctx, fn.next())) }
}

func byEval(p *serialpool.Pool, j job) submitter {
	fn := newSource(j, func() func() (int, error) { return func() (int, error) { j.run(); return 0, nil } })
	return func(int) { must(serialpool.Eval(ctx, p, fn.next())) }
}

// cpuLoad hands use a function that makes one call, and waits for it.
func cpuLoad(newStep func(*trial, executor) func(), use func(t *trial, call func())) load {
	return func(t *trial, c contender) {
		e := c.open(1)
		defer e.close()
		step := newStep(t, e)
		debug.FreeOSMemory() // or the runtime would do it meanwhile, on this side's account
		use(t, func() {
			t.expect(1)
			step()
		})
	}
}

func callSparsely(t *trial, call func()) {
	call()
	start := cpuTime()
	for range t.size {
		time.Sleep(time.Millisecond)
		call()
	}
	t.figure = float64(cpuTime()-start) / float64(t.size)
}

// callInBursts gives the time for a call that nine bursts in ten do not exceed.
func callInBursts(t *trial, call func()) {
	const calls, pause = 2000, 5 * time.Millisecond
	times := make([]float64, t.size)
	for burst := range times {
		time.Sleep(pause)
		start := time.Now()
		for range calls {
			call()
		}
		times[burst] = float64(time.Since(start)) / calls
	}
	t.figure = percentile(times, 0.9)
}

// callThenIdle gives a worker every reason to spin, and then nothing to do for
// size milliseconds.
func callThenIdle(t *trial, call func()) {
	for range t.size {
		call()
	}
	idle := time.Duration(t.size) * time.Millisecond
	time.Sleep(idle / warmUpDivisor)
	start, startCPU := time.Now(), cpuTime()
	time.Sleep(idle)
	t.figure = float64(cpuTime()-startCPU) / float64(time.Since(start))
}
