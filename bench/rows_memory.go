package main

import (
	"runtime"
	"runtime/debug"

	"github.com/alitto/pond/v2"
)

// memoryRows measure what things cost while they exist, and what loads need at most.
func memoryRows() []row {
	const population = 100_000
	return []row{{
		name:  "Memory for a queued function, with its 24-byte closure",
		sides: load(queuedMemory).on(ourPool(perProc), queueingPeers(perProc)...),
		size:  population, unit: byteCount, target: target{atMost: 32 + 24}, skip: reusing,
	}, {
		name:  "Memory for an armed timer",
		sides: timerSides(timerMemory),
		size:  population, unit: byteCount, target: target{atMost: 256}, skip: reusing,
	}, {
		name: "Memory for a Limited(1) pool, among 100,000",
		sides: []side{
			{name: ourName, run: limitedMemory},
			{name: "pond subpool", run: subpoolMemory},
			{name: "goroutine + channel", run: goroutineMemory},
		},
		size: population, unit: byteCount, target: target{atMost: 1023}, skip: reusing,
	}, {
		name:  "Peak memory, flood of 200,000, 8 producers, max 500",
		sides: peakMemory(flood(8).on(ourPool(defaultLimit), queueingPeers(defaultLimit)...)),
		size:  200_000, unit: byteCount,
	}, {
		name:  "Peak memory, storm of 50,000 timers",
		sides: peakMemory(flood(1).on(ourWay(perProc, byNewTimer), afterFuncToChannel())),
		size:  50_000, unit: byteCount,
	}, {
		name:  "Peak memory, fork-join, max 500",
		sides: peakMemory(forkJoinSides(defaultLimit)),
		size:  treeSize, unit: byteCount, skip: reusing,
	}}
}

// weigh records the live memory, stacks included, that create adds for each of n things.
func (t *trial) weigh(n int, create func()) {
	live := func() float64 {
		runtime.GC()
		runtime.GC() // the second empties every sync.Pool
		m := memStats()
		return float64(m.HeapAlloc + m.StackInuse)
	}
	before := live()
	create()
	t.figure = max(live()-before, 0) / float64(n)
}

// queuedMemory gives the channel exactly the room that it turns out to need.
func queuedMemory(t *trial, c contender) {
	var e executor
	var release func()
	t.weigh(t.size, func() {
		e = c.open(t.size)
		release = holdWorkers(e, perProc)
		queueBacklog(t, e)
	})
	release()
	marker(e)()
	t.awaitStragglers()
	e.close()
}

func timerMemory(t *trial, timers timerSet) {
	t.weigh(t.size, func() { timers.createAll(t) })
	timers.stopAll(t)
}

// weighQueues weighs n ordered queues that have each run one function.
func weighQueues[Queue any](t *trial, n int, open func(first func()) Queue) []Queue {
	queues, first := make([]Queue, n), t.tinyJob().run
	t.expect(n)
	t.weigh(n, func() {
		for i := range queues {
			queues[i] = open(first)
		}
		t.awaitStragglers()
	})
	return queues
}

// peerQueues bounds how many queues a peer opens. They take kilobytes each, and the
// runtime keeps a record of every goroutine for good, which would slow later rows.
const peerQueues = 2000

func limitedMemory(t *trial) {
	env, closePool := openPool(perProc)
	defer closePool()
	runtime.KeepAlive(weighQueues(t, t.size, func(first func()) any {
		p := must(env.Pool.Limited(1))
		check(p.Submit(first))
		return p
	}))
}

func subpoolMemory(t *trial) {
	parent := pond.NewPool(perProc.workers())
	defer parent.StopAndWait()
	for _, p := range weighQueues(t, min(t.size, peerQueues), func(first func()) pond.Pool {
		p := parent.NewSubpool(1)
		check(p.Go(first))
		return p
	}) {
		p.StopAndWait()
	}
}

func goroutineMemory(t *trial) {
	for _, stop := range weighQueues(t, min(t.size, peerQueues), func(first func()) func() {
		queue, stop := startChannelPool(1, 1, false)
		queue <- first
		return stop
	}) {
		stop()
	}
}

// peakMemory makes sides report how much memory they took from the OS. The runtime
// gives it back far too slowly to matter here, so what it holds at the end is the
// peak, and no sampling goroutine has to compete with the load.
func peakMemory(sides []side) []side {
	held := func() float64 {
		m := memStats()
		return float64(m.HeapSys + m.StackSys - m.HeapReleased)
	}
	for i, s := range sides {
		sides[i].run = func(t *trial) {
			debug.FreeOSMemory()
			before := held()
			s.run(t)
			t.figure, t.timed = max(held()-before, 0), false
		}
	}
	return sides
}
