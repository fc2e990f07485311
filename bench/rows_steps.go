package main

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// stepRows are about short parallel steps that follow one another. A figure is for one step, and our pools have their defaults.
func stepRows() []row {
	var rows []row
	add := func(name string, ratio float64, sides []side) {
		rows = append(rows, row{name: name, sides: sides, size: 1, target: target{ratio: ratio, oneProcRatio: 0.9}, skip: reusing | otherSizes})
	}
	const µs = time.Microsecond
	for _, l := range []struct {
		total time.Duration
		ratio float64
	}{{5 * µs, 1.3}, {10 * µs, 1.3}, {20 * µs, 1.7}, {50 * µs, 1.7}, {2000 * µs, 0.97}} {
		add(fmt.Sprintf("Steps: ForRange of %v in all", l.total), l.ratio, steps{work: onlyComputing(l.total)}.sides())
	}
	add("Steps: For of 30µs in all", 1.5, steps{work: onlyComputing(30 * µs), byIndex: true}.sides())
	add("Steps: matrix times vector", 1.6, steps{work: matrixTimesVector}.sides())
	add("Steps: stencil sweep", 1.6, steps{work: stencilSweep}.sides())
	for _, total := range []time.Duration{10 * µs, 50 * µs} {
		add(fmt.Sprintf("Steps: ForRange of %v, 12 callers", total), 0.9, steps{work: onlyComputing(total), callers: 12}.sides())
		add(fmt.Sprintf("Steps: ForRange of %v, two pools in turn", total), 0.9, steps{work: onlyComputing(total), pools: 2}.sides())
	}
	for _, total := range []time.Duration{30 * µs, 200 * µs} {
		add(fmt.Sprintf("Steps: CPU time for a loop of %v every 2 ms", total), 0.85, steps{work: onlyComputing(total), pause: 2000 * µs}.sides())
	}
	for _, g := range []struct {
		size  int
		each  time.Duration
		ratio float64
	}{{3, 100, 1.1}, {10, 100, 1.6}, {10, 2 * µs, 1.5}} {
		name, sides := fmt.Sprintf("Groups of %d closures of %v", g.size, g.each), groupsOf(g.each, 1, false)
		rows = append(rows, row{name: name, sides: sides, size: g.size, target: target{ratio: g.ratio, oneProcRatio: 0.9}, skip: otherSizes}, row{
			name:  name + ", on the default pool",
			sides: []side{groupsOf(g.each, 1, true)[0], {name: "a private pool", run: sides[0].run}},
			size:  g.size, target: target{ratio: 0.83}, skip: otherSizes,
		})
	}
	return append(rows, row{
		name:  "One future, with Join(nil)",
		sides: versus(calls(1, 1), ourWay(defaultLimit, byJoin), batches(1, 1), channelPool(perProc)), target: target{ratio: 2},
	}, row{
		name:  "Median delay to start, from a producer that computes for 200 µs",
		sides: arrivals(200*µs, 0.5).on(ourPool(defaultLimit), channelPool(perProc)), size: 200, target: target{ratio: 2.5},
		skip: reusing | oneProc | busyCore,
	})
}

func byJoin(env environ.CallbackEnviron, j job) submitter {
	fn := newSource(j, func() func(*work.Instance) (int, error) {
		return func(*work.Instance) (int, error) { j.run(); return 0, nil }
	})
	return func(int) { must(task.Run(env, fn.next()).Join(nil)) }
}

// A kernel is the work of one step, for one caller: n indices, a body for a span of them, and what follows the step.
type kernel struct {
	n     int
	span  func(lo, hi int)
	after func()
}

// onlyComputing has 256 indices that only compute.
func onlyComputing(total time.Duration) func() kernel {
	const n = 256
	return func() kernel {
		all := stepsIn(total)
		return kernel{n, func(lo, hi int) { compute(all*hi/n - all*lo/n) }, nothing}
	}
}

func matrixTimesVector() kernel {
	const n = 256
	matrix, x, y := slices.Repeat([]float32{1.0 / n}, n*n), slices.Repeat([]float32{1}, n), make([]float32, n)
	return kernel{n, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			var sum float32
			for j, a := range matrix[i*n : (i+1)*n] {
				sum += a * x[j]
			}
			y[i] = sum
		}
	}, func() { x, y = y, x }}
}

func stencilSweep() kernel {
	const n = 192
	from, to := slices.Repeat([]float32{1}, (n+2)*n), slices.Repeat([]float32{1}, (n+2)*n)
	return kernel{n, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			above, here, below, out := from[i*n:][:n], from[(i+1)*n:][:n], from[(i+2)*n:][:n], to[(i+1)*n:][:n]
			for j := 1; j < n-1; j++ {
				out[j] = (above[j] + below[j] + here[j-1] + here[j+1]) / 4
			}
		}
	}, func() { from, to = to, from }}
}

// steps describes a load of loops.
type steps struct {
	work           func() kernel
	callers, pools int           // 1 if unset
	byIndex        bool          // every side calls the body for one index at a time
	pause          time.Duration // if set it comes between steps, and the figure is processor time
}

// measure times a way to run one step, given the count and the body. A step counts only if the spans add up.
func (s steps) measure(t *trial, newLoop func() func(n int, span func(lo, hi int))) {
	const scale = 1 << 10 // an operation is a step, and each index counts as an equal part of scale of them
	covered := new(tally)
	t.repeat(max(s.callers, 1), 1, func(int) func() {
		k, loop := s.work(), newLoop()
		span := func(lo, hi int) {
			k.span(lo, hi)
			covered.add(scale*hi/k.n - scale*lo/k.n)
		}
		return func() {
			loop(k.n, span)
			k.after()
			time.Sleep(s.pause)
		}
	})
	t.done.add(int(covered.total() / scale))
	if s.pause > 0 {
		t.figure = t.cpu
	}
}

func (s steps) sides() []side {
	peer := func(name string, loop func(parts int, part func(i int))) side {
		return side{name: name, run: func(t *trial) { s.split(t, loop) }}
	}
	return []side{{name: ourName, run: s.ours}, {name: "a plain loop", run: func(t *trial) {
		s.measure(t, func() func(int, func(int, int)) { return func(n int, span func(int, int)) { s.each(0, n, span) } })
	}}, peer("goroutines", func(parts int, part func(int)) { inParallel(parts, part) }), peer("errgroup", func(parts int, part func(int)) {
		var g errgroup.Group
		for i := range parts {
			g.Go(func() error { part(i); return nil })
		}
		check(g.Wait())
	}), {name: "channel", run: func(t *trial) {
		queue, stop := startChannelPool(perProc.workers(), generousRoom, false)
		defer stop()
		s.split(t, func(parts int, part func(int)) {
			var all sync.WaitGroup
			all.Add(parts)
			for i := range parts {
				queue <- func() { part(i); all.Done() }
			}
			all.Wait()
		})
	}}}
}

func (s steps) each(lo, hi int, span func(lo, hi int)) {
	if !s.byIndex {
		span(lo, hi)
		return
	}
	for i := lo; i < hi; i++ {
		span(i, i+1)
	}
}

// split measures a peer that is given one equal part for each processor.
func (s steps) split(t *trial, loop func(parts int, part func(i int))) {
	parts := perProc.workers()
	s.measure(t, func() func(int, func(int, int)) {
		return func(n int, span func(int, int)) {
			loop(parts, func(i int) {
				lo, hi := share(n, i, parts)
				s.each(lo, hi, span)
			})
		}
	})
}

func (s steps) ours(t *trial) {
	envs := make([]environ.CallbackEnviron, max(s.pools, 1))
	for i := range envs {
		env, closePool := openPool(defaultLimit)
		defer closePool()
		envs[i] = env
	}
	s.measure(t, func() func(int, func(int, int)) {
		turn := 0
		return func(n int, span func(int, int)) {
			turn++
			if env := envs[turn%len(envs)]; s.byIndex {
				check(task.For(ctx, env, n, func(i int) error { span(i, i+1); return nil }))
			} else {
				check(task.ForRange(ctx, env, n, func(lo, hi int) error { span(lo, hi); return nil }))
			}
		}
	})
}
