package model_test

import (
	"context"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work/waitable"
)

// A signal is any waitable: a count of units, of which a wait takes one unless it is sticky.
type signal struct {
	real        waitable.Waitable
	raise       func()
	more        []func() // the calls that only its kind has
	units, most int
	sticky      bool
	waiters     []*waiter // oldest first
}

type waiter struct{ fire func() }

func (w *waiter) leave() {
	if w != nil {
		w.fire = nil
	}
}

func (s *signal) wait(w *waiter) {
	s.waiters = append(s.waiters, w)
	s.serve()
}

func (s *signal) serve() {
	for ; s.units > 0 && len(s.waiters) > 0; s.waiters = s.waiters[1:] {
		if fire := s.waiters[0].fire; fire != nil && s.take() {
			fire()
		}
	}
}

func (s *signal) take() bool {
	ok := s.units > 0
	if ok && !s.sticky {
		s.units--
	}
	return ok
}

func (w *world) newSignals() []*signal {
	ctx, cancel := context.WithCancel(w.ctx)
	ch := make(chan struct{}, 1)
	send := func() {
		select {
		case ch <- struct{}{}:
		default:
		}
	}
	return []*signal{
		{real: waitable.Context(ctx), raise: cancel, most: 1, sticky: true},
		{real: waitable.Chan(ch), raise: send, most: 1},
		w.newEvent(waitable.NewManualResetEvent(), true),
		w.newSemaphore(),
		w.newEvent(waitable.NewAutoResetEvent(), false),
	}
}

func (w *world) newEvent(e *waitable.Event, manual bool) *signal {
	s := &signal{real: e, raise: e.Set, most: 1, sticky: manual}
	s.more = append(w.directWaits(s, e.TryWait, e.Wait), func() { e.Reset(); s.units = 0 })
	return s
}

func (w *world) newSemaphore() *signal {
	s := &signal{units: 1, most: 2}
	sem, err := waitable.NewSemaphore(s.units, s.most)
	w.expect("NewSemaphore", err, nil)
	s.real, s.more = sem, w.directWaits(s, sem.TryAcquire, sem.Wait)
	s.raise = func() { w.expect("Release", sem.Release(1), when(s.units == s.most, pool.ErrInvalid)) }
	return s
}

// directWaits returns the steps that wait for s without a Wait object.
func (w *world) directWaits(s *signal, try func() bool, wait func(context.Context) error) []func() {
	return []func(){
		func() { same(w, "a wait with no time", try(), s.take()) },
		func() {
			fired := false
			me := &waiter{fire: func() { fired = true }}
			w.begin("a direct wait", wait, until(func() bool { return fired })).after = func(error) { me.leave() }
			s.wait(me)
		},
	}
}

func (w *world) useSignal() {
	s := choose(w, "signal", w.signals, nil)
	if len(s.more) > 0 && w.flip("another call") {
		w.oneOf(s.more...)
		return
	}
	s.signal()
}

func (s *signal) signal() {
	s.raise()
	s.units = min(s.units+1, s.most)
	s.serve()
}
