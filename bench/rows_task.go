package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

const treeSize = 1 << 15

// taskRows compare package task with goroutines and errgroup. A fork always
// allocates its closure, and a loop never does, so neither can reuse one.
func taskRows() []row {
	var rows []row
	for _, l := range []limit{defaultLimit, perProc} {
		sides := forkJoinSides(l)
		rows = append(rows, row{
			name:  fmt.Sprintf("Fork-join to tiny leaves, %v", l),
			sides: sides, size: treeSize, target: target{ratio: 6}, skip: reusing,
		}, row{
			name:  fmt.Sprintf("Fork-join to tiny leaves, %v: two cores against one", l),
			sides: []side{sides[0], {name: "itself, P=1", run: sides[0].run, procs: 1}},
			size:  treeSize, target: target{ratio: 1}, procs: 2, skip: reusing | busyCore,
		})
	}
	return append(rows, []row{{
		name: "Parallel sort, for each element",
		sides: []side{
			{name: ourName, run: sortOnPool},
			{name: "goroutines", run: func(t *trial) { sorting(t, sortWithGoroutines) }},
		},
		size: 200_000, skip: reusing,
	}, {
		name:  "For over cheap bodies",
		sides: loopSides(0), size: 1_000_000, skip: reusing,
	}, {
		name:  "For over uneven bodies, 0 to 20 µs",
		sides: loopSides(20 * time.Microsecond), size: 1000, skip: reusing,
	}, {
		name:  "Group of 100, max P",
		sides: groupSides(), size: 100, target: target{ratio: 2},
	}, {
		name:  "Group of 10,000, max P",
		sides: groupSides(), size: 10_000, target: target{ratio: 2},
	}}...)
}

// forkJoinSides count the leaves of a binary tree, forking at every node.
func forkJoinSides(l limit) []side {
	counting := func(t *trial, count func() int) {
		t.repeat(1, t.size, func(int) func() { return func() { t.done.add(count()) } })
	}
	return []side{{name: ourName, run: func(t *trial) {
		env, closePool := openPool(l)
		defer closePool()
		counting(t, func() int {
			return must(task.Run(env, func(in *work.Instance) (int, error) { return countWithTasks(in, t.size) }).Wait(ctx))
		})
	}}, {name: "goroutines", run: func(t *trial) {
		counting(t, func() int { return countWithGoroutines(t.size) })
	}}}
}

func countWithTasks(in *work.Instance, leaves int) (int, error) {
	if leaves == 1 {
		return 1, nil
	}
	fork := task.Spawn(in, func(in *work.Instance) (int, error) { return countWithTasks(in, leaves/2) })
	right := must(countWithTasks(in, leaves-leaves/2))
	left, err := fork.Join(in)
	return left + right, err
}

func countWithGoroutines(leaves int) int {
	if leaves == 1 {
		return 1
	}
	var left struct { // one allocation for both
		sync.WaitGroup
		count int
	}
	left.Add(1)
	go func() {
		left.count = countWithGoroutines(leaves / 2)
		left.Done()
	}()
	right := countWithGoroutines(leaves - leaves/2)
	left.Wait()
	return left.count + right
}

// sorting times one sort of a shuffled 0 to size-1, and counts what is in place.
func sorting(t *trial, sort func([]int)) {
	values := rand.New(rand.NewPCG(1, 2)).Perm(t.size)
	sort(slices.Clone(values[:t.size/warmUpDivisor]))
	t.measure(func() {
		t.expect(t.size)
		sort(values)
	})
	for i, v := range values {
		if v == i {
			t.done.add(1)
		}
	}
}

// sortOrSplit sorts a short slice. It partitions a long one, and returns the parts.
func sortOrSplit(values []int) (low, high []int, split bool) {
	const short = 1024
	if len(values) <= short {
		slices.Sort(values)
		return nil, nil, false
	}
	last, below := len(values)-1, 0
	for i, v := range values[:last] {
		if v < values[last] {
			values[i], values[below] = values[below], v
			below++
		}
	}
	values[last], values[below] = values[below], values[last]
	return values[:below], values[below+1:], true
}

func sortOnPool(t *trial) {
	env, closePool := openPool(defaultLimit)
	defer closePool()
	sorting(t, func(values []int) { must(task.Run(env, sortTask(values)).Wait(ctx)) })
}

func sortTask(values []int) func(*work.Instance) (struct{}, error) {
	return func(in *work.Instance) (struct{}, error) {
		low, high, split := sortOrSplit(values)
		if !split {
			return struct{}{}, nil
		}
		fork := task.Spawn(in, sortTask(low))
		must(sortTask(high)(in))
		return fork.Join(in)
	}
}

func sortWithGoroutines(values []int) {
	if low, high, split := sortOrSplit(values); split {
		var fork sync.WaitGroup
		fork.Go(func() { sortWithGoroutines(low) })
		sortWithGoroutines(high)
		fork.Wait()
	}
}

// loopSides run a loop whose bodies take from nothing, at the first index, up to
// longest, at the last.
func loopSides(longest time.Duration) []side {
	looping := func(t *trial, loop func(body func(int) error)) {
		visits := make([]int32, t.size)
		body := func(i int) error { visits[i]++; return nil }
		if longest > 0 {
			stepsPerIndex := float64(stepsIn(longest)) / float64(t.size)
			body = func(i int) error { compute(int(stepsPerIndex * float64(i))); visits[i]++; return nil }
		}
		var loops int32
		t.repeat(1, t.size, func(int) func() { return func() { loop(body); loops++ } })
		for _, n := range visits {
			if n == loops {
				t.done.add(int(n))
			}
		}
	}
	return []side{{name: ourName, run: func(t *trial) {
		env, closePool := openPool(defaultLimit)
		defer closePool()
		looping(t, func(body func(int) error) { check(task.For(ctx, env, t.size, body)) })
	}}, {name: "hand-split goroutines", run: func(t *trial) {
		parts := perProc.workers()
		looping(t, func(body func(int) error) {
			inParallel(parts, func(part int) {
				from, to := share(t.size, part, parts)
				for i := from; i < to; i++ {
					check(body(i))
				}
			})
		})
	}}}
}

// groupSides make a group with a context, fill it and wait for it, over and over.
func groupSides() []side {
	return []side{{name: ourName, run: func(t *trial) {
		env, closePool := openPool(perProc)
		defer closePool()
		fn := t.tinyJob().withContext()
		t.repeat(1, t.size, func(int) func() { return func() { fillGroup(task.NewGroup(ctx, env), t.size, &fn) } })
	}}, {name: "errgroup", run: func(t *trial) {
		fn, workers := t.tinyJob().fallible(), perProc.workers()
		t.repeat(1, t.size, func(int) func() {
			return func() {
				g, _ := errgroup.WithContext(ctx)
				g.SetLimit(workers)
				fillGroup(g, t.size, &fn)
			}
		})
	}}}
}

type group[F any] interface {
	Go(F)
	Wait() error
}

func fillGroup[F any](g group[F], size int, fn *source[F]) {
	for range size {
		g.Go(fn.next())
	}
	check(g.Wait())
}
