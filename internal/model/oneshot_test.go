package model_test

import (
	"context"
	"slices"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/throttle"
)

// noRoom reports whether p's queue is at its limit.
func (w *world) noRoom(p *poolModel) bool {
	unfinished := w.queuedOn(p)
	for _, r := range w.running {
		unfinished = append(unfinished, r.source)
	}
	oneShots := slices.DeleteFunc(unfinished, func(s *source) bool { return s.pool != p || s.object != nil || s.spawned })
	return p.queueLimit >= 0 && len(oneShots) >= p.stats.MaxWorkers+p.queueLimit
}

// offer submits a one-shot to the model, and returns the refusal if there is one.
func (w *world) offer(s *source) error {
	switch {
	case s.closed():
		s.resolve(pool.ErrClosed)
	case w.noRoom(s.pool):
		s.pool.stats.Rejected++
		s.resolve(pool.ErrQueueFull)
	default:
		s.joined = s.group != nil
		w.post(s, "")
	}
	return s.err
}

func (w *world) submitOneShot() {
	s := w.newSource("one-shot", w.drawPlace())
	fn := func() { w.callback(s, nil, "") }
	w.oneOf(func() {
		w.expect("work.Submit", work.Submit(func(i *work.Instance) { w.callback(s, i, "") }, s.env()), w.offer(s))
	}, func() {
		s.group = nil
		w.expect("submitting a function", choose(w, "way", s.submitters(), nil)(fn), w.offer(s))
	}, func() {
		s.group = nil
		submit := func(ctx context.Context) error { return s.pool.real.SubmitContext(ctx, s.level, fn) }
		if s.closed() || !w.noRoom(s.pool) {
			w.expect("SubmitContext", submit(w.ctx), w.offer(s))
			return
		}
		c := w.begin("SubmitContext", submit, until(func() bool { return false }))
		w.check()
		c.giveUp()
	}, func() {
		w.expect("a bad level", s.pool.real.SubmitPriority(2, fn), pool.ErrInvalid)
		w.expect("a nil callback", work.Submit(nil, s.env()), pool.ErrInvalid)
	})
}

// submitters returns the calls that submit a plain function here.
func (p place) submitters() []func(func()) error {
	var to interface {
		Submit(func()) error
		SubmitPriority(priority.Level, func()) error
	} = p.pool.real
	if p.pool.serial != nil {
		to = p.pool.serial
	}
	ways := []func(func()) error{func(fn func()) error { return to.SubmitPriority(p.level, fn) }}
	if p.level == priority.Normal {
		ways = append(ways, to.Submit)
	} else if p.level == priority.High && p.pool.serial != nil {
		ways = append(ways, p.pool.serial.SubmitHigh)
	}
	return ways
}

// submitAwaited makes a call that submits one function and waits for it.
func (w *world) submitAwaited() {
	s := w.newSource("awaited", w.drawPlace())
	fn := func() error { w.callback(s, nil, ""); return nil }
	ways := []func(context.Context) error{
		func(ctx context.Context) error { return task.For(ctx, s.env(), 1, func(int) error { return fn() }) },
		func(ctx context.Context) error {
			g := task.NewGroup(ctx, s.env(), task.WithSkip())
			g.Go(func(context.Context) error { return fn() })
			return g.Wait()
		},
	}
	if w.flip("Pool.Call") {
		s.name, s.group = "Call", nil
		ways = []func(context.Context) error{func(ctx context.Context) error { return s.pool.real.CallPriority(ctx, s.level, fn) }}
		s.onCaller = !s.pool.root().pinned && s.pool.root().serial == nil
	} else if serial := s.pool.serial; serial != nil && w.flip("Call") {
		s.name, s.group = "Call", nil
		ways = []func(context.Context) error{func(ctx context.Context) error { return serial.CallPriority(ctx, s.level, fn) }}
		if s.level == priority.Normal {
			ways = append(ways, func(ctx context.Context) error {
				_, err := serialpool.Eval(ctx, serial, func() (int, error) { return 0, fn() })
				return err
			})
		}
	}
	s.mayHelp = s.name != "Call" && !s.pool.root().pinned && s.pool.root().serial == nil
	c := w.begin(s.name, choose(w, "way", ways, nil), s.outcome)
	if s.name != "Call" && !s.closed() && w.noRoom(s.pool) {
		w.check()
		c.giveUp()
	} else if w.offer(s) == nil && w.full(s.pool) && w.flip("give up") {
		w.check()
		c.giveUp()
		s.discard()
	}
	c.cancel = nil // once the function has started, the call waits for it
}

func (w *world) taskOf(s *source) func(*work.Instance) (int, error) {
	return func(i *work.Instance) (int, error) { w.callback(s, i, ""); return s.id, nil }
}

func (w *world) runTask() {
	s := w.newSource("task", w.drawPlace())
	s.future = task.Run(s.env(), w.taskOf(s))
	if err := w.offer(s); err != nil {
		w.awaitFuture(s)
	}
}

func (w *world) awaitFuture(s *source) {
	w.begin("Future.Wait", func(ctx context.Context) error {
		id, err := s.future.Wait(ctx)
		if err == nil && id != s.id {
			w.t.Errorf("task %d has the value %d", s.id, id)
		}
		return err
	}, s.outcome)
}

func (w *world) useFuture() {
	s := choose(w, "future", w.sources, func(s *source) bool { return s.future != nil })
	select {
	case <-s.future.Done():
		same(w, "a closed Done", true, s.done)
	default:
		same(w, "a closed Done", false, s.done)
	}
	w.oneOf(func() { w.awaitFuture(s) }, func() {
		inTime := !s.done && s.active == 0
		same(w, "Future.Cancel", s.future.Cancel(), inTime)
		if inTime && len(s.queue) == 0 {
			w.post(s, "") // a continuation that is still held counts as if it had been queued
		}
		s.discard()
	}, func() {
		if s.then != nil {
			return
		}
		next := w.newSource("continuation", place{pool: w.aside, level: w.drawLevel()})
		next.future = task.Then(s.future, next.env(), func(i *work.Instance, _ int, _ error) (int, error) { return w.taskOf(next)(i) })
		s.then = func() {
			if !next.done && next.pool.closed {
				next.resolve(pool.ErrClosed)
			} else if !next.done {
				w.post(next, "")
			}
		}
		if next.closed() {
			next.resolve(pool.ErrClosed)
		} else if s.done {
			s.then()
		}
	})
}

type throttleModel struct {
	real       *throttle.Semaphore
	free, held int           // held by the test itself
	waiters    []func() bool // the newest last; each reports whether it took the slot
}

func (w *world) newThrottle() throttleModel {
	n := 1 + w.intn("slots", 2)
	slots, err := throttle.New(n)
	w.expect("throttle.New", err, nil)
	return throttleModel{real: slots, free: n}
}

// add puts one more slot to use, or leaves it free.
func (m *throttleModel) add() {
	for len(m.waiters) > 0 {
		newest := m.waiters[len(m.waiters)-1]
		if m.waiters = m.waiters[:len(m.waiters)-1]; newest() {
			return
		}
	}
	m.free++
}

func (m *throttleModel) wait(take func() bool) {
	if m.waiters = append(m.waiters, take); m.free > 0 {
		m.free--
		m.add()
	}
}

func (w *world) releaseSlot() {
	if w.slots.held > 0 {
		w.slots.held--
		w.slots.real.Release()
		w.slots.add()
	}
}

func (w *world) useThrottle() {
	m := &w.slots
	w.oneOf(func() {
		s := w.newSource("throttled", place{pool: w.aside, level: w.drawLevel()})
		err := m.real.Submit(context.Background(), s.env(), func(i *work.Instance, _ error) { w.callback(s, i, "") })
		if w.expect("throttle.Submit", err, when(s.closed(), pool.ErrClosed)) {
			m.wait(func() bool {
				if w.post(s, ""); s.closed() {
					s.discard()
					return false
				}
				s.then = m.add
				return true
			})
		}
	}, w.releaseSlot, func() {
		var served, gone bool
		w.begin("Acquire", m.real.Acquire, until(func() bool { return served })).after = func(error) { gone = true }
		m.wait(func() bool {
			if served = !gone; served {
				m.held++
			}
			return served
		})
	}, func() {
		same(w, "TryAcquire", m.real.TryAcquire(), m.free > 0)
		if m.free > 0 {
			m.free, m.held = m.free-1, m.held+1
		}
	})
}
