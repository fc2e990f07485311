package conformance_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// kernel32 does not say when a call has blocked or a callback has been queued, so
// scenarios have to let time pass. For the library that time is synctest's, which
// moves only once everything has come to rest.
const (
	tick     = 4 * time.Millisecond
	settling = 15 * tick
	soon     = 300 * time.Millisecond // far enough off for the next call to come first
	grace    = 1500 * time.Millisecond
	patience = 30 * time.Second // only a scenario that is stuck uses it up
	never    = time.Hour
)

// A transcript is what a scenario saw, in order.
type transcript struct {
	echo func(note string) // optional

	mu    sync.Mutex
	notes []string
	ended bool
}

func (t *transcript) note(note string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	t.notes = append(t.notes, note)
	if t.echo != nil {
		t.echo(note)
	}
}

func (t *transcript) notef(format string, args ...any) { t.note(fmt.Sprintf(format, args...)) }

func (t *transcript) noteEither(cond bool, yes, no string) {
	if cond {
		t.note(yes)
	} else {
		t.note(no)
	}
}

func (t *transcript) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.notes)
}

// end returns the transcript, and keeps out the notes of callbacks that run only
// because the scenario is over and its gates have opened.
func (t *transcript) end() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	return strings.Join(t.notes, ", ")
}

// A stage is what a scenario runs on: a driver, a transcript, and ways to order
// events.
type stage struct {
	driver
	*transcript
	over chan struct{} // closed when the scenario has ended or run out of patience
}

// play runs a scenario and returns its transcript.
func play(sc scenario, d driver, t *transcript) string {
	s := &stage{d, t, make(chan struct{})}
	defer close(s.over)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		sc.run(s)
	}()
	select {
	case <-ended:
	case <-time.After(patience):
		t.note("stuck")
	}
	return t.end()
}

// within reports whether cond comes to hold in about the given time. It counts
// ticks instead of reading the clock, so that a busy machine is given longer.
func (s *stage) within(limit time.Duration, cond func() bool) bool {
	for range limit / tick {
		if cond() {
			return true
		}
		select {
		case <-time.After(tick):
		case <-s.over:
			runtime.Goexit()
		}
	}
	return cond()
}

func (s *stage) until(cond func() bool) { s.within(never, cond) }
func (s *stage) pause(d time.Duration)  { s.within(d, func() bool { return false }) }
func (s *stage) settle()                { s.pause(settling) }

// noted is the condition that the transcript has at least n notes.
func (s *stage) noted(n int) func() bool {
	return func() bool { return s.len() >= n }
}

// await waits for the nth note, and then long enough for a stray one to show.
func (s *stage) await(n int) {
	s.until(s.noted(n))
	s.settle()
}

func (s *stage) noting(note string) func() { return func() { s.note(note) } }
func (s *stage) says(note string) callback { return func(call) { s.note(note) } }

// start makes a call on another goroutine and gives it time to block.
func (s *stage) start(fn func()) (returned func() bool) {
	var begun, done atomic.Bool
	go func() {
		begun.Store(true)
		fn()
		done.Store(true)
	}()
	s.until(begun.Load)
	s.settle()
	return done.Load
}

// sized returns the environment of a new pool with these bounds.
func (s *stage) sized(minimum, maximum int) environment {
	p := s.newPool()
	p.setMax(maximum)
	p.setMin(minimum)
	return environment{pool: p}
}

func (s *stage) serial() environment { return s.sized(1, 1) }

// held returns the environment of a serial pool whose worker stands at a gate.
func (s *stage) held() (environment, *gate) {
	env, g := s.serial(), s.newGate()
	g.fill(env, 1)
	return env, g
}

// A counter counts callbacks.
type counter struct{ atomic.Int64 }

func (c *counter) count(call) { c.Add(1) }

func (c *counter) reached(n int64) func() bool {
	return func() bool { return c.Load() >= n }
}

// A gate keeps callbacks running until it is opened.
type gate struct {
	s       *stage
	arrived counter
	opened  chan struct{}
}

func (s *stage) newGate() *gate { return &gate{s: s, opened: make(chan struct{})} }

func (g *gate) block(c call) {
	g.arrived.count(c)
	select {
	case <-g.opened:
	case <-g.s.over:
	}
}

// then returns a callback that blocks and then goes on to next.
func (g *gate) then(next callback) callback {
	return func(c call) {
		g.block(c)
		next(c)
	}
}

func (g *gate) awaitArrivals(n int64) { g.s.until(g.arrived.reached(n)) }

// fill occupies n more workers, one at a time.
func (g *gate) fill(env environment, n int) {
	for range n {
		next := g.arrived.Load() + 1
		g.s.submit(env, g.block)
		g.awaitArrivals(next)
	}
}

func (g *gate) open() { close(g.opened) }

// release opens the gate and says so.
func (g *gate) release() {
	g.s.note("released")
	g.open()
}

// openDuring opens the gate once fn has blocked or returned, and waits for fn.
func (g *gate) openDuring(fn func()) {
	returned := g.s.start(fn)
	g.open()
	g.s.until(returned)
}

// releaseDuring is openDuring with notes. A call that waits for the callbacks at
// the gate leaves "released, returned".
func (g *gate) releaseDuring(fn func()) {
	returned := g.s.start(func() {
		fn()
		g.s.note("returned")
	})
	g.release()
	g.s.until(returned)
}
