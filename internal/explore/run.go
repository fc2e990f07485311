//go:build explore

package explore

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/petermattis/goid"

	"github.com/threadpool/threadpool/internal/xsync"
)

const (
	maxSteps = 200_000        // beyond which a run counts as a livelock
	patience = 24 * time.Hour // of the bubble's time, beyond which it counts as hung
)

// Run is one execution of a scenario.
type Run struct {
	strategy strategy
	taken    schedule
	steps    int          // written by the current goroutine, or while all are blocked
	current  atomic.Int64 // the id of the goroutine that may take steps
	arrived  chan struct{}

	mu      sync.Mutex
	waiting []*waiter
	failure string
}

// A waiter is a goroutine that is about to take a step.
type waiter struct {
	id       int64
	blocked  *atomic.Bool
	spinning bool
	resume   chan struct{}
}

// A strategy chooses the order of steps.
type strategy interface {
	// interrupt reports whether to choose at this step although the current goroutine could go on.
	interrupt(step int) bool
	// choose returns the index of the goroutine that takes the step. The first is the default.
	choose(step int, candidates []*waiter, why reason) int
}

// reason is why there is a choice.
type reason int

const (
	blocked     reason = iota // the current goroutine cannot go on
	interrupted               // it can, and is the first candidate
	spun                      // it waits for another, and is the last candidate
)

// Check fails the run unless ok is true.
func (r *Run) Check(ok bool, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !ok && r.failure == "" {
		r.failure = fmt.Sprintf(format, args...)
	}
}

// Together runs each function on a goroutine of its own, and waits for them.
func (r *Run) Together(fns ...func()) {
	var all sync.WaitGroup
	all.Add(len(fns))
	for _, fn := range fns {
		xsync.Go(func() { fn(); all.Done() })
	}
	all.Wait()
	(*scheduler)(r).Step(nil)
}

// Settle returns once no other goroutine can take a step.
func (r *Run) Settle() {
	time.Sleep(time.Nanosecond)
	(*scheduler)(r).Step(nil)
}

// scheduler is Run as package xsync sees it.
type scheduler Run

func (s *scheduler) Step(blocked *atomic.Bool) {
	id := goid.Get()
	if id == s.current.Load() && s.steps < maxSteps && (blocked == nil || !blocked.Load()) && !s.strategy.interrupt(s.steps) {
		s.steps++
		return
	}
	s.wait(&waiter{id: id, blocked: blocked})
}

func (s *scheduler) Spin() { s.wait(&waiter{id: goid.Get(), spinning: true}) }

func (s *scheduler) wait(w *waiter) {
	w.resume = make(chan struct{})
	s.mu.Lock()
	s.waiting = append(s.waiting, w)
	s.mu.Unlock()
	s.announce()
	<-w.resume
}

func (s *scheduler) announce() {
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *scheduler) Run(fn func()) {
	defer func() {
		if value := recover(); value != nil {
			s.Fail(fmt.Sprint("panic: ", value))
		}
	}()
	s.Step(nil)
	fn()
}

func (s *scheduler) Fail(why string) {
	(*Run)(s).Check(false, "%s\n%s", why, debug.Stack())
	s.announce()
	select {}
}

// execute runs the scenario once. After a failure its goroutines stay blocked for good.
func execute(t *testing.T, s strategy, scenario func(*Run)) (r *Run) {
	r = &Run{strategy: s}
	defer func() {
		value := recover() // synctest's, if goroutines remain
		r.Check(value == nil, "%v", value)
	}()
	defer xsync.Schedule((*scheduler)(r))()
	synctest.Test(t, func(*testing.T) {
		r.arrived = make(chan struct{}, 1)
		var ended atomic.Bool
		xsync.Go(func() { scenario(r); ended.Store(true); (*scheduler)(r).announce() })
		for synctest.Wait(); r.failure == "" && (r.resumeOne() || !ended.Load() && r.letTimePass()); {
			synctest.Wait()
		}
	})
	return r
}

// resumeOne lets one goroutine take a step, and reports false if none can.
func (r *Run) resumeOne() bool {
	current := r.current.Swap(0)
	candidates := slices.DeleteFunc(slices.Clone(r.waiting), func(w *waiter) bool { return w.blocked != nil && w.blocked.Load() })
	if r.Check(r.steps < maxSteps, "livelock: no end after %d steps", maxSteps); len(candidates) == 0 || r.steps >= maxSteps {
		return false
	}
	// Round robin, in order of creation, from the current goroutine on.
	slices.SortFunc(candidates, func(a, b *waiter) int { return cmp.Compare(uint64(a.id-current), uint64(b.id-current)) })
	why := blocked
	if first := candidates[0]; first.id == current && first.spinning {
		why, candidates = spun, append(candidates[1:], first)
	} else if first.id == current {
		why = interrupted
	}
	choice := r.strategy.choose(r.steps, candidates, why)
	if choice != 0 {
		r.taken = append(r.taken, deviation{r.steps, choice})
	}
	w := candidates[choice]
	r.waiting = slices.DeleteFunc(r.waiting, func(other *waiter) bool { return other == w })
	r.steps++
	r.current.Store(w.id)
	close(w.resume)
	return true
}

// letTimePass waits for a timer to set a goroutine going, and fails the run if none does.
func (r *Run) letTimePass() bool {
	select {
	case <-r.arrived:
	default:
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case <-r.arrived:
		return true
	case <-timeout.C:
		r.Check(false, "hang: no goroutine can take a step")
		return false
	}
}
