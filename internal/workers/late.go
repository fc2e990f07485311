package workers

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// A goroutine that is woken is next on its waker's processor, and before an idle processor takes it from there it sleeps for
// 50 to 100 µs. That suits a waker which is about to block, and a stream of tiny callbacks, which gather meanwhile. Otherwise
// the waker pushes: it starts a second goroutine, which moves the first to where an idle processor finds it at once.
//
// A group learns which case it has by timing some of its wake-ups, which it then does not push, and the work that follows
// some others.
const (
	timeEvery    = 16 // one wake-up in so many is timed
	lateWakeUp   = 20 * time.Microsecond
	oftenLate    = 2 // the score from which wakers may push
	mostLate     = 5
	longMemory   = 0b111                 // halved for short work, so three such wake-ups clear it
	rareWakeUps  = 90 * time.Microsecond // so far apart that nothing would gather
	longWork     = 8 * time.Microsecond  // work is long if it takes this in all,
	longCallback = 400 * time.Nanosecond // and this for each callback
)

// wakeUps is what a group has learnt of its wake-ups. It is only a hint, so racing updates do no harm.
type wakeUps struct {
	coming xsync.Pointer[Worker] // the last that was woken as an active worker, until it runs
	late   [wakers]atomic.Uint32 // a score from 0 to mostLate, which each timed one raises or lowers
	long   atomic.Uint32         // not 0 if the work was long after one of the last few
	lastAt atomic.Int64          // the time of the last one, kept only while they are often late
}

// waker is whoever wakes a worker.
type waker uint8

const (
	submitter waker = iota
	relayer
	wakers
)

// wakeUp describes a worker's latest wake-up. The waker writes it, and from then on only the worker uses it.
type wakeUp struct {
	by       waker
	at       time.Duration // when it was woken, if that is timed; and then when it ran, if its work is
	timeWork bool
}

// expect records that the caller is about to wake or start w, and decides whether to time that. It reports whether the caller
// should then push.
func (w *Worker) expect(by waker) bool {
	u := &w.group.wakeUps
	u.coming.Store(w)
	w.wakeUp = wakeUp{by: by}
	draw := rand.N(timeEvery)
	if draw == 0 || u.late[by].Load() == 1 { // a first late one is checked at once
		w.wakeUp.at = xsync.Now()
		return false
	}
	w.wakeUp.timeWork = draw == 1
	if u.late[by].Load() < oftenLate {
		return false
	}
	now := xsync.Now()
	return now-time.Duration(u.lastAt.Swap(int64(now))) > rareWakeUps || u.long.Load() != 0
}

// push moves the goroutine that the caller has just woken to where another processor will take it.
func push() { go func() {}() }

// Arrived records that a worker which was woken or started is now running, and scores the delay if that wake-up is timed.
func (w *Worker) Arrived() {
	u, own := &w.group.wakeUps, &w.wakeUp
	if !u.coming.CompareAndSwap(w, nil) {
		*own = wakeUp{}
	}
	late := &u.late[own.by]
	switch {
	case own.timeWork:
		own.at = xsync.Now()
		return
	case own.at <= 0: // as in a bubble
	case xsync.Now()-own.at > lateWakeUp:
		late.Store(min(4*late.Load()+1, mostLate))
	default:
		late.Store(max(late.Load(), 1) - 1)
	}
	own.at = 0
}

// Worked records whether the callbacks that the worker has run since it arrived were long work, if they are being timed.
func (w *Worker) Worked(callbacks uint64) {
	if at := w.wakeUp.at; at > 0 && callbacks > 0 {
		long := &w.group.wakeUps.long
		if xsync.Now()-at >= max(longWork, longCallback*time.Duration(callbacks)) {
			long.Store(longMemory)
		} else {
			long.Store(long.Load() / 2)
		}
	}
	w.wakeUp = wakeUp{}
}
