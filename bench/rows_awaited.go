package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/alitto/pond/v2"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// awaitedRows submit a few functions, wait for them, and start again.
func awaitedRows() []row {
	var rows []row
	for _, l := range []limit{perProc, defaultLimit} {
		for _, b := range []struct {
			size, producers int
			ratio           float64
		}{{8, 1, 1.2}, {100, 1, 2}, {1000, 1, 2}, {100, 8, 2}} {
			rows = append(rows, row{
				name:  fmt.Sprintf("Batches of %d, %s, %v", b.size, plural(b.producers, "producer"), l),
				sides: batches(b.producers, b.size).on(ourPool(l), allPeers(l)...), target: target{ratio: b.ratio},
			})
		}
	}

	for _, b := range []struct {
		size int
		each time.Duration
	}{{2, 100 * time.Microsecond}, {8, 10 * time.Microsecond}, {100, time.Microsecond}} {
		rows = append(rows, row{
			name:  fmt.Sprintf("Batches of %d that compute for %d µs", b.size, b.each.Microseconds()),
			sides: computingBatches(b.size, b.each).on(ourPool(defaultLimit), allPeers(perProc)...), target: target{ratio: 1},
		})
	}

	single := batches(1, 1)
	// selfAwaited is for calls of ours that do their own waiting. The peers use a WaitGroup.
	selfAwaited := func(size int, bind func(environ.CallbackEnviron, job) submitter) []side {
		ours := ourWay(defaultLimit, bind)
		return versus(calls(1, size), ours, batches(1, size), allPeers(defaultLimit)...)
	}
	return append(rows, []row{{
		name:  "Batches of 100 awaited by Pool.Wait, max 500",
		sides: selfAwaited(100, byPoolWait(100)),
	}, {
		name:  "Batches of 100 that block at a barrier, max 500",
		sides: barriers(100).on(ourPool(defaultLimit), allPeers(defaultLimit)...), target: target{ratio: 0.85},
	}, {
		name:  "One function awaited, max P",
		sides: single.on(ourPool(perProc), allPeers(perProc)...), target: target{ratio: 0.9},
	}, {
		name:  "One function awaited, max 500",
		sides: single.on(ourPool(defaultLimit), allPeers(defaultLimit)...), target: target{ratio: 0.9},
	}, {
		name:  "One future awaited",
		sides: selfAwaited(1, byFuture), target: target{ratio: 0.65},
	}, {
		name:  "One future awaited, against pond's",
		sides: calls(1, 1).on(ourWay(defaultLimit, byFuture), pondFutures()), target: target{ratio: 4},
	}, {
		name:  "A Work created, submitted, awaited and closed",
		sides: selfAwaited(1, byNewWork), target: target{ratio: 0.65},
	}, {
		name: "A Work created, submitted, awaited and closed, in a cleanup group",
		sides: selfAwaited(1, func(env environ.CallbackEnviron, j job) submitter {
			env.CleanupGroup = new(environ.CleanupGroup)
			return byNewWork(env, j)
		}),
	}, {
		name:  "A pool created and closed for each 100 functions, max P",
		sides: poolPerBatch(100).on(ourPool(perProc), allPeers(perProc)...),
	}}...)
}

// versus returns the sides of a row whose peers need a load of their own.
func versus(ourLoad load, ours contender, peerLoad load, peers ...contender) []side {
	return append(ourLoad.on(ours), peerLoad.on(peers[0], peers[1:]...)...)
}

// closedLoop is a load whose callers share an executor, and repeat a step on it.
func closedLoop(callers, opsPerStep int, newStep func(*trial, executor) func()) load {
	return func(t *trial, c contender) {
		e := c.open(generousRoom)
		defer e.close()
		t.repeat(callers, opsPerStep, func(int) func() { return newStep(t, e) })
	}
}

// calls is a load for submitters that run their job size times, and wait for that.
func calls(callers, size int) load { return closedLoop(callers, size, newCall) }

func newCall(t *trial, e executor) func() {
	submit := e.bind(t.tinyJob())
	return func() { submit(0) }
}

// batches is a load whose callers submit size functions, and await them.
func batches(callers, size int) load {
	return closedLoop(callers, size, func(t *trial, e executor) func() { return newBatch(t, size).on(e) })
}

func computingBatches(size int, each time.Duration) load {
	return closedLoop(1, size, func(t *trial, e executor) func() {
		b, steps := newBatch(t, size), stepsIn(each)
		finish := b.job.run
		b.job.run = func() {
			compute(steps)
			finish()
		}
		return b.on(e)
	})
}

// A batch is some functions that a WaitGroup awaits.
type batch struct {
	size    int
	job     job
	pending *sync.WaitGroup
}

func newBatch(t *trial, size int) batch {
	done, pending := t.done, newIsolated[sync.WaitGroup]()
	return batch{size, t.job(func() {
		done.add(1)
		pending.Done()
	}), pending}
}

// on returns a function that runs the batch on e.
func (b batch) on(e executor) func() {
	submit := e.bind(b.job)
	return func() {
		b.pending.Add(b.size)
		for turn := range b.size {
			submit(turn)
		}
		b.pending.Wait()
	}
}

// barriers is a load of batches whose functions all block until the last has started.
func barriers(size int) load {
	return closedLoop(1, size, func(t *trial, e executor) func() {
		b, absent := newBatch(t, size), newIsolated[sync.WaitGroup]()
		finish := b.job.run
		b.job.run = func() {
			absent.Done()
			absent.Wait()
			finish()
		}
		runBatch := b.on(e)
		return func() {
			absent.Add(size)
			runBatch()
		}
	})
}

func poolPerBatch(size int) load {
	return func(t *trial, c contender) {
		b := newBatch(t, size)
		t.repeat(1, size, func(int) func() {
			return func() {
				e := c.open(size)
				b.on(e)()
				e.close()
			}
		})
	}
}

func byPoolWait(size int) func(environ.CallbackEnviron, job) submitter {
	return func(env environ.CallbackEnviron, j job) submitter {
		submit := bySubmit(env, j)
		return func(int) {
			for turn := range size {
				submit(turn)
			}
			check(env.Pool.Wait(ctx))
		}
	}
}

func byFuture(env environ.CallbackEnviron, j job) submitter {
	fn := newSource(j, func() func(*work.Instance) (int, error) {
		return func(*work.Instance) (int, error) { j.run(); return 0, nil }
	})
	return func(int) { must(task.Run(env, fn.next()).Wait(ctx)) }
}

func pondFutures() contender {
	return contender{"pond", func(int) executor {
		p := pond.NewResultPool[int](defaultLimit.workers())
		return executor{close: p.StopAndWait, bind: func(j job) submitter {
			fn := newSource(j, func() func() int { return func() int { j.run(); return 0 } })
			return func(int) { must(p.Submit(fn.next()).Wait()) }
		}}
	}}
}

func byNewWork(env environ.CallbackEnviron, j job) submitter {
	fn := asCallback[*work.Work](j)
	return func(int) {
		w := must(work.New(fn.next(), env))
		check(w.Submit())
		check(w.WaitForCallbacks(ctx, false))
		check(w.Close())
	}
}

// callRows run a function under a limit, and wait for it.
func callRows() []row {
	var rows []row
	for _, callers := range []int{1, 8} {
		name, limit := fmt.Sprintf("Call, %s, max P", plural(callers, "caller")), perProc
		ours := ourWay(limit, func(env environ.CallbackEnviron, j job) submitter {
			fn := j.fallible()
			return func(int) { check(env.Pool.Call(ctx, fn.next())) }
		})
		semaphore := contender{"channel as a semaphore", func(int) executor {
			slots := make(chan struct{}, limit.workers())
			return executor{close: nothing, bind: bindGo(func(fn func()) {
				slots <- struct{}{}
				fn()
				<-slots
			})}
		}}
		rows = append(rows,
			row{name: name, sides: versus(calls(callers, 1), ours, batches(callers, 1), channelPool(limit)), target: target{ratio: 3}},
			row{name: name + ", against a semaphore", sides: calls(callers, 1).on(ours, semaphore)})
	}
	return rows
}
