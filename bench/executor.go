package main

import (
	"context"
	"runtime"
	"strconv"

	"github.com/threadpool/threadpool/work"
)

// A job is a function body that a load submits many times.
type job struct {
	run   func()
	fresh bool // every submission allocates its closure
}

// A submitter submits one job once. Some vary the priority or delay with the
// turn; turn 0 is then the one that runs last.
type submitter func(turn int)

// An executor is an open pool, ours or a peer's, as the loads see it.
type executor struct {
	bind   func(job) submitter // adapts a job to the pool's signature, ahead of the timing
	submit func(func())        // for a load that makes its own closures; may be nil
	close  func()
	drain  func() // only where a later submission can overtake the earlier ones
}

// A contender opens executors. One whose queue has a fixed size makes it room long.
type contender struct {
	name string
	open func(room int) executor
}

// generousRoom is a buffer that seldom makes a producer wait.
const generousRoom = 1 << 16

// A load drives any contender, and leaves its figure in the trial.
type load func(*trial, contender)

// on returns a side for each contender.
func (l load) on(ours contender, peers ...contender) []side {
	var sides []side
	for _, c := range append([]contender{ours}, peers...) {
		sides = append(sides, side{name: c.name, run: func(t *trial) { l(t, c) }})
	}
	return sides
}

// A limit is the most workers that a pool may have.
type limit int

const (
	perProc      limit = 0 // GOMAXPROCS, when the pool opens
	defaultLimit limit = 500
)

func (l limit) workers() int {
	if l == perProc {
		return runtime.GOMAXPROCS(0)
	}
	return int(l)
}

func (l limit) String() string {
	if l == perProc {
		return "max P"
	}
	return "max " + strconv.Itoa(int(l))
}

// A source yields a job as a function of type F: the same one every time, or a
// new closure if the job is fresh. No side allocates just to adapt a signature.
type source[F any] struct {
	shared F
	fresh  func() F
}

func newSource[F any](j job, closure func() F) source[F] {
	if j.fresh {
		return source[F]{fresh: closure}
	}
	return source[F]{shared: closure()}
}

func (s *source[F]) next() F {
	if s.fresh != nil {
		return s.fresh()
	}
	return s.shared
}

func (j job) plain() source[func()] {
	if !j.fresh {
		return source[func()]{shared: j.run}
	}
	return newSource(j, func() func() { return func() { j.run() } })
}

func (j job) fallible() source[func() error] {
	return newSource(j, func() func() error { return func() error { j.run(); return nil } })
}

func (j job) withContext() source[func(context.Context) error] {
	return newSource(j, func() func(context.Context) error {
		return func(context.Context) error { j.run(); return nil }
	})
}

// asCallback yields j as the callback of a Work or a Timer.
func asCallback[Object any](j job) source[func(*work.Instance, Object)] {
	return newSource(j, func() func(*work.Instance, Object) {
		return func(*work.Instance, Object) { j.run() }
	})
}

// bindFunc is the bind of a pool that takes a func() and can refuse it.
func bindFunc(submit func(func()) error) func(job) submitter {
	return func(j job) submitter {
		fn := j.plain()
		return func(int) { check(submit(fn.next())) }
	}
}

// funcExecutor is a pool that takes a func() and can refuse it.
func funcExecutor(submit func(func()) error, closePool func()) executor {
	return executor{bind: bindFunc(submit), submit: func(fn func()) { check(submit(fn)) }, close: closePool}
}

// goExecutor is a pool that takes a func() and returns nothing.
func goExecutor(submit func(func()), closePool func()) executor {
	return executor{bind: bindGo(submit), submit: submit, close: closePool}
}

// bindGo is the bind of a pool that takes a func() and returns nothing.
func bindGo(submit func(func())) func(job) submitter {
	return func(j job) submitter {
		fn := j.plain()
		return func(int) { submit(fn.next()) }
	}
}

func nothing() {}
