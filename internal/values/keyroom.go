package values

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/sema"
)

// keyRoom is the capacity of one key. It is a count until somebody has to wait.
type keyRoom struct {
	users int             // how many have a unit, or are waiting for one
	room  *sema.Semaphore // or nil
}

func (k *Keyed[K, T]) tryTakeKeyRoom(s *stripe[K, T], key K) bool {
	if k.keyCapacity == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.rooms.entries[key]
	ok := r.room == nil && r.users < k.keyCapacity || r.room != nil && r.room.TryTake(1)
	if ok {
		s.rooms.set(key, keyRoom{r.users + 1, r.room})
	}
	return ok
}

func (k *Keyed[K, T]) takeKeyRoom(ctx context.Context, call string, s *stripe[K, T], key K) error {
	if err := errs.OfContext(ctx); err != nil || k.tryTakeKeyRoom(s, key) {
		return err
	}
	s.mu.Lock()
	r := s.rooms.entries[key]
	if r.room == nil {
		r.room = sema.New(k.keyCapacity - r.users)
	}
	s.rooms.set(key, keyRoom{r.users + 1, r.room})
	s.mu.Unlock()
	wait := k.roomWait(call, r.room, func() await.Occupants { return k.occupantsOf(s, key) })
	_, err := wait.Run(ctx)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.leaveRoom(key, 1)
	}
	return err
}

// occupantsOf returns what a wait for a key's room needs to end. If the key has no value, its room has gone to submitters who
// now wait for the queue's.
func (k *Keyed[K, T]) occupantsOf(s *stripe[K, T], key K) await.Occupants {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, present := s.keys.entries[key]; !present && k.room != nil {
		return k.occupants()
	}
	return keyOccupants[K, T]{k, key}
}

// keyOccupants stands for one key's running callback. None of that key's room can be freed before it has ended.
type keyOccupants[K comparable, T any] struct {
	queue *Keyed[K, T]
	key   K
}

func (keyOccupants[K, T]) Max() int { return 1 }

func (h keyOccupants[K, T]) Share(f *sched.Frame) (sched.Owner, int) {
	if r, ok := h.queue.TurnOwnerIn(f).(*run[keyed[K, T]]); ok && r.current.key == h.key {
		return r, 1
	}
	return nil, 0
}

// forceKeyRoom takes a unit of a key's room even if none is free. It needs the stripe's lock.
func (k *Keyed[K, T]) forceKeyRoom(s *stripe[K, T], key K) {
	if k.keyCapacity != 0 {
		r := s.rooms.entries[key]
		r.room.Force()
		s.rooms.set(key, keyRoom{r.users + 1, r.room})
	}
}

func (k *Keyed[K, T]) freeKeyRoom(s *stripe[K, T], key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k.freeKeyRooms(s, key, 1)
}

// freeKeyRooms gives back n units of a key's room. It needs the stripe's lock.
func (k *Keyed[K, T]) freeKeyRooms(s *stripe[K, T], key K, n int) {
	if k.keyCapacity != 0 {
		s.leaveRoom(key, n).Free(n)
	}
}

func (s *stripe[K, T]) leaveRoom(key K, users int) *sema.Semaphore {
	r := s.rooms.entries[key]
	r.users -= users
	if r.users == 0 {
		s.rooms.remove(key)
	} else {
		s.rooms.set(key, r)
	}
	return r.room
}
