package main

import (
	"context"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/destel/rill"
	"github.com/panjf2000/ants/v2"
	"github.com/sourcegraph/conc/stream"

	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// valueRows pass values to one function: ours on default settings, the peers sized for the load.
func valueRows() []row {
	queues := func(batch int, d time.Duration) []side {
		return []side{
			{name: ourName, run: pourValues(ourQueue(batch), d)},
			{name: "chan T", run: pourValues(valueChannel, d)},
			{name: "ants generic pool", run: pourValues(antsValues, d)},
		}
	}
	keys := func(n int) []side {
		return []side{{name: ourName, run: pourValues(ourKeys(n), 0)}, {name: "a goroutine for each live key", run: pourValues(goroutinePerKey(n), 0)}}
	}
	maps := func(window int, d time.Duration) []side {
		return []side{
			{name: ourName, run: mapValues(ourMap, window, d)},
			{name: "conc stream", run: mapValues(concStream, window, d)},
			{name: "rill", run: mapValues(rillMap, window, d)},
		}
	}
	return []row{
		{name: "Queue, empty bodies", sides: queues(1, 0), size: floodSize, target: target{ratio: 3, noAllocs: true}},
		{name: "Queue, empty bodies, by SubmitAll of 64", sides: queues(64, 0), size: floodSize, target: target{ratio: 5, noAllocs: true}},
		{name: "Queue, bodies of 200 ns", sides: queues(1, 200*time.Nanosecond), size: floodSize / 4, target: target{ratio: 1.5, noAllocs: true}},
		{name: "KeyedQueue, 100 keys", sides: keys(100), size: floodSize / 2, target: target{ratio: 2.5}},
		{name: "KeyedQueue, 100,000 keys", sides: keys(100_000), size: floodSize / 2, target: target{ratio: 2.5}},
		{name: "Map, empty bodies, window 256", sides: maps(256, 0), size: floodSize / 10, target: target{ratio: 5}},
		{name: "Map, bodies of 1 µs, window 256", sides: maps(256, time.Microsecond), size: floodSize / 20, target: target{ratio: 2}},
		{name: "Map, bodies of 1 µs, window 16", sides: maps(16, time.Microsecond), size: floodSize / 20},
		{
			name:  "Memory for each of a million live keys, with its 8-byte value",
			sides: []side{{name: ourName, run: keyMemory}, {name: "sync.Map alone", run: syncMapMemory}},
			size:  1_000_000, unit: byteCount, target: target{atMost: 128 + 8},
		},
	}
}

// A valueSink takes the values 0 to n-1, and returns once it has passed them all to body.
type valueSink func(body func(int)) (pour func(n int), closeSink func())

func (t *trial) body(d time.Duration) func(int) {
	steps, done := stepsIn(d), t.done
	return func(int) {
		compute(steps)
		done.add(1)
	}
}

func pourValues(open valueSink, d time.Duration) func(*trial) {
	return func(t *trial) {
		pour, closeSink := open(t.body(d))
		defer closeSink()
		t.warmAndMeasure(func(n int) {
			pour(n)
			t.awaitStragglers()
		})
	}
}

func ourQueue(batch int) valueSink {
	return func(body func(int)) (func(int), func()) {
		env, closePool := openPool(defaultLimit)
		q, values := must(work.NewQueue(func(_ *work.Instance, v int) { body(v) }, env)), make([]int, batch)
		return func(n int) {
			for v := 0; v < n; v += batch {
				if batch == 1 {
					check(q.Submit(v))
				} else {
					check(q.SubmitAll(values[:min(batch, n-v)]))
				}
			}
			check(q.WaitForCallbacks(ctx, false))
		}, closePool
	}
}

func valueChannel(body func(int)) (func(int), func()) {
	values, arrived := make(chan int, generousRoom), make(chan struct{}, 1)
	var workers sync.WaitGroup
	for range perProc.workers() {
		workers.Go(func() {
			for v := range values {
				if v < 0 {
					arrived <- struct{}{}
				} else {
					body(v)
				}
			}
		})
	}
	pour := func(n int) {
		for v := range n {
			values <- v
		}
		values <- -1
		<-arrived
	}
	return pour, func() { close(values); workers.Wait() }
}

func antsValues(body func(int)) (func(int), func()) {
	p := must(ants.NewPoolWithFuncGeneric(perProc.workers(), body))
	return func(n int) {
		for v := range n {
			check(p.Invoke(v))
		}
	}, p.Release
}

func ourKeys(keys int) valueSink {
	return func(body func(int)) (func(int), func()) {
		env, closePool := openPool(defaultLimit)
		q := must(work.NewKeyedQueue(func(_ *work.Instance, _, v int) { body(v) }, env))
		return func(n int) {
			for v := range n {
				check(q.Submit(v%keys, v))
			}
			check(q.WaitForCallbacks(ctx, false))
		}, closePool
	}
}

// goroutinePerKey is what programs write by hand: a map of backlogs under a lock, each with a goroutine while it lasts.
func goroutinePerKey(keys int) valueSink {
	return func(body func(int)) (func(int), func()) {
		var mu sync.Mutex
		var live sync.WaitGroup
		backlogs := map[int][]int{}
		next := func(key int) (v int, ok bool) {
			mu.Lock()
			defer mu.Unlock()
			backlog := backlogs[key]
			if len(backlog) == 0 {
				delete(backlogs, key)
				return 0, false
			}
			backlogs[key] = backlog[1:]
			return backlog[0], true
		}
		return func(n int) {
			for v := range n {
				key := v % keys
				mu.Lock()
				backlog, served := backlogs[key]
				backlogs[key] = append(backlog, v)
				if mu.Unlock(); !served {
					live.Go(func() {
						for v, ok := next(key); ok; v, ok = next(key) {
							body(v)
						}
					})
				}
			}
			live.Wait()
		}, nothing
	}
}

// A mapper applies fn to the inputs in parallel, and passes the results to use in order.
type mapper[T, U any] func(window int) (run func(inputs iter.Seq[T], fn func(T) U, use func(U)), closeMapper func())

func mapValues(open mapper[int, int], window int, d time.Duration) func(*trial) {
	return func(t *trial) {
		run, closeMapper := open(window)
		defer closeMapper()
		steps := stepsIn(d)
		t.warmAndMeasure(func(n int) {
			inOrder := 0
			run(func(yield func(int) bool) {
				for i := 0; i < n && yield(i); {
					i++
				}
			}, func(i int) int { compute(steps); return i }, func(i int) {
				if i == inOrder {
					inOrder++
				}
			})
			t.done.add(inOrder)
		})
	}
}

func ourMap[T, U any](window int) (func(iter.Seq[T], func(T) U, func(U)), func()) {
	env, closePool := openPool(defaultLimit)
	return func(inputs iter.Seq[T], fn func(T) U, use func(U)) {
		for result, err := range task.Map(ctx, env, inputs, window, func(_ context.Context, input T) (U, error) { return fn(input), nil }) {
			use(must(result, err))
		}
	}, closePool
}

func concStream[T, U any](int) (func(iter.Seq[T], func(T) U, func(U)), func()) {
	return func(inputs iter.Seq[T], fn func(T) U, use func(U)) {
		s := stream.New().WithMaxGoroutines(perProc.workers())
		for input := range inputs {
			s.Go(func() stream.Callback {
				result := fn(input)
				return func() { use(result) }
			})
		}
		s.Wait()
	}, nothing
}

func rillMap[T, U any](int) (func(iter.Seq[T], func(T) U, func(U)), func()) {
	return func(inputs iter.Seq[T], fn func(T) U, use func(U)) {
		for result := range rill.OrderedMap(rill.FromSeq(inputs, nil), perProc.workers(), func(input T) (U, error) { return fn(input), nil }) {
			use(must(result.Value, result.Error))
		}
	}, nothing
}

func keyMemory(t *trial) {
	env, closePool := openPool(1)
	defer closePool()
	body, gate := t.body(0), make(chan struct{})
	check(env.Pool.Submit(func() { <-gate }))
	q := must(work.NewKeyedQueue(func(_ *work.Instance, _, v int) { body(v) }, env))
	t.expect(t.size)
	t.weigh(t.size, func() {
		for key := range t.size {
			check(q.Submit(key, key))
		}
	})
	close(gate)
}

func syncMapMemory(t *trial) {
	var m sync.Map
	t.expect(t.size)
	t.weigh(t.size, func() {
		for key := range t.size {
			m.Store(key, key)
			t.done.add(1)
		}
	})
	runtime.KeepAlive(&m)
}
