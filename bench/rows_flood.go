package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/alitto/pond/v2"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

const floodSize = 500_000

// floodRows submit functions as fast as they can, and wait once at the end.
func floodRows() []row {
	twice, crowded := target{ratio: 2}, target{ratio: 1.2}
	var rows []row
	for _, l := range []limit{perProc, defaultLimit} {
		for _, producers := range []int{1, 8, 64} {
			r := row{
				name:  fmt.Sprintf("Flood, %s, %v", plural(producers, "producer"), l),
				sides: flood(producers).on(ourPool(l), allPeers(l)...), size: floodSize, target: crowded,
			}
			if producers == 1 {
				r.target = twice
			}
			rows = append(rows, r)
		}
	}
	mixed := schedule(func(turn int) priority.Level {
		return [...]priority.Level{priority.Low, priority.Normal, priority.High, priority.Normal}[turn%4]
	})
	resubmitted := target{ratio: 3, noAllocs: true}
	return slices.Concat(rows, []row{{
		name:  "Flood, mixed priorities, 1 producer, against a plain channel",
		sides: flood(1).on(mixed.ours(perProc), channelPool(perProc)), size: floodSize, target: target{ratio: 1.3},
	}, {
		name:  "Flood, mixed priorities, 1 producer, against pools with priorities",
		sides: flood(1).on(mixed.ours(perProc), mixed.peers(perProc)...), size: floodSize, target: twice,
	}, {
		name:  "Flood, mixed priorities, 8 producers, against pools with priorities",
		sides: flood(8).on(mixed.ours(perProc), mixed.peers(perProc)...), size: floodSize, target: twice,
	}, {
		name:  "Flood, pinned threads, 1 producer, max P",
		sides: flood(1).on(pinnedPool(), lockedChannel(perProc)), size: floodSize, target: twice,
	}, {
		name:  "Flood, pinned threads, 8 producers, max P",
		sides: flood(8).on(pinnedPool(), lockedChannel(perProc)), size: floodSize, target: crowded,
	}, {
		name:  "Flood, default pool",
		sides: flood(1).on(defaultPool(), append(defaultPeers(), channelPool(defaultLimit))...), size: floodSize,
	}, {
		name:  "Flood, work.Submit, max P",
		sides: flood(1).on(ourWay(perProc, byWorkSubmit), allPeers(perProc)...), size: floodSize / 2,
	}, {
		name:  "Flood, SubmitContext on a queue of 16, 8 producers, max P",
		sides: smallQueue(16), size: floodSize / 5, target: target{ratio: 0.9},
	}, {
		name:  "Flood, Limited(1)",
		sides: flood(1).on(limitedToOne(), channelPool(1)), size: floodSize, target: target{ratio: 1},
	}, {
		name:  "One Work resubmitted, 1 producer, max P",
		sides: flood(1).on(oneWork(perProc), channelPool(perProc)), size: floodSize, target: resubmitted,
	}, {
		name:  "One Work resubmitted, 8 producers, max 500",
		sides: flood(8).on(oneWork(defaultLimit), channelPool(defaultLimit)), size: floodSize, target: resubmitted,
	}, {
		name:  "What an observer adds to each function, P=1",
		sides: []side{{name: ourName, run: observerCost}}, procs: 1, target: target{atMost: 100},
	}, {
		name:  "Functions that sleep 1 ms, max 500",
		sides: floodOf(1, sleeping).on(ourPool(defaultLimit), allPeers(defaultLimit)...), size: 10_000, target: target{ratio: 0.95},
	}},
		computeRows(time.Microsecond, perProc),
		computeRows(time.Microsecond, defaultLimit),
		computeRows(50*time.Microsecond, defaultLimit))
}

// observerCost has one processor, so that the submitter's share of the cost adds to the worker's.
func observerCost(t *trial) {
	batches(1, 1000)(t, ourPool(perProc))
	without := t.figure
	batches(1, 1000)(t, ourPool(perProc, pool.WithObserver(func(pool.Observation) {})))
	t.figure -= without
}

// flood is a load of functions that do nothing but count themselves.
func flood(producers int) load { return floodOf(producers, (*trial).tinyJob) }

// floodOf awaits every side alike, and adds nothing to each function for that: it
// sends a marker behind the flood, and once the marker has run, waits for the few
// functions that are still running.
func floodOf(producers int, newJob func(*trial) job) load {
	return func(t *trial, c contender) {
		e := c.open(generousRoom)
		defer e.close()
		submit := e.bind(newJob(t))
		if e.drain == nil {
			e.drain = marker(e)
		}
		t.warmAndMeasure(func(n int) {
			inParallel(producers, func(i int) {
				from, to := share(n, i, producers)
				for turn := from; turn < to; turn++ {
					submit(turn)
				}
			})
			e.drain()
			t.awaitStragglers()
		})
	}
}

// marker returns a function that sends a job through e's queue, and waits for it.
func marker(e executor) func() {
	arrived := make(chan struct{}, 1)
	submit := e.bind(job{run: func() { arrived <- struct{}{} }})
	return func() {
		submit(0)
		<-arrived
	}
}

func sleeping(t *trial) job {
	return t.job(func() {
		time.Sleep(time.Millisecond)
		t.done.add(1)
	})
}

// computeRows compare functions that compute for d with the peers, and with the
// time of a plain loop divided among the cores.
func computeRows(d time.Duration, l limit) []row {
	computing := func(t *trial) job {
		steps, done := stepsIn(d), t.done
		return t.job(func() {
			compute(steps)
			done.add(1)
		})
	}
	perfectSplit := side{name: "perfect split", run: func(t *trial) {
		body := computing(t).run
		t.measure(func() {
			t.expect(t.size)
			for range t.size {
				body()
			}
		})
		t.figure /= float64(min(runtime.GOMAXPROCS(0), runtime.NumCPU()))
	}}
	name := fmt.Sprintf("Functions that compute for %d µs, %v", d.Microseconds(), l)
	sides := floodOf(1, computing).on(ourPool(l), allPeers(l)...)
	size := int(25 * time.Millisecond / d)
	return []row{
		{name: name, sides: sides, size: size, target: target{ratio: 1}},
		{
			name:  name + ": share of a perfect split",
			sides: []side{sides[0], perfectSplit}, size: size, target: target{ratio: 0.9}, skip: busyCore,
		},
	}
}

func byWorkSubmit(env environ.CallbackEnviron, j job) submitter {
	fn := newSource(j, func() func(*work.Instance) { return func(*work.Instance) { j.run() } })
	return func(int) { check(work.Submit(fn.next(), env)) }
}

func pinnedPool() contender { return ourPool(perProc, pool.WithPinnedThreads()) }

func defaultPool() contender {
	return contender{ourName, func(int) executor {
		env := environ.CallbackEnviron{Pool: pool.Default()}
		return executor{close: nothing, bind: func(j job) submitter { return bySubmit(env, j) }}
	}}
}

func limitedToOne() contender {
	return contender{ourName, func(int) executor {
		env, closePool := openPool(defaultLimit)
		env.Pool = must(env.Pool.Limited(1))
		return executor{close: closePool, bind: func(j job) submitter { return bySubmit(env, j) }}
	}}
}

// oneWork is drained by Pool.Wait: objects take turns, so a marker would overtake.
func oneWork(l limit) contender {
	return contender{ourName, func(int) executor {
		env, closePool := openPool(l)
		return executor{
			close: closePool,
			drain: func() { check(env.Pool.Wait(ctx)) },
			bind: func(j job) submitter {
				fn := asCallback[*work.Work](j)
				w := must(work.New(fn.next(), env))
				return func(int) { check(w.Submit()) }
			},
		}
	}}
}

// smallQueue makes producers wait for room, in a queue of n or in none.
func smallQueue(n int) []side {
	ours := ourWay(perProc, func(env environ.CallbackEnviron, j job) submitter {
		p, fn := env.Pool, j.plain()
		return func(int) { check(p.SubmitContext(ctx, priority.Normal, fn.next())) }
	}, pool.WithQueueLimit(n))
	channel := channelPool(perProc)
	shortChannel := contender{channel.name, func(int) executor { return channel.open(n) }}
	return flood(8).on(ours, append(blockingPeers(perProc), shortChannel, pondPool(perProc, pond.WithQueueSize(n)))...)
}
