package values

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"math/bits"
	"runtime"
	"time"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/cleanup"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Keyed is a Queue of each key's first value, and a table of what is behind those.
//
//	absent --Submit--> queued --claim--> running --finish, with none behind--> absent
//	                     ^ ^               | |
//	                     | +----finish-----+ finish, after Retry
//	                     +-----resume----- paused
//
// A key is in the table unless it is absent. Every step but the claim is made under its stripe's lock, which also
// orders one value's writes before the next. A key's next value goes to the back of the queue, which is fair to other keys.
type Keyed[K comparable, T any] struct {
	seed        maphash.Seed
	stripes     []stripe[K, T]
	keyCapacity int
	merge       func(older, newer T) T // or nil
	abandoned   map[K][]T              // values that were behind a refused retry; under the pool's lock
	pauses      xsync.Int32            // keys that are paused

	Queue[keyed[K, T]] // last, so that what its lock guards shares no cache line with the fields above
}

type keyed[K comparable, T any] struct {
	key   K
	value T
}

// stripe has some of the keys. Locks of several are taken in order.
type stripe[K comparable, T any] struct {
	mu     xsync.Mutex
	keys   table[K, *followers[K, T]] // a key's entry is nil until it has followers
	length int                        // how many followers its keys have in all
	unused *followers[K, T]
	rooms  table[K, keyRoom]

	// submitting makes the Submits of a queue that merges go one at a time. Otherwise one could be refused for lack of the room
	// that another has just taken, for a value that it could merge into a moment later. It is taken before all other locks.
	submitting xsync.Mutex
	_          [xsync.CacheLine]byte
}

// followers are a key's values other than the one that is queued or running.
type followers[K comparable, T any] struct {
	stripe   *stripe[K, T]
	retry    *retry[K, T] // comes first; may be nil
	values   fifo.Buffer[T]
	queued   T // see merge.go
	isQueued bool
	stamps   *fifo.Buffer[time.Duration] // in a timed queue, when each of values was submitted
}

// Init binds the queue to an environment.
func (k *Keyed[K, T]) Init(env *cleanup.Env, limits Limits, merge func(older, newer T) T, call func(*sched.Frame, K, T)) error {
	stripes := 1 << bits.Len(uint(min(16*runtime.GOMAXPROCS(0), 256)-1))
	if xsync.Checked {
		stripes = 1 // or the explorer could not replay a schedule
	}
	k.seed, k.stripes, k.keyCapacity = maphash.MakeSeed(), make([]stripe[K, T], stripes), limits.Key
	k.keys, k.merge = k, merge
	return k.init(env, k, limits.All, func(f *sched.Frame, v keyed[K, T]) {
		if merge != nil {
			s := k.stripe(v.key)
			s.mu.Lock()
			v.value = k.fetch(s, v)
			s.mu.Unlock()
		}
		call(f, v.key, v.value)
	})
}

func (k *Keyed[K, T]) stripe(key K) *stripe[K, T] {
	return &k.stripes[maphash.Comparable(k.seed, key)&uint64(len(k.stripes)-1)]
}

// stripeOfNew returns the stripe of a submitted key, or an error if the key cannot be hashed or is not equal to itself.
func (k *Keyed[K, T]) stripeOfNew(key K) (s *stripe[K, T], err error) {
	defer func() {
		if s == nil && recover() != nil {
			err = errs.Invalid("the key %v cannot be hashed", key)
		}
	}()
	if key != key { //nolint:gocritic // true of a NaN
		return nil, errs.Invalid("the key %v is not equal to itself", key)
	}
	return k.stripe(key), nil
}

// Submit adds a value, unless there is no room.
func (k *Keyed[K, T]) Submit(key K, value T) error {
	s, err := k.stripeOfNew(key)
	if err != nil || k.merge == nil && k.room == nil && k.keyCapacity == 0 && k.tryAdd(s, key, value) {
		return err
	}
	if k.merge != nil {
		s.submitting.Lock()
		defer s.submitting.Unlock()
	}
	return k.submit(s, key, value, func() error {
		if !k.tryTakeKeyRoom(s, key) {
			return k.full()
		}
		if !k.room.TryTake(1) {
			k.freeKeyRoom(s, key)
			return k.full()
		}
		return nil
	})
}

// SubmitContext adds a value, and waits for room if need be. It takes the key's room before the queue's, so that a wait for
// one key keeps no room from the others.
func (k *Keyed[K, T]) SubmitContext(ctx context.Context, call string, key K, value T) error {
	s, unfit := k.stripeOfNew(key)
	if err := cmp.Or(errs.OfContext(ctx), unfit); err != nil {
		return err
	}
	return k.submit(s, key, value, func() error {
		err := await.ErrStartAgain
		for errors.Is(err, await.ErrStartAgain) {
			if err = k.takeKeyRoom(ctx, call, s, key); err != nil || k.room.TryTake(1) {
				break
			}
			wait := k.roomWait(call, k.room, k.occupants)
			if k.keyCapacity != 0 {
				wait.GiveBack = func() { k.freeKeyRoom(s, key) }
			}
			_, err = wait.Run(ctx)
		}
		return err
	})
}

func (k *Keyed[K, T]) submit(s *stripe[K, T], key K, value T, takeRoom func() error) error {
	for !k.tryMerge(s, key, value, false) {
		if err := takeRoom(); err != nil || k.tryAdd(s, key, value) {
			return err
		}
		added, err := k.Admit(1, func() error { return k.add(s, key, value) })
		if !added {
			k.room.Free(1)
			k.freeKeyRoom(s, key)
		}
		if !errors.Is(err, errMustMerge) {
			return err
		}
	}
	return nil
}

// add queues a value, or puts it behind its key's others. It gives errMustMerge if it should merge, and needs the pool's lock.
func (k *Keyed[K, T]) add(s *stripe[K, T], key K, value T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch f, present := s.keys.entries[key]; {
	case k.unstarted(f) != nil:
		return errMustMerge
	case present:
		s.follow(key, f, value, k.now())
	default:
		s.keys.set(key, nil)
		k.push([]keyed[K, T]{k.deposit(s, key, value)}, k.now())
	}
	return nil
}

// tryAdd adds a value without the pool's lock, which it can if the queue is ready or busy already, and reports whether it has.
func (k *Keyed[K, T]) tryAdd(s *stripe[K, T], key K, value T) (added bool) {
	s.mu.Lock()
	switch f, present := s.keys.entries[key]; {
	case !present:
		first := keyed[K, T]{key: key}
		if k.merge == nil {
			first.value = value
		}
		added = k.tryPush([]keyed[K, T]{first})
		if added {
			s.keys.set(key, nil)
			k.deposit(s, key, value)
		}
	case k.unstarted(f) == nil && k.Accepting():
		added = true
		s.follow(key, f, value, k.now())
		k.RunQueue().CountAccepted(1)
		k.Pool().Recheck()
	}
	s.mu.Unlock()
	return added
}

// follow adds a value to a key that is present, and whose followers are f.
func (s *stripe[K, T]) follow(key K, f *followers[K, T], value T, at time.Duration) {
	if f == nil {
		f = s.followersOf(key)
	}
	if at != 0 {
		f.stamps = cmp.Or(f.stamps, new(fifo.Buffer[time.Duration]))
		f.stamps.Push(at)
	}
	f.values.Push(value)
	s.length++
}

// followersOf returns the followers of a key that is present, and makes them if need be.
func (s *stripe[K, T]) followersOf(key K) *followers[K, T] {
	f := s.keys.entries[key]
	if f == nil {
		f, s.unused = s.unused, nil
		if f == nil {
			f = &followers[K, T]{stripe: s}
		}
		s.keys.set(key, f)
	}
	return f
}

func (f *followers[K, T]) len() int {
	switch {
	case f == nil:
		return 0
	case f.retry != nil:
		return 1 + f.values.Len()
	}
	return f.values.Len()
}

// pop removes the first follower, and returns it with its stamp, or 0.
func (s *stripe[K, T]) pop(f *followers[K, T]) (value T, at time.Duration) {
	s.length--
	if f.retry != nil {
		value, f.retry = f.retry.value, nil
		return value, 0
	}
	if f.stamps != nil {
		at = f.stamps.Pop()
	}
	return f.values.Pop(), at
}

// advance queues a key's first follower, as push does. It needs the stripe's lock.
func (k *Keyed[K, T]) advance(key K, f *followers[K, T]) (placed bool) {
	value, at := f.stripe.pop(f)
	if at == 0 {
		at = k.now()
	}
	return k.push([]keyed[K, T]{k.deposit(f.stripe, key, value)}, at)
}

func (k *Keyed[K, T]) finish(r *run[keyed[K, T]], keep bool) (kept bool) {
	key, placed := r.current.key, true
	var pausing *retry[K, T]
	f, known := r.followers.(*followers[K, T])
	var s *stripe[K, T]
	if known {
		s = f.stripe
	} else {
		s = k.stripe(key)
	}
	s.mu.Lock()
	if !known {
		f = s.keys.entries[key]
	}
	k.freeKeyRooms(s, key, 1)
	r.inARow++
	switch {
	case f.len() == 0:
		s.keys.remove(key)
		if f != nil {
			s.unused = f
		}
	case f.retry != nil && f.retry.pause > 0:
		pausing = f.retry
		pausing.paused = true
		k.pauses.Add(1)
	case keep && (r.inARow < r.mostInARow || !k.placed.Load()) && k.RunQueue().MayStart():
		value, _ := s.pop(f)
		r.current, kept = k.deposit(s, key, value), true
	default:
		placed = k.advance(key, f)
	}
	r.followers = f
	if !kept {
		r.followers, r.inARow = nil, 0
	}
	s.mu.Unlock()
	if pausing != nil {
		pausing.arm()
	} else if !placed {
		k.Update()
	}
	return kept
}

func (k *Keyed[K, T]) behind(r *run[keyed[K, T]]) int {
	s := k.stripe(r.current.key)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys.entries[r.current.key].len()
}

// lockAll stops every value from moving, except by being claimed.
func (k *Keyed[K, T]) lockAll() {
	for i := range k.stripes {
		k.stripes[i].mu.Lock()
	}
}

func (k *Keyed[K, T]) unlockAll() {
	for i := range k.stripes {
		k.stripes[i].mu.Unlock()
	}
}

// Len returns how many values have not started.
func (k *Keyed[K, T]) Len() int {
	k.lockAll()
	defer k.unlockAll()
	n := k.Queue.Len()
	for i := range k.stripes {
		n += k.stripes[i].length
	}
	return n
}

// TakePending cancels the values that have not started, and returns them behind any that were abandoned.
func (k *Keyed[K, T]) TakePending() map[K][]T {
	taken := map[K][]T{}
	k.Cancel(func() (n uint64, tidy func()) {
		n, tidy = k.drop(k.abandon)
		if k.abandoned != nil {
			taken, k.abandoned = k.abandoned, nil
		}
		return n, tidy
	})
	return taken
}

// abandon keeps a cancelled value for TakePending. It needs the pool's lock.
func (k *Keyed[K, T]) abandon(key K, value T) {
	if k.abandoned == nil {
		k.abandoned = map[K][]T{}
	}
	k.abandoned[key] = append(k.abandoned[key], value)
}

// drop passes each value that has not started to take, in each key's order. It needs the pool's lock.
func (k *Keyed[K, T]) drop(take func(K, T)) (n uint64, tidy func()) {
	var paused []*retry[K, T]
	k.lockAll()
	defer k.unlockAll()
	queued := k.takeAll()
	for v := range queued.drain {
		s := k.stripe(v.key)
		take(v.key, k.fetch(s, v))
		k.freeKeyRooms(s, v.key, 1)
		n += 1 + k.dropFollowers(s, v.key, take)
		s.keys.remove(v.key)
	}
	for i := range k.stripes {
		s := &k.stripes[i]
		for key, f := range s.keys.entries { // what is left is running or paused
			if f != nil && f.retry != nil && f.retry.paused {
				f.retry.paused = false
				paused = append(paused, f.retry)
				k.pauses.Add(-1)
			}
			n += k.dropFollowers(s, key, take)
		}
	}
	for _, r := range paused {
		k.stripe(r.key).keys.remove(r.key)
	}
	return n, func() {
		for _, r := range paused {
			r.disarm()
		}
	}
}

// dropFollowers passes one key's followers to take, frees their room, and returns their number. It needs the stripe's lock.
func (k *Keyed[K, T]) dropFollowers(s *stripe[K, T], key K, take func(K, T)) uint64 {
	f := s.keys.entries[key]
	n := f.len()
	for range n {
		value, _ := s.pop(f)
		take(key, value)
	}
	k.room.Free(n)
	k.freeKeyRooms(s, key, n)
	return uint64(n)
}

// Drop is part of object.Backlog.
func (k *Keyed[K, T]) Drop() (n uint64, tidy func()) { return k.drop(func(K, T) {}) }

// Pending answers as a Queue does, but is also busy while a key is paused. It looks at the pauses first, since one that ends
// is queued before it stops counting; and again last, since one that begins counts before its worker's turn ends.
func (k *Keyed[K, T]) Pending() (ready, busy bool) {
	paused := k.pauses.Load() > 0
	ready, busy = k.Queue.Pending()
	return ready, busy || paused || k.pauses.Load() > 0
}
