package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/waitable"
)

// An activity uses a site for a moment, and books the callbacks that it has queued. It may leave
// them to run, but leaves nothing armed or held back, since the pool may be closed next.
type activity func(*site, *rand.Rand) error

var mixedLoad = []activity{
	functions, groupedWork, timers, waits, pipeIO, futures, forkJoin, loops, throttled, calls, resize, cancelPending,
	queues, keyedQueues, operations, streams, mergedQueues, tenants,
}

func functions(s *site, rng *rand.Rand) (err error) {
	for range rng.IntN(64) {
		err = errors.Join(err, s.book(1, s.pool.SubmitPriority(s.env(rng).Priority, s.callback)))
	}
	return errors.Join(err, s.book(1, s.pool.SubmitContext(context.Background(), s.env(rng).Priority, s.callback)))
}

func groupedWork(s *site, rng *rand.Rand) error {
	env := s.env(rng)
	env.CleanupGroup = new(environ.CleanupGroup)
	w, err := work.New(func(*work.Instance, *work.Work) { s.callback() }, env)
	if err != nil {
		return err
	}
	n := rng.Uint64N(200)
	return errors.Join(
		s.book(n, w.SubmitN(int(n))),
		s.book(1, work.Submit(func(i *work.Instance) { i.OnReturn(s.callback) }, env)),
		env.CleanupGroup.CloseMembers(context.Background(), rng.IntN(2) == 0),
	)
}

// rearm sets a Timer or a Wait a few times, and books the settings that were not prevented.
func (s *site) rearm(rng *rand.Rand, set func(time.Duration) (bool, error), stop func() bool) error {
	var fired uint64
	for range 4 {
		prevented, err := set(time.Duration(rng.IntN(3)) * 20 * time.Microsecond)
		if err != nil {
			return err
		}
		if !prevented {
			fired++
		}
	}
	if time.Sleep(time.Duration(rng.IntN(2)) * 40 * time.Microsecond); stop() {
		fired--
	}
	return s.book(fired, nil)
}

func timers(s *site, rng *rand.Rand) error {
	t, err := work.NewTimer(func(*work.Instance, *work.Timer) { s.callback() }, s.env(rng))
	if err != nil {
		return err
	}
	set := func(d time.Duration) (bool, error) { return t.Set(work.Schedule{After: d}) }
	return errors.Join(s.rearm(rng, set, t.Stop), t.Close())
}

func waits(s *site, rng *rand.Rand) error {
	w, err := work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) { s.callback() }, s.env(rng))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	event := waitable.NewAutoResetEvent()
	go func() { event.Set(); cancel() }()
	waitables := []waitable.Waitable{event, waitable.Context(ctx), waitable.Chan(ctx.Done())}
	set := func(d time.Duration) (bool, error) { return w.Set(pick(rng, waitables), d) }
	return errors.Join(s.rearm(rng, set, w.Stop), w.Close())
}

// pipeIO reads a pipe twice. The second read meets the end of the pipe, or an abort.
func pipeIO(s *site, rng *rand.Rand) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	o, err := work.NewIO(r, func(*work.Instance, *work.IO, work.Completion) { s.callback() }, s.env(rng))
	if err != nil {
		return errors.Join(err, r.Close(), w.Close())
	}
	_, err = w.Write([]byte{0})
	return errors.Join(err,
		s.book(1, o.Read(make([]byte, 1), nil)),
		s.book(1, o.Read(make([]byte, 1), nil)),
		w.Close(), o.WaitForCallbacks(context.Background(), rng.IntN(2) == 0), o.Close(), r.Close(),
	)
}

func (s *site) task(*work.Instance) (int, error) { s.callback(); return 0, nil }

// await books a task, which was accepted however it ended, unless it was refused.
func (s *site) await(f *task.Future[int]) error {
	_, err := f.Wait(context.Background())
	return s.book(1, except(err, errPlanned, pool.ErrGoexit, pool.ErrCanceled))
}

func futures(s *site, rng *rand.Rand) error {
	first := task.Run(s.env(rng), s.task)
	second := task.Then(first, s.env(rng), func(i *work.Instance, _ int, _ error) (int, error) { return s.task(i) })
	if rng.IntN(4) == 0 {
		first.Cancel()
	}
	if rng.IntN(2) == 0 {
		join(second)
	}
	return errors.Join(s.await(first), s.await(second))
}

// join takes part in a task and its antecedents, on a goroutine that their Goexit may end. The outcome is left for await.
func join(f *task.Future[int]) {
	var joiner sync.WaitGroup
	joiner.Go(func() { _, _ = f.Join(nil) })
	joiner.Wait()
}

func forkJoin(s *site, rng *rand.Rand) error {
	return s.await(task.Run(s.env(rng), s.tree(rng.IntN(6))))
}

// tree returns a task that spawns and joins two smaller trees, and attaches a leaf.
func (s *site) tree(depth int) func(*work.Instance) (int, error) {
	return func(i *work.Instance) (int, error) {
		if s.ran.Add(1); depth == 0 {
			return 0, nil
		}
		s.accepted.Add(3)
		task.Attach(i, func(*work.Instance) { s.ran.Add(1) })
		left, right := task.Spawn(i, s.tree(depth-1)), task.Spawn(i, s.tree(depth-1))
		_, rightErr := right.Join(i)
		_, leftErr := left.Join(i)
		return 0, errors.Join(except(leftErr, pool.ErrCanceled), except(rightErr, pool.ErrCanceled))
	}
}

// loops runs a parallel loop and a task group. They queue callbacks of their own, which would
// upset the site's books, so they get a limited pool, which is then dropped without a Close.
func loops(s *site, rng *rand.Rand) (err error) {
	env := s.env(rng)
	if env.Pool, err = s.pool.Limited(2); err != nil {
		return err
	}
	var ran atomic.Int64
	n := rng.IntN(32)
	g := task.NewGroup(context.Background(), env)
	for range n {
		g.Go(func(context.Context) error { ran.Add(1); return nil })
	}
	err = errors.Join(task.For(context.Background(), env, n, func(int) error { ran.Add(1); return nil }), g.Wait())
	if err == nil && ran.Load() != int64(2*n) {
		return fmt.Errorf("loss: %d of %d parts of a loop and a group ran", ran.Load(), 2*n)
	}
	return err
}

func throttled(s *site, rng *rand.Rand) (err error) {
	for range 4 {
		err = errors.Join(err, s.book(1, s.slots.Submit(context.Background(), s.env(rng), func(*work.Instance, error) { s.callback() })))
	}
	return errors.Join(err, s.pool.Wait(context.Background())) // for the waiters, which a Close would cancel
}

func calls(s *site, rng *rand.Rand) (err error) {
	for n := rng.IntN(16); n > 0 && err == nil; n-- {
		call := s.pool.Call
		if s.serial {
			call = s.thread.Call
		}
		err = call(context.Background(), func() error { s.ran.Add(1); return nil })
		err = s.book(1, except(err, pool.ErrCanceled))
	}
	return err
}

func resize(s *site, rng *rand.Rand) error {
	if s.serial {
		return nil
	}
	return errors.Join(s.root.SetMinWorkers(rng.IntN(3)), s.pool.SetMaxWorkers(1+rng.IntN(maxWorkers)))
}

func cancelPending(s *site, _ *rand.Rand) error {
	_, err := s.pool.CancelPending()
	return err
}
