package model_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pgregory.net/rapid"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work"
)

// A world is the library's things, each beside its model.
type world struct {
	t       *rapid.T
	ctx     context.Context // once it ends, nothing of the test's blocks
	stop    context.CancelFunc
	cleanup []func() error

	step    int // counts the checks
	pools   []*poolModel
	aside   *poolModel // see populate
	groups  []*group
	sources []*source
	signals []*signal
	slots   throttleModel
	running []*run
	calls   []*call
	local   *work.Local[*workerValue]

	openValues             atomic.Int32 // of local
	deferred, wantDeferred atomic.Int32 // functions given to OnReturn that have run

	mu      sync.Mutex
	started []*run // since the last check
}

func newWorld(t *rapid.T) *world {
	w := &world{t: t}
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

func (w *world) populate() {
	// Continuations and throttled callbacks are queued by the end of another callback. In a
	// queue that is full or being swept that would be a race, so they get a pool aside.
	w.aside = w.newPool(2, -1)
	for range 1 + w.intn("more pools", 2) {
		w.addPool(w.drawPool())
	}
	w.groups = []*group{{}, {}}
	w.signals = w.newSignals()
	w.slots = w.newThrottle()
	w.local = w.newLocal()
}

func (w *world) everyPool() []*poolModel { return append([]*poolModel{w.aside}, w.pools...) }

// abandon ends everything, from whatever state a failure has left it in.
func (w *world) abandon() {
	for _, p := range w.everyPool() {
		w.t.Logf("%v: %+v", p, p.real.Stats())
	}
	w.stop()
	for _, end := range w.cleanup {
		if err := end(); err != nil {
			w.t.Errorf("cleaning up: %v", err)
		}
	}
}

// windDown closes the pools and ends the callbacks, after which no call may be left waiting.
func (w *world) windDown() {
	for _, p := range w.everyPool() {
		w.shutDown(p)
		w.check()
	}
	for len(w.running) > 0 {
		w.end(w.running[0], nil)
		w.check()
	}
	for ; w.slots.held > 0; w.check() {
		w.releaseSlot()
	}
	for _, s := range w.signals {
		for ; len(s.waiters) > 0; w.check() {
			s.signal()
		}
	}
	for _, c := range w.calls {
		w.t.Errorf("%s never returned", c.name)
	}
	same(w, "the values of a Local left open", w.openValues.Load(), 0)
}

// check ends a step: it lets the library settle, and compares it with the model.
func (w *world) check() {
	w.admitStarts()
	w.checkCalls()
	for _, p := range w.everyPool() {
		w.checkPool(p)
	}
	for _, s := range w.sources {
		w.checkOnCancel(s)
	}
	for _, r := range w.running {
		if r.ctx != nil {
			same(w, "the end of an Instance's context", r.ctx.Err() != nil, r.pool.ended() || r.member.covered)
		}
	}
	same(w, "the calls of OnReturn functions", w.deferred.Load(), w.wantDeferred.Load())
	w.step++
}

// tick lets one second pass. Every deadline is a whole number of them.
func (w *world) tick() {
	time.Sleep(time.Second)
	for _, s := range w.sources {
		if s.expire != nil && s.due.Equal(time.Now()) {
			s.expire()
		}
	}
}

func (w *world) intn(label string, n int) int { return rapid.IntRange(0, n-1).Draw(w.t, label) }
func (w *world) flip(label string) bool       { return rapid.Bool().Draw(w.t, label) }

// choose draws one of the items that fit, and skips the step if none does. A nil fits takes all.
func choose[T any](w *world, label string, items []T, fits func(T) bool) T {
	items = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return fits != nil && !fits(item) })
	if len(items) == 0 {
		w.t.Skip("no " + label)
	}
	item := items[len(items)-1-w.intn(label, len(items))] // rapid favours low numbers: the newest
	switch any(item).(type) {
	case fmt.Stringer, string, int, error:
		w.t.Logf("%s is %v", label, item)
	}
	return item
}

// oneOf takes one of several small steps.
func (w *world) oneOf(steps ...func()) { steps[w.intn("variant", len(steps))]() }

func same[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// expect checks an error, and reports whether it is nil.
func (w *world) expect(what string, got, want error) bool {
	w.t.Helper()
	if !errors.Is(got, want) {
		w.t.Fatalf("%s: got the error %v, want %v", what, got, want)
	}
	return got == nil
}

// when returns err if it applies, and otherwise nil.
func when(applies bool, err error) error {
	if applies {
		return err
	}
	return nil
}

// place is the model of an environment.
type place struct {
	pool  *poolModel
	level priority.Level
	group *group // or nil
}

func (w *world) drawLevel() priority.Level { return priority.Level(w.intn("level", 3) - 1) }

func (w *world) drawPlace() place {
	return place{choose(w, "pool", w.pools, nil), w.drawLevel(), choose(w, "group", append([]*group{nil}, w.groups...), nil)}
}

// closed reports whether nothing can be made here.
func (p place) closed() bool { return p.pool.closing() || p.group != nil && p.group.closed }

func (s *source) env() environ.CallbackEnviron {
	env := environ.CallbackEnviron{Pool: s.pool.real, Priority: s.level, OnCancel: func() { s.told.Add(1) }}
	if s.group != nil {
		env.CleanupGroup = &s.group.real
	}
	return env
}

// A call is one that may block, and so has a goroutine of its own.
type call struct {
	name   string
	over   func() (bool, error) // whether the model says that it has returned, and what
	after  func(error)          // if not nil, what its return does to the model
	cancel context.CancelFunc   // nil if its context does not end it at once
	result chan error
}

// begin starts a call. A panic or a Goexit in it becomes its result.
func (w *world) begin(name string, do func(context.Context) error, over func() (bool, error)) *call {
	ctx, cancel := context.WithCancel(w.ctx)
	c := &call{name: name, over: over, cancel: cancel, result: make(chan error, 1)}
	w.calls = append(w.calls, c)
	go func() {
		err := pool.ErrGoexit
		defer func() {
			if value := recover(); value != nil {
				err = value.(error)
			}
			c.result <- err
		}()
		err = do(ctx)
	}()
	return c
}

// until is the outcome of a call that returns nil once done is true.
func until(done func() bool) func() (bool, error) {
	return func() (bool, error) { return done(), nil }
}

func (c *call) String() string { return c.name }

func (w *world) checkCalls() {
	w.calls = slices.DeleteFunc(w.calls, func(c *call) bool {
		over, want := c.over()
		same(w, "the return of "+c.name, len(c.result) > 0, over)
		if over {
			w.expect(c.name, <-c.result, want)
			if c.after != nil {
				c.after(want)
			}
		}
		return over
	})
}

func (w *world) giveUp() {
	choose(w, "call", w.calls, func(c *call) bool { return c.cancel != nil }).giveUp()
}

func (c *call) giveUp() {
	c.cancel()
	c.over = func() (bool, error) { return true, context.Canceled }
}
