package values

import (
	"context"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
)

// keyRoom is the capacity of one key. It is a count until somebody has to wait.
type keyRoom struct {
	users int         // who have a unit, or are waiting for one
	room  *sched.Room // or nil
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
		r.room = sched.NewRoom(k.keyCapacity - r.users)
	}
	s.rooms.set(key, keyRoom{r.users + 1, r.room})
	s.mu.Unlock()
	err := k.awaitRoom(ctx, call, r.room, 1, func(running *run[keyed[K, T]]) int {
		if running.current.key == key {
			return 1
		}
		return 0
	})
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.leaveRoom(key, 1)
	}
	return err
}

// forceKeyRoom needs the stripe's lock.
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

// freeKeyRooms needs the stripe's lock.
func (k *Keyed[K, T]) freeKeyRooms(s *stripe[K, T], key K, n int) {
	if k.keyCapacity != 0 {
		s.leaveRoom(key, n).Free(n)
	}
}

func (s *stripe[K, T]) leaveRoom(key K, users int) *sched.Room {
	r := s.rooms.entries[key]
	if r.users -= users; r.users == 0 {
		s.rooms.remove(key)
	} else {
		s.rooms.set(key, r)
	}
	return r.room
}
