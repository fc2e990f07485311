package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// shareRows are about backlogs that compete for the workers.
func shareRows() []row {
	rows := []row{
		{name: "Groups of 100 closures of 100 ns", sides: groupsOf(100*time.Nanosecond, 1, false), size: 100, target: target{ratio: 2}},
		{name: "Groups of 10,000 closures of 100 ns", sides: groupsOf(100*time.Nanosecond, 1, false), size: 10_000, target: target{ratio: 2}},
		{name: "Groups of 100 closures of 100 ns, 16 callers", sides: groupsOf(100*time.Nanosecond, 16, false), size: 100, target: target{ratio: 2}},
	}
	for _, blocking := range []bool{false, true} {
		for slow := 1; slow <= 2; slow++ {
			rows = append(rows, row{
				name:  fmt.Sprintf("A quick tenant beside %s, against its fair share (they block: %v)", plural(slow, "slow one"), blocking),
				sides: []side{{name: ourName, run: tenants(slow, 1, blocking)}, {name: "fair share", run: tenants(0, slow+1, blocking)}},
				size:  20_000, target: target{ratio: 0.8}, skip: reusing,
			})
		}
	}
	return append(rows, row{
		name:  "Longest silence of a 20 ms timer, beside a loop of 40 ms bodies",
		sides: []side{{name: ourName, run: timerBesideALoop}},
		size:  30, target: target{atMost: float64(150 * time.Millisecond)}, skip: reusing,
	}, row{
		name:  "One function on each of 100,000 Limited pools, against on each of 100",
		sides: []side{{name: ourName, run: manyTenants(1)}, {name: "100 pools", run: manyTenants(1000)}},
		size:  100_000, skip: reusing,
	})
}

// groupsOf has callers that each make a group, fill it and wait for it, over and over. Both sides have their defaults.
func groupsOf(each time.Duration, callers int, onDefault bool) []side {
	computing := func(t *trial) job {
		steps, done := stepsIn(each), t.done
		return t.job(func() { compute(steps); done.add(1) })
	}
	withErrgroup := func(most int) func(*trial) {
		return func(t *trial) {
			fn := computing(t).fallible()
			t.repeat(callers, t.size, func(int) func() {
				return func() {
					g, _ := errgroup.WithContext(ctx)
					g.SetLimit(most)
					fillGroup(g, t.size, &fn)
				}
			})
		}
	}
	return []side{{name: ourName, run: func(t *trial) {
		env, closePool := openPool(defaultLimit)
		defer closePool()
		if onDefault {
			env.Pool = nil
		}
		fn := computing(t).withContext()
		t.repeat(callers, t.size, func(int) func() { return func() { fillGroup(task.NewGroup(ctx, env), t.size, &fn) } })
	}}, {name: "errgroup", run: withErrgroup(-1)}, {name: "errgroup, limit P", run: withErrgroup(perProc.workers())}}
}

// tenants times the callbacks of a Limited pool beside others that flood with ones 100 times as long. Its figure is multiplied by
// scale, so that with no others it is the time that a fair share would take.
func tenants(slow, scale int, blocking bool) func(*trial) {
	return func(t *trial) {
		workers, each, spend := defaultLimit, 20*time.Microsecond, func(d time.Duration) { compute(stepsIn(d)) }
		if blocking {
			workers, each, spend = 64, time.Millisecond, time.Sleep
		}
		n := t.size
		env, closePool := openPool(workers)
		defer closePool()
		for range slow {
			p := must(env.Pool.Limited(workers.workers()))
			defer func() { must(p.CancelPending()) }()
			for range n {
				check(p.Submit(func() { spend(100 * each) }))
			}
		}
		quick := must(env.Pool.Limited(workers.workers()))
		t.measure(func() {
			t.expect(n)
			for range n {
				check(quick.Submit(func() { spend(each); t.done.add(1) }))
			}
			check(quick.Wait(ctx))
		})
		t.figure *= float64(scale)
	}
}

func timerBesideALoop(t *trial) {
	env, closePool := openPool(defaultLimit)
	defer closePool()
	var last, longest atomic.Int64
	start := time.Now()
	tick := func() {
		now := int64(time.Since(start))
		gap := now - last.Swap(now)
		longest.Store(max(gap, longest.Load()))
	}
	timer := must(work.NewTimer(func(*work.Instance, *work.Timer) { tick() }, env))
	must(timer.Set(work.Schedule{Period: 20 * time.Millisecond, NoOverlap: true}))
	t.expect(t.size)
	check(task.For(ctx, env, t.size, func(int) error { compute(stepsIn(40 * time.Millisecond)); t.done.add(1); return nil }))
	check(timer.Close())
	check(timer.WaitForCallbacks(context.Background(), true))
	tick()
	t.figure = float64(longest.Load())
}

// manyTenants queues functions on Limited pools, so many for each, and times how long the workers take over them.
func manyTenants(each int) func(*trial) {
	return func(t *trial) {
		env, closePool := openPool(2)
		defer closePool()
		release := occupy(env, 2)
		var p *pool.Pool
		for i := range t.size {
			if i%each == 0 {
				p = must(env.Pool.Limited(1))
			}
			check(p.Submit(func() { t.done.add(1) }))
		}
		t.measure(func() {
			t.expect(t.size)
			release()
			check(env.Pool.Wait(ctx))
		})
	}
}

// occupy blocks n workers until release is called.
func occupy(env environ.CallbackEnviron, n int) (release func()) {
	started, gate := make(chan struct{}), make(chan struct{})
	for range n {
		check(env.Pool.Submit(func() { started <- struct{}{}; <-gate }))
		<-started
	}
	return func() { close(gate) }
}
