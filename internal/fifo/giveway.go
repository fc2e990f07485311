package fifo

import (
	"runtime"
	"time"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/hot"
)

// The constants were tuned on two cores.
const (
	maxWaits = 64                    // backoffs in one giveWay: a fifth of a millisecond
	quick    = 200 * time.Nanosecond // for each entry, in consumers that are worth waiting for
)

// courtesy is what producers have learnt from giving way. It is a hint, so their updates may race.
type courtesy struct {
	givers atomic.Int32 // producers that are about to need the ring again
	misses atomic.Int32 // in a row
	skip   atomic.Int32 // full rings to pass over before trying again
}

// giveWay lets consumers that are about as quick as the producers empty a full ring. Going round
// one ring stays in the cache, where a backlog costs new memory and the collector's time. Slow or
// blocked consumers are tried ever more rarely.
func (q *Queue[T]) giveWay() {
	c := &q.courtesy
	if c.skip.Load() > 0 {
		c.skip.Dec()
		return
	}
	c.givers.Inc()
	defer c.givers.Dec()
	start, head := time.Now(), q.Head()
	runtime.Gosched()
	for waits := 0; waits < maxWaits && q.Head()+maxRing/2 <= q.Tail(); waits++ {
		if !hot.Crowded(&q.head, 1) {
			waits += maxWaits / 8 // they may be waking, or busy with another queue
		}
	}
	if time.Duration(q.Head()-head)*quick > time.Since(start) {
		c.misses.Store(0)
	} else {
		c.skip.Store(1<<min(2*c.misses.Inc()-2, 8) - 1)
	}
}
