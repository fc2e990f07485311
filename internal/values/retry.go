package values

import (
	"time"

	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
)

// retry is a value that goes to the front of its key. Its pause ends in one of three ways: the time passes, the
// queue begins to close, or the value is cancelled. Whoever clears paused, under the stripe's lock, has ended it.
type retry[K comparable, T any] struct {
	queue *Keyed[K, T]
	keyed[K, T]
	pause   time.Duration
	paused  bool
	timer   clock.Entry
	closing scope.Listener
}

// Retry is for the callback that is running in f.
func (k *Keyed[K, T]) Retry(f *sched.Frame, value T, pause time.Duration) error {
	r, ok := f.Owner().(*run[keyed[K, T]])
	switch {
	case !ok || r.queue != &k.Queue:
		return errs.Invalid("the Instance is not that of one of this queue's callbacks")
	case pause < 0:
		return errs.Invalid("a pause of %v", pause)
	case r.retried:
		return errs.Invalid("a second retry from one callback")
	}
	r.retried = true
	key := r.current.key
	s, again := k.stripe(key), &retry[K, T]{queue: k, keyed: keyed[K, T]{key, value}, pause: pause}
	if pause > 0 {
		again.timer.Init(k.Pool().Clock(), again)
		again.closing.Value = again.TimedOut
	}
	_, err := k.Admit(1, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		behind := s.keys.entries[key]
		if behind == nil {
			behind = s.newFollowers(key)
		}
		behind.retry = again
		s.length++
		k.room.Force()
		k.forceKeyRoom(s, key)
		return nil
	})
	if err != nil {
		k.Cancel(func() (uint64, func()) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return k.dropFollowers(s, key, ignore), nil
		})
	}
	return err
}

func (r *retry[K, T]) arm() {
	k := r.queue
	if !k.open.Add(&r.closing) {
		r.TimedOut()
		return
	}
	r.timer.Set(&clock.Schedule{After: r.pause}) // if the pool is closing, the listener is called
	s := k.stripe(r.key)
	s.mu.Lock()
	paused := r.paused
	s.mu.Unlock()
	if !paused {
		r.disarm()
	}
}

func (r *retry[K, T]) disarm() {
	r.timer.Stop()
	r.queue.open.Remove(&r.closing)
}

// Closed is part of clock.Target.
func (r *retry[K, T]) Closed() bool { return r.queue.open.Ended() }

// TimedOut ends the pause, and queues the value.
func (r *retry[K, T]) TimedOut() {
	k := r.queue
	r.disarm()
	s := k.stripe(r.key)
	s.mu.Lock()
	if r.paused && !k.Cancelling() {
		r.paused = false
		k.advance(r.key, s.keys.entries[r.key])
		k.pauses.Add(-1)
	}
	s.mu.Unlock()
	k.Update()
}
