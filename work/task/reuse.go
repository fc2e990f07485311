package task

import (
	"hash/maphash"
	"sync"

	"github.com/threadpool/threadpool/internal/sched"
)

// unused keeps idle batches for the next call on the same queue, since making one costs as much as a short loop takes. Queues
// that are used in turn mostly fall in different pools, and so do not drop each other's.
type unused[B interface{ RunQueue() *sched.Queue }] [16]sync.Pool

var seed = maphash.MakeSeed()

func (u *unused[B]) of(q *sched.Queue) *sync.Pool {
	return &u[maphash.Comparable(seed, q)%uint64(len(u))]
}

// get returns a batch that is bound to q, if one is at hand.
func (u *unused[B]) get(q *sched.Queue) (b B, ok bool) {
	b, ok = u.of(q).Get().(B)
	return b, ok && b.RunQueue() == q
}

func (u *unused[B]) put(b B) { u.of(b.RunQueue()).Put(b) }
