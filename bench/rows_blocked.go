package main

import (
	"sync"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// blockedRows are about callbacks that wait for one another.
func blockedRows() []row {
	against := func(name string, ours, other func(*trial)) []side {
		return []side{{name: ourName, run: ours}, {name: name, run: other}}
	}
	return []row{{
		name:  "CPU time for Call on a Limited(4) from 500 of its parent's callbacks",
		sides: against("a separate pool", callsFromHandlers(true), callsFromHandlers(false)),
		size:  4000, target: target{ratio: 0.67}, skip: reusing,
	}, {
		name:  "A wait in a callback, beside 4,000 blocked ones",
		sides: against("alone", waitBeside(4000), waitBeside(0)),
		size:  20_000, target: target{ratio: 0.67}, skip: reusing,
	}, {
		name:  "Three bounded stages that compute for 2 µs",
		sides: against("goroutines and channels", stagesOnAPool(computingStage), stagesOnChannels(computingStage, perProc)),
		size:  20_000, target: target{ratio: 0.9}, skip: reusing,
	}, {
		name:  "Three bounded stages that sleep for 1 ms",
		sides: against("goroutines and channels", stagesOnAPool(sleepingStage), stagesOnChannels(sleepingStage, stageCapacity)),
		size:  5000, target: target{ratio: 0.9}, skip: reusing,
	}, {
		name:  "Close from a callback, for each of 100,000 continuations",
		sides: against("of 10,000", closeOverAChain(1), closeOverAChain(10)),
		size:  100_000, skip: reusing,
	}, {
		name:  "Lowering the maximum, for each of 100,000 callbacks",
		sides: against("of 10,000", lowerTheMaximum(1), lowerTheMaximum(10)),
		size:  100_000, skip: reusing,
	}}
}

// callsFromHandlers has every worker of a pool take turns at a database that has four connections.
func callsFromHandlers(limited bool) func(*trial) {
	return func(t *trial) {
		env, closePool := openPool(defaultLimit)
		defer closePool()
		db, closeDB := openPool(4)
		defer closeDB()
		if limited {
			db.Pool = must(env.Pool.Limited(4))
		}
		query := func() error { time.Sleep(20 * time.Microsecond); t.done.add(1); return nil }
		t.measure(func() {
			t.expect(t.size)
			for range t.size {
				check(env.Pool.Submit(func() { check(db.Pool.Call(ctx, query)) }))
			}
			check(env.Pool.Wait(ctx))
		})
		t.figure = t.cpu
	}
}

func waitBeside(blocked int) func(*trial) {
	return func(t *trial) {
		env, closePool := openPool(10_000)
		defer closePool()
		gate := make(chan struct{})
		defer close(gate)
		slow := task.Run(env, func(*work.Instance) (int, error) { <-gate; return 0, nil })
		var arrived sync.WaitGroup
		for range min(blocked, t.size) {
			arrived.Add(1)
			check(env.Pool.Submit(func() { arrived.Done(); must(slow.Wait(ctx)) }))
		}
		arrived.Wait()
		must(task.Run(env, func(*work.Instance) (int, error) {
			t.warmAndMeasure(func(n int) {
				for range n {
					must(task.Run(env, func(*work.Instance) (int, error) { t.done.add(1); return 0, nil }).Wait(ctx))
				}
			})
			return 0, nil
		}).Wait(ctx))
	}
}

const stageCapacity = 64

func computingStage() { compute(stepsIn(2 * time.Microsecond)) }
func sleepingStage()  { time.Sleep(time.Millisecond) }

// stagesOnAPool passes values through three bounded queues, which share one pool of the default size.
func stagesOnAPool(step func()) func(*trial) {
	return func(t *trial) {
		env, closePool := openPool(defaultLimit)
		defer closePool()
		stage := func(pass func(int)) *work.Queue[int] {
			return must(work.NewQueue(func(_ *work.Instance, v int) { step(); pass(v) }, env, work.WithCapacity(stageCapacity)))
		}
		into := func(q *work.Queue[int]) func(int) { return func(v int) { check(q.SubmitContext(ctx, v)) } }
		feed := into(stage(into(stage(into(stage(func(int) { t.done.add(1) }))))))
		t.warmAndMeasure(func(n int) {
			for v := range n {
				feed(v)
			}
			check(env.Pool.Wait(ctx))
		})
	}
}

// stagesOnChannels has as many goroutines for each stage as suit it.
func stagesOnChannels(step func(), workers limit) func(*trial) {
	stage := func(in <-chan int) <-chan int {
		out := make(chan int, stageCapacity)
		go func() {
			defer close(out)
			inParallel(workers.workers(), func(int) {
				for v := range in {
					step()
					out <- v
				}
			})
		}()
		return out
	}
	return func(t *trial) {
		t.warmAndMeasure(func(n int) {
			in := make(chan int, stageCapacity)
			go func() {
				defer close(in)
				for v := range n {
					in <- v
				}
			}()
			for range stage(stage(stage(in))) {
				t.done.add(1)
			}
		})
	}
}

func closeOverAChain(divisor int) func(*trial) {
	return func(t *trial) {
		root, closePool := openPool(defaultLimit)
		defer closePool()
		env, n := environ.CallbackEnviron{Pool: must(root.Pool.Limited(4))}, max(t.size/divisor, 1)
		f := task.Run(env, func(*work.Instance) (int, error) {
			for env.Pool.Submit(nothing) == nil { // until the close has begun
				time.Sleep(100 * time.Microsecond)
			}
			return 0, nil
		})
		for range n {
			f = task.Then(f, env, func(*work.Instance, int, error) (int, error) { t.done.add(1); return 0, nil })
		}
		t.measure(func() {
			t.expect(n)
			check(root.Pool.Call(ctx, env.Pool.Close))
		})
	}
}

func lowerTheMaximum(divisor int) func(*trial) {
	return func(t *trial) {
		n := max(t.size/divisor, 1)
		env, closePool := openPool(limit(n))
		release := occupy(env, n)
		t.measure(func() {
			t.expect(n)
			check(env.Pool.SetMaxWorkers(1))
			release()
			closePool()
			t.done.add(int(env.Pool.Stats().Completed))
		})
	}
}
