package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// A shift is one sample of a sizing row: a backlog that lasts for longer than the sample does.
type shift struct {
	start         time.Time
	span          time.Duration
	over          atomic.Bool
	running, peak atomic.Int64
	progress      atomic.Int64 // in thousandths of a callback
	file          *os.File
	turns         chan struct{} // see phases
}

const (
	shiftSpans = 133 // a shift lasts two seconds
	nap        = 5 * time.Millisecond
	fileSize   = 256 << 10
	busyOthers = 4 // goroutines that compute beside the pool
)

// compute gives up once the shift is over. It counts as this many thousandths of a callback.
func (s *shift) compute(d time.Duration, worth int64) {
	slices := int64(max(d/time.Millisecond, 1))
	for i := int64(0); i < slices && !s.over.Load(); i++ {
		compute(stepsIn(d) / int(slices))
		s.progress.Add(worth / slices)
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
	return append(rows, row{
		name:  "Slowest of 10,000 Submits, beside 50 busy goroutines",
		sides: load(slowestSubmit).on(ourPool(perProc), channelPool(perProc)), size: 10_000, skip: ^base,
	}, row{
		name:  "Barrier of 100, beside 50 busy goroutines",
		sides: load(busyBarrier).on(ourPool(defaultLimit), channelPool(defaultLimit)), size: 100, skip: ^base,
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
				for now, peak := s.running.Add(1), s.peak.Load(); now > peak && !s.peak.CompareAndSwap(peak, now); {
					peak = s.peak.Load()
				}
				body(s)
				s.running.Add(-1)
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

func busyBarrier(t *trial, c contender) {
	e := c.open(t.size)
	defer e.close()
	var met, ended sync.WaitGroup
	met.Add(t.size)
	ended.Add(t.size)
	t.expect(t.size)
	defer keepBusy(50)()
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
