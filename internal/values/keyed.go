package values

import (
	"context"
	"hash/maphash"
	"math/bits"
	"runtime"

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
// orders one value's writes before the next. Going to the back of the queue is what makes keys take turns.
type Keyed[K comparable, T any] struct {
	Queue[keyed[K, T]]
	seed        maphash.Seed
	stripes     []stripe[K, T]
	keyCapacity int
	pauses      pauses[K, T]
}

type keyed[K comparable, T any] struct {
	key   K
	value T
}

// stripe has some of the keys. Locks of several are taken in order.
type stripe[K comparable, T any] struct {
	mu     xsync.Mutex
	keys   table[K, *followers[K, T]] // nil until a key has any
	length int                        // of all the followers
	spare  *followers[K, T]
	rooms  table[K, keyRoom]
	_      [xsync.CacheLine]byte
}

// followers are a key's values other than the one that is queued or running.
type followers[K comparable, T any] struct {
	stripe *stripe[K, T]
	retry  *retry[K, T] // comes first; may be nil
	values fifo.Buffer[T]
}

// Init binds the queue to an environment.
func (k *Keyed[K, T]) Init(env *cleanup.Env, limits Limits, call func(*sched.Frame, K, T)) error {
	stripes := 1 << bits.Len(uint(min(16*runtime.GOMAXPROCS(0), 256)-1))
	if xsync.Checked {
		stripes = 1 // or the explorer could not replay a schedule
	}
	k.seed, k.stripes, k.keyCapacity = maphash.MakeSeed(), make([]stripe[K, T], stripes), limits.Key
	k.keys = k
	body := &keyedBacklog[K, T]{(*backlog[keyed[K, T]])(&k.Queue), k}
	return k.init(env, body, limits.All, func(f *sched.Frame, v keyed[K, T]) { call(f, v.key, v.value) })
}

func (k *Keyed[K, T]) stripe(key K) *stripe[K, T] {
	return &k.stripes[maphash.Comparable(k.seed, key)&uint64(len(k.stripes)-1)]
}

// stripeOfNew is stripe for a key that may be unfit.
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

// Submit adds a value.
func (k *Keyed[K, T]) Submit(key K, value T) error {
	s, err := k.stripeOfNew(key)
	switch {
	case err != nil:
		return err
	case !k.tryTakeKeyRoom(s, key):
		return k.full()
	case !k.room.TryTake(1):
		k.freeKeyRoom(s, key)
		return k.full()
	}
	return k.add(s, key, value)
}

// SubmitContext adds a value, and waits for room if need be: first the key's, so that it keeps none from other keys
// meanwhile.
func (k *Keyed[K, T]) SubmitContext(ctx context.Context, call string, key K, value T) error {
	s, err := k.stripeOfNew(key)
	if err == nil {
		err = k.takeKeyRoom(ctx, call, s, key)
	}
	if err != nil {
		return err
	}
	if err := k.takeRoom(ctx, call); err != nil {
		k.freeKeyRoom(s, key)
		return err
	}
	return k.add(s, key, value)
}

// add follows the taking of room.
func (k *Keyed[K, T]) add(s *stripe[K, T], key K, value T) error {
	if k.tryAdd(s, key, value) {
		return nil
	}
	added, err := k.Admit(1, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if f, present := s.keys.entries[key]; present {
			s.follow(key, f, value)
		} else {
			s.keys.set(key, nil)
			k.push([]keyed[K, T]{{key, value}})
		}
	})
	if !added {
		k.room.Free(1)
		k.freeKeyRoom(s, key)
	}
	return err
}

func (k *Keyed[K, T]) tryAdd(s *stripe[K, T], key K, value T) (added bool) {
	s.mu.Lock()
	if f, present := s.keys.entries[key]; !present {
		if added = k.tryPush([]keyed[K, T]{{key, value}}); added {
			s.keys.set(key, nil)
		}
	} else if added = k.Accepting(); added {
		s.follow(key, f, value)
		k.Backed.Queue().CountAccepted(1)
	}
	s.mu.Unlock()
	return added
}

// follow adds a value to a key that is present, and whose followers are f.
func (s *stripe[K, T]) follow(key K, f *followers[K, T], value T) {
	if f == nil {
		f = s.newFollowers(key)
	}
	f.values.Push(value)
	s.length++
}

func (s *stripe[K, T]) newFollowers(key K) *followers[K, T] {
	f := s.spare
	if s.spare = nil; f == nil {
		f = &followers[K, T]{stripe: s}
	}
	s.keys.set(key, f)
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

func (s *stripe[K, T]) pop(f *followers[K, T]) (value T) {
	if s.length--; f.retry == nil {
		return f.values.Pop()
	}
	value, f.retry = f.retry.value, nil
	return value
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
	if s.mu.Lock(); !known {
		f = s.keys.entries[key]
	}
	k.freeKeyRooms(s, key, 1)
	r.inARow++
	switch {
	case f.len() == 0:
		if s.keys.remove(key); f != nil {
			s.spare = f
		}
	case f.retry != nil && f.retry.pause > 0:
		pausing = f.retry
		k.pauses.begin(pausing)
	case keep && (r.inARow < r.keyTurn || !k.placed.Load()) && k.Backed.Queue().MayStart():
		r.current.value, kept = s.pop(f), true
	default:
		placed = k.push([]keyed[K, T]{{key, s.pop(f)}})
	}
	if r.followers = f; !kept {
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

// TakePending cancels the values that have not started, and returns them.
func (k *Keyed[K, T]) TakePending() map[K][]T {
	taken := map[K][]T{}
	k.Cancel(func() int { return k.drop(func(key K, value T) { taken[key] = append(taken[key], value) }) })
	return taken
}

// drop passes each value that has not started to take, in each key's order. It needs the pool's lock.
func (k *Keyed[K, T]) drop(take func(K, T)) (n int) {
	k.lockAll()
	defer k.unlockAll()
	queued := k.takeAll()
	for v := range queued.drain {
		s := k.stripe(v.key)
		take(v.key, v.value)
		k.freeKeyRooms(s, v.key, 1)
		n += 1 + k.dropFollowers(s, v.key, take)
		s.keys.remove(v.key)
	}
	for i := range k.stripes {
		s := &k.stripes[i]
		for key := range s.keys.entries { // what is left is running or paused
			n += k.dropFollowers(s, key, take)
		}
	}
	return n
}

// dropFollowers is drop for those of one key, and needs its stripe's lock.
func (k *Keyed[K, T]) dropFollowers(s *stripe[K, T], key K, take func(K, T)) int {
	f := s.keys.entries[key]
	n := f.len()
	if n > 0 && f.retry != nil && f.retry.paused {
		k.pauses.cancel(f.retry)
		s.keys.remove(key)
	}
	for range n {
		take(key, s.pop(f))
	}
	k.room.Free(n)
	k.freeKeyRooms(s, key, n)
	return n
}

func ignore[K, T any](K, T) {}

// keyedBacklog is Keyed as its object sees it.
type keyedBacklog[K comparable, T any] struct {
	*backlog[keyed[K, T]]
	keyed *Keyed[K, T]
}

func (b *keyedBacklog[K, T]) Len() int  { return b.keyed.Len() }
func (b *keyedBacklog[K, T]) Drop() int { return b.keyed.drop(ignore) }
func (b *keyedBacklog[K, T]) Tidy()     { b.keyed.pauses.tidy() }

// Ready looks at the pauses first, since one that ends is queued before it stops counting; and again last, since
// one that begins counts before its turn ends.
func (b *keyedBacklog[K, T]) Ready() (ready, busy bool) {
	paused := b.keyed.pauses.count.Load() > 0
	ready, busy = b.backlog.Ready()
	return ready, busy || paused || b.keyed.pauses.count.Load() > 0
}
