package xsync

import "sync"

// Signal wakes the goroutines that wait for a condition. A waiter arms it and then tests the
// condition; whoever makes the condition true does so and then notifies. All waiters share one
// channel, which notifying closes and discards, so a signal that nobody waits on costs one word
// and one load.
type Signal struct{ waiters Pointer[waiters] }

// waiters are a channel, a sleeper, or both.
type waiters struct {
	ch      chan struct{}
	sleeper *sleeper
}

// ended is the value of a signal after End. Its channel is never blocked on, so synctest bubbles can share it.
var ended = func() *waiters {
	w := &waiters{ch: make(chan struct{})}
	close(w.ch)
	return w
}()

// Armed reports whether anybody may be waiting.
func (s *Signal) Armed() bool { return s.waiters.Load() != nil }

// Arm returns a channel that the next Notify closes.
func (s *Signal) Arm() <-chan struct{} {
	for {
		old := s.waiters.Load()
		if old != nil && old.ch != nil {
			return old.ch
		}
		w := &waiters{ch: make(chan struct{})}
		if old != nil {
			w.sleeper = old.sleeper
		}
		if s.waiters.CompareAndSwap(old, w) {
			return w.ch
		}
	}
}

// Notify wakes the waiters.
func (s *Signal) Notify() {
	if s.Armed() {
		s.notify()
	}
}

func (s *Signal) notify() {
	for w := s.waiters.Load(); w != nil && w != ended; w = s.waiters.Load() {
		if s.waiters.CompareAndSwap(w, nil) {
			w.wake()
			return
		}
	}
}

func (w *waiters) wake() {
	if w.ch != nil {
		close(w.ch)
	}
	if w.sleeper != nil {
		w.sleeper.cond.Signal()
	}
}

// End wakes the waiters, and makes every later Arm return a closed channel. Call it at most once.
func (s *Signal) End() {
	if w := s.waiters.Swap(ended); w != nil {
		Assert(w != ended, "a signal ends once")
		w.wake()
	}
}

// Ended reports whether End has been called.
func (s *Signal) Ended() bool { return s.waiters.Load() == ended }

// A Condition is what a waiter waits for.
type Condition interface{ Done() bool }

// Sleep arms the signal, and blocks until it is notified unless c is done. It allocates nothing if it is alone.
func (s *Signal) Sleep(c Condition) {
	if s.Armed() {
		if ch := s.Arm(); c.Done() {
			s.Notify() // a channel left armed could be closed from another synctest bubble, which is fatal
		} else {
			<-ch
		}
		return
	}
	w := sleepers.Get().(*sleeper)
	w.signal, w.condition = s, c
	w.cond.Wait()
	w.signal, w.condition = nil, nil
	sleepers.Put(w)
}

// A sleeper blocks on a sync.Cond, which unlike a channel can be reused in another synctest bubble. It is its own
// Locker, since a Cond unlocks just after its waiter has begun to listen: that is when to arm the signal.
type sleeper struct {
	cond      sync.Cond
	alone     waiters
	signal    *Signal
	condition Condition
}

var sleepers = sync.Pool{New: func() any {
	w := new(sleeper)
	w.cond.L, w.alone.sleeper = w, w
	return w
}}

func (*sleeper) Lock() {}

func (w *sleeper) Unlock() {
	if !w.signal.waiters.CompareAndSwap(nil, &w.alone) {
		w.cond.Signal() // somebody else has come first, and the caller will try again
	} else if w.condition.Done() {
		w.signal.Notify()
	}
}
