package values

import (
	"errors"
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

// Retry puts value at the front of the key whose callback is running in f, to run once that has ended and the pause is over.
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
	key, err := r.current.key, errMustMerge
	s, again := k.stripe(key), &retry[K, T]{queue: k, keyed: keyed[K, T]{key, value}, pause: pause}
	if pause > 0 {
		again.timer.Init(k.Pool().Clock(), again)
		again.closing.Value = again.TimedOut
	}
	for errors.Is(err, errMustMerge) {
		err = nil
		if !k.tryMerge(s, key, value, true) {
			_, err = k.Admit(1, func() error { return again.add(s) })
		}
	}
	r.retried = true
	if err != nil { // the values behind it must not overtake it
		k.Cancel(func() (n uint64, tidy func()) {
			s.mu.Lock()
			defer s.mu.Unlock()
			n = k.dropFollowers(s, key, k.abandon)
			if n > 0 {
				k.CutShort()
			}
			return n, nil
		})
	}
	return err
}

// add makes r its key's first follower, even without room. It gives errMustMerge if it should merge, and needs the pool's lock.
func (r *retry[K, T]) add(s *stripe[K, T]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	k, f := r.queue, s.followersOf(r.key)
	if k.unstarted(f) != nil {
		return errMustMerge
	}
	f.retry = r
	s.length++
	k.room.Force()
	k.forceKeyRoom(s, r.key)
	return nil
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
	s := k.stripe(r.key)
	s.mu.Lock()
	if r.paused && !k.Cancelling() {
		r.paused = false
		k.advance(r.key, s.keys.entries[r.key])
		k.pauses.Add(-1)
	}
	s.mu.Unlock()
	r.disarm() // only now, since arm may be under way, and leaves that to whoever ends the pause
	k.Update()
}
