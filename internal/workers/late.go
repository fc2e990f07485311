package workers

import (
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/internal/xsync"
)

// A goroutine that is woken is next on its waker's processor, and before an idle processor takes it from there it sleeps for
// 50 to 100 µs. That suits a waker which is about to block. Any other should start a second goroutine, which pushes the first to
// where an idle processor finds it at once. Which kind of waker a pool has is learnt by timing some of its wake-ups.
const (
	lateWakeUp   = 25 * time.Microsecond
	promptWakeUp = 4 * time.Microsecond // in between, the verdict stays
	timeEvery    = 8                    // wake-ups
)

// wakeUps is what a group knows of them. It is only a hint, so racing updates do no harm.
type wakeUps struct {
	coming xsync.Pointer[Worker] // the last that was woken as an active worker, until it runs
	count  atomic.Uint32
	at     atomic.Int64 // when that was, or 0 if it is not timed
	kind   atomic.Uint32
	late   [2]atomic.Bool // for each kind
}

// The kinds of waker.
const (
	submitter uint32 = iota
	relayer
)

// begin comes just before w is woken, and reports whether push should follow.
func (u *wakeUps) begin(w *Worker, kind uint32) (late bool) {
	late = u.late[kind].Load()
	if late || u.count.Add(1)%timeEvery == 0 {
		u.kind.Store(kind)
		u.at.Store(int64(xsync.Now()))
	}
	u.coming.Store(w)
	return late
}

// push moves the goroutine that the caller has just woken to where another processor will take it.
func push() { go func() {}() }

// Arrived says that the worker has been woken or started, and is now running.
func (w *Worker) Arrived() {
	u := &w.group.wakeUps
	if !u.coming.CompareAndSwap(w, nil) || u.at.Load() == 0 {
		return
	}
	if delay := xsync.Now() - time.Duration(u.at.Swap(0)); delay > lateWakeUp || delay < promptWakeUp {
		u.late[u.kind.Load()].Store(delay > lateWakeUp && !w.group.inBubble)
	}
}
