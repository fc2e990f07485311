package conformance_test

import (
	"errors"
	"time"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// The library has no legacy API, so this file builds it from the current one.
// Waits, timers and I/O get private pools, to be on synctest's clock.

func (d *libraryDriver) queueUserWorkItem(cb callback) {
	d.check(pool.Default().Submit(func() { cb(call{}) }))
}

type libRegistration struct{ object }

func (r libRegistration) remove() { r.close() }

func (r libRegistration) removeAndWait() {
	r.close()
	r.wait(runPending)
}

func (r libRegistration) removeThenRaise(event signal) {
	r.close()
	go func() {
		r.wait(runPending)
		event.raise()
	}()
}

func (d *libraryDriver) registerWait(on signal, timeout time.Duration, how recurrence, cb callback) registration {
	w := d.newWait(environment{pool: d.newPool()}, func(c call) {
		if how == repeatedly {
			if _, err := c.self.(libWait).obj.Set(on.(libSignal).waitable, timeout); !errors.Is(err, pool.ErrClosed) {
				d.check(err)
			}
		}
		cb(c)
	})
	w.set(on, timeout)
	return libRegistration{w}
}

type libTimerQueue struct {
	d   *libraryDriver
	env environment
}

func (d *libraryDriver) newTimerQueue() timerQueue {
	return libTimerQueue{d, environment{pool: d.newPool(), group: d.newGroup()}}
}

func (q libTimerQueue) removeAndWait() { q.env.group.close() }

type libQueueTimer struct {
	libRegistration
	timer timerObject
}

func (q libTimerQueue) newTimer(due, period time.Duration, cb callback) queueTimer {
	timer := q.d.newTimer(q.env, cb)
	t := libQueueTimer{libRegistration{timer}, timer}
	t.change(due, period)
	return t
}

func (t libQueueTimer) change(due, period time.Duration) {
	t.timer.set(work.Schedule{After: due, Period: period})
}

func (d *libraryDriver) bindIOCompletion(p pipe, cb callback) reader {
	return d.newIO(environment{pool: d.newPool()}, p, cb)
}
