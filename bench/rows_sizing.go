package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A crowd counts the callbacks that are under way, and the most that have been.
type crowd struct{ running, peak atomic.Int64 }

func (c *crowd) enter() {
	for now, peak := c.running.Add(1), c.peak.Load(); now > peak && !c.peak.CompareAndSwap(peak, now); {
		peak = c.peak.Load()
	}
}

func (c *crowd) leave() { c.running.Add(-1) }

// A shift is one sample of a sizing row: a backlog that lasts for longer than the sample does.
type shift struct {
	crowd
	start    time.Time
	span     time.Duration
	over     atomic.Bool
	progress atomic.Int64 // in thousandths of a callback
	file     *os.File
	turns    chan struct{} // see phases
}

const (
	shiftSpans = 133 // a shift lasts two seconds
	nap        = 5 * time.Millisecond
	fileSize   = 256 << 10
	busyOthers = 4 // goroutines that compute beside the pool
)

// compute gives up once the shift is over. It counts as this many thousandths of a callback.
func (s *shift) compute(d time.Duration, worth int64) {
	parts := int64(max(d/time.Millisecond, 1))
	for i := int64(0); i < parts && !s.over.Load(); i++ {
		compute(stepsIn(d) / int(parts))
		s.progress.Add(worth / parts)
	}
}

func (s *shift) sleep(worth int64) {
	time.Sleep(nap)
	s.progress.Add(worth)
}

// phases sleeps in the first half of the shift and computes in the second, or the other way round. A sleep
// counts for so little that the two halves weigh about the same. No one size suits both, so the peer gets the
// best of each: its computing callbacks take turns, as if it had been resized.
func (s *shift) phases(sleepFirst bool) {
	if time.Since(s.start) < s.span/2 == sleepFirst {
		s.sleep(int64(10 * runtime.GOMAXPROCS(0)))
		return
	}
	if s.turns != nil {
		s.turns <- struct{}{}
		defer func() { <-s.turns }()
	}
	s.compute(time.Millisecond, 1000)
}

func (s *shift) hashFile() {
	file, hash := must(os.Open(s.file.Name())), sha256.New()
	var buffer [16 << 10]byte
	must(io.CopyBuffer(hash, io.LimitReader(file, fileSize), buffer[:]))
	check(file.Close())
	s.progress.Add(1000)
}

// sizingRows run the default settings against a channel pool of the size that suits each load.
func sizingRows() (rows []row) {
	procs := runtime.GOMAXPROCS(0)
	computing := func(d time.Duration) func(*shift) { return func(s *shift) { s.compute(d, 1000) } }
	loads := []struct {
		name    string
		body    func(*shift)
		workers int
		each    time.Duration // of the shift, at the least
	}{
		{"compute for 50 µs", computing(50 * time.Microsecond), procs, 40 * time.Microsecond / time.Duration(procs)},
		{"compute for 1 ms", computing(time.Millisecond), procs, 100 * time.Microsecond / time.Duration(procs)},
		{"compute for 200 ms", computing(200 * time.Millisecond), procs, time.Millisecond},
		{"sleep for 5 ms", func(s *shift) { s.sleep(1000) }, 500, nap / 500},
		{"compute, sleep, compute", func(s *shift) {
			s.compute(150*time.Microsecond, 500)
			s.sleep(0)
			s.compute(150*time.Microsecond, 500)
		}, 24 * procs, 100 * time.Microsecond / time.Duration(procs)},
		{"sleep, then compute for 1 ms", func(s *shift) { s.sleep(0); s.compute(time.Millisecond, 1000) }, 8 * procs, 100 * time.Microsecond / time.Duration(procs)},
		{"sleep at first, compute later", func(s *shift) { s.phases(true) }, 500, nap / 500},
		{"compute at first, sleep later", func(s *shift) { s.phases(false) }, 500, nap / 500},
		{"read and hash a file", (*shift).hashFile, procs, 50 * time.Microsecond / time.Duration(procs)},
	}
	for _, others := range []int{0, busyOthers} {
		for _, l := range loads {
			peer := channelPool(limit(l.workers))
			peer.name = fmt.Sprint("channel of ", l.workers)
			r := row{
				name: "Callbacks that " + l.name, sides: backlog(l.body, l.each, others).on(ourPool(defaultLimit), peer),
				target: target{ratio: 0.9}, sizing: true, skip: ^base,
			}
			if others > 0 {
				r.name, r.target.ratio = r.name+", beside busy goroutines", 0.7
			}
			rows = append(rows, r)
		}
	}
	rows = slices.Concat(rows, burstRows(), sleeperRows())
	return append(rows, row{
		name:  "Slowest of 10,000 Submits, beside 50 busy goroutines",
		sides: load(slowestSubmit).on(ourPool(perProc), channelPool(perProc)), size: 10_000, skip: ^base,
	}, row{
		name:  "Barrier of 100, beside 50 busy goroutines",
		sides: barrierBeside(50).on(ourPool(defaultLimit), channelPool(defaultLimit)), size: 100, skip: ^base,
		target: target{atMost: float64(time.Second)},
	}, row{
		name:  "30 ms of high-priority work, beside endless low-priority work",
		sides: []side{{name: ourName, run: urgentBesideEndless}}, size: 30, skip: ^base,
		target: target{atMost: float64(150 * time.Millisecond)},
	})
}

// backlog measures the time for each callback, the most at once, and a bystander's round trip.
func backlog(body func(*shift), each time.Duration, others int) load {
	return func(t *trial, c contender) {
		s := &shift{span: shiftSpans * t.span, file: must(os.CreateTemp("", "bench"))}
		defer func() { check(os.Remove(s.file.Name())) }()
		must(s.file.Write(make([]byte, fileSize)))
		check(s.file.Close())
		if stepTime(); c.name != ourName {
			s.turns = make(chan struct{}, runtime.GOMAXPROCS(0))
		}
		n := int(s.span/each) + 1
		e := c.open(n)
		defer t.awaitStragglers()
		defer e.close()
		submit := e.bind(job{run: func() {
			if !s.over.Load() {
				s.enter()
				body(s)
				s.leave()
			}
			t.done.add(1)
		}})
		stopEcho := timeRoundTrips()
		t.expect(n)
		s.start = time.Now()
		var ended sync.WaitGroup
		ended.Add(1)
		time.AfterFunc(s.span, func() {
			t.figure = float64(time.Since(s.start)) * 1000 / float64(max(s.progress.Load(), 1))
			s.over.Store(true)
			ended.Done()
		})
		for range n {
			submit(0)
		}
		defer keepBusy(others)()
		ended.Wait()
		t.peak, t.roundTrip = float64(s.peak.Load()), stopEcho()
	}
}

// keepBusy starts n goroutines that compute until stop is called.
func keepBusy(n int) (stop func()) {
	var over atomic.Bool
	var all sync.WaitGroup
	for range n {
		all.Go(func() {
			for !over.Load() {
				compute(100)
			}
		})
	}
	return func() { over.Store(true); all.Wait() }
}

// timeRoundTrips sends a byte round a loopback connection every few milliseconds. It returns the median of
// the round trips that such a client would see, had it sent on time even while an answer was late.
func timeRoundTrips() (stop func() (median float64)) {
	const gap = 5 * time.Millisecond
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	client := must(net.Dial("tcp", listener.Addr().String()))
	server := must(listener.Accept())
	check(listener.Close())
	var over atomic.Bool
	var all sync.WaitGroup
	var trips []float64
	all.Go(func() {
		for b := make([]byte, 1); must(server.Read(b)) == 1 && b[0] == 0; {
			must(server.Write(b))
		}
	})
	all.Go(func() {
		for b := make([]byte, 1); len(trips) == 0 || !over.Load(); time.Sleep(gap) {
			start := time.Now()
			must(client.Write(b))
			must(client.Read(b))
			for took, i := time.Since(start), time.Duration(0); i <= took; i += gap {
				trips = append(trips, float64(took))
			}
		}
		must(client.Write([]byte{1}))
	})
	return func() float64 {
		over.Store(true)
		all.Wait()
		check(client.Close())
		check(server.Close())
		return percentile(trips, 50)
	}
}

// slowestSubmit starts a fresh time slice, in which the submissions fit unless one gives up the processor.
func slowestSubmit(t *trial, c contender) {
	e := c.open(t.size)
	defer t.awaitStragglers()
	defer e.close()
	submit := e.bind(t.tinyJob())
	t.expect(t.size)
	defer keepBusy(50)()
	runtime.Gosched()
	for range t.size {
		start := time.Now()
		submit(0)
		t.figure = max(t.figure, float64(time.Since(start)))
	}
}

// barrierBeside times a barrier on a new pool, beside some busy goroutines.
func barrierBeside(others int) load {
	return func(t *trial, c contender) {
		e := c.open(t.size)
		defer e.close()
		var met, ended sync.WaitGroup
		met.Add(t.size)
		ended.Add(t.size)
		t.expect(t.size)
		defer keepBusy(others)()
		runtime.Gosched()
		start := time.Now()
		var arrived atomic.Int64
		submit := e.bind(job{run: func() {
			if int(arrived.Add(1)) == t.size {
				t.figure = float64(time.Since(start))
			}
			met.Done()
			met.Wait()
			t.done.add(1)
			ended.Done()
		}})
		for range t.size {
			submit(0)
		}
		ended.Wait()
	}
}

func urgentBesideEndless(t *trial) {
	p, steps := must(pool.New()), stepsIn(time.Millisecond)
	for range 10_000 {
		check(p.SubmitPriority(priority.Low, func() { compute(steps) }))
	}
	time.Sleep(10 * t.span)
	var urgent sync.WaitGroup
	urgent.Add(t.size)
	t.expect(t.size)
	start := time.Now()
	for range t.size {
		check(p.SubmitPriority(priority.High, func() { compute(steps); t.done.add(1); urgent.Done() }))
	}
	urgent.Wait()
	t.figure = float64(time.Since(start))
	must(p.CancelPending())
	check(p.Close())
}

// burstRows are about how fast a pool grows, when it is new and when it has seen a burst before.
func burstRows() []row {
	alone := func(run func(*trial)) []side { return []side{{name: ourName, run: run}} }
	few := target{atMost: float64(25 * runtime.GOMAXPROCS(0))}
	sleep := func(d, thenCompute time.Duration) func() {
		return func() { time.Sleep(d); compute(stepsIn(thenCompute)) }
	}
	return []row{{
		name:  "Most at once in a first burst that sleeps for 1 ms, then computes for 5 ms",
		sides: alone(lastBurst(1, sleep(time.Millisecond, 5*time.Millisecond))), size: 300, unit: callbackCount, target: few, skip: ^base,
	}, {
		name:  "Most at once in a first burst that sleeps for 1 ms, then computes for 50 ms",
		sides: alone(lastBurst(1, sleep(time.Millisecond, 50*time.Millisecond))), size: 100, unit: callbackCount, target: few, skip: ^base,
	}, {
		name:  "Most at once in a second burst that sleeps for 25 ms, then computes for 5 ms",
		sides: alone(lastBurst(2, sleep(25*time.Millisecond, 5*time.Millisecond))), size: 300, unit: callbackCount, target: few, skip: ^base,
	}, {
		name:  "First barrier of 500",
		sides: barrierBeside(0).on(ourPool(defaultLimit)), size: 500, skip: ^base,
		target: target{atMost: float64(50 * time.Millisecond)},
	}}
}

// lastBurst runs some bursts on a new pool, with a pause after each, and counts the most callbacks at once in the last.
func lastBurst(bursts int, body func()) func(*trial) {
	return func(t *trial) {
		env, closePool := openPool(defaultLimit)
		defer closePool()
		stepTime()
		for range bursts {
			var c crowd
			t.expect(t.size)
			for range t.size {
				check(env.Pool.Submit(func() { c.enter(); body(); c.leave(); t.done.add(1) }))
			}
			check(env.Pool.Wait(ctx))
			t.figure = float64(c.peak.Load())
			time.Sleep(20 * t.span)
		}
	}
}

// sleeperRows are the load that ants is known for: a great many workers, all asleep.
func sleeperRows() (rows []row) {
	const workers limit = 40_000
	sleepers := func(run func(n int, body func())) func(*trial) {
		return func(t *trial) {
			t.measure(func() {
				t.expect(t.size)
				run(t.size, func() { time.Sleep(10 * time.Millisecond); t.done.add(1) })
			})
		}
	}
	onAnts := sleepers(func(n int, body func()) {
		e := antsPool(workers).open(n)
		defer e.close()
		var all sync.WaitGroup
		all.Add(n)
		fn := func() { body(); all.Done() }
		for range n {
			e.submit(fn)
		}
		all.Wait()
	})
	for _, way := range []struct {
		name string
		run  func(env environ.CallbackEnviron, n int, body func())
	}{
		{"Submit", func(env environ.CallbackEnviron, n int, body func()) {
			for range n {
				check(env.Pool.Submit(body))
			}
		}},
		{"a Queue", func(env environ.CallbackEnviron, n int, body func()) {
			q := must(work.NewQueue(func(*work.Instance, int) { body() }, env))
			for i := range n {
				check(q.Submit(i))
			}
		}},
		{"a Group", func(env environ.CallbackEnviron, n int, body func()) {
			g, fn := task.NewGroup(ctx, env), func(context.Context) error { body(); return nil }
			for range n {
				g.Go(fn)
			}
			check(g.Wait())
		}},
		{"For", func(env environ.CallbackEnviron, n int, body func()) {
			check(task.For(ctx, env, n, func(int) error { body(); return nil }))
		}},
	} {
		ours := func(t *trial) {
			env, closePool := openPool(workers)
			defer closePool() // not timed, since ants does not wait for its workers to end
			sleepers(func(n int, body func()) {
				way.run(env, n, body)
				check(env.Pool.Wait(ctx))
			})(t)
		}
		rows = append(rows, row{
			name:  "300,000 sleeps of 10 ms on 40,000 workers, through " + way.name,
			sides: []side{{name: ourName, run: ours}, {name: "ants", run: onAnts}},
			size:  300_000, target: target{ratio: 0.95}, skip: ^base,
		})
	}
	return rows
}
