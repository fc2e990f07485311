package work

import (
	"context"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/clock"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Schedule says when a [Timer] expires: the arguments of SetThreadpoolTimer. Its zero value is once, now.
type Schedule struct {
	// After is the time to the first expiry; zero or less is now. It is ignored if At is set.
	After time.Duration
	// At is the wall-clock time of the first expiry. It follows changes of the clock, being
	// checked again on expiry and at least once a minute. Go is not told of a suspend, so a time
	// that passes during one can be noticed up to a minute after the machine resumes.
	At time.Time
	// Period, if not zero, repeats the expiry at a fixed rate; missed ones are skipped. It does not
	// delay the first, which is now unless After or At is set.
	// Window is how much later than due an expiry may be, so that it can share a wake-up with
	// others. Neither may be negative.
	Period, Window time.Duration
	// NoOverlap skips a periodic expiry while a callback of this timer is running. Without it,
	// callbacks that outlast the period run in parallel. Win32 has no counterpart.
	NoOverlap bool
}

// Timer queues its callback on a schedule: Win32's TP_TIMER. It is never early. While armed
// it holds neither a worker nor a goroutine, and is not collected.
type Timer struct {
	object object.Object
	cb     func(*Instance, *Timer)
	entry  clock.Entry
}

// NewTimer returns a timer that is not set: CreateThreadpoolTimer.
func NewTimer(cb func(*Instance, *Timer), env environ.CallbackEnviron) (*Timer, error) {
	if cb == nil {
		return nil, errs.In("work.NewTimer", errs.ErrNilCallback)
	}
	t := &Timer{cb: cb}
	body := (*timerBody)(t)
	if err := t.object.Init(bind.Env(env), body, func() { t.entry.Init(t.object.Pool().Clock(), body) }); err != nil {
		return nil, errs.In("work.NewTimer", err)
	}
	return t, nil
}

// Set replaces the timer's schedule: SetThreadpoolTimerEx. It reports whether that kept the
// old one from queueing its next callback; callbacks that are already queued still run.
// Unlike Win32's, a periodic timer skips an expiry while its last callback is still queued.
func (t *Timer) Set(s Schedule) (prevented bool, err error) {
	if s.Period < 0 || s.Window < 0 {
		return false, errs.In("Timer.Set", errs.Invalid("Period %v and Window %v must not be negative", s.Period, s.Window))
	}
	prevented, open := t.entry.Set((*clock.Schedule)(&s))
	if !open {
		return false, errs.In("Timer.Set", errs.ErrClosed)
	}
	return prevented, nil
}

// Stop unsets the timer, and reports whether that kept it from queueing its next callback:
// SetThreadpoolTimerEx with no due time. Callbacks that are already queued still run; to be
// rid of those too, follow it with a cancelling [Timer.WaitForCallbacks].
func (t *Timer) Stop() (prevented bool) { return t.entry.Stop() }

// IsSet reports whether the timer has been set, and not since stopped or closed. Like
// IsThreadpoolTimerSet, it stays true after a one-shot timer has fired.
func (t *Timer) IsSet() bool { return t.entry.IsSet() && !t.object.Closed() }

// WaitForCallbacks is [Work.WaitForCallbacks] for a timer: WaitForThreadpoolTimerCallbacks.
// It does not wait for a future expiry, and leaves the timer armed.
func (t *Timer) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return t.object.Wait(ctx, "Timer.WaitForCallbacks", cancelPending)
}

// Close stops the timer for good, and is otherwise [Work.Close]: CloseThreadpoolTimer. It does not
// wait, so a callback may still be running or start later; follow it with [Timer.WaitForCallbacks].
func (t *Timer) Close() error {
	t.object.Close()
	return nil
}

// timerBody is Timer as the core and the clock see it.
type timerBody Timer

func (t *timerBody) Run(f *sched.Frame) { t.cb(instance(f, t.cb), (*Timer)(t)) }
func (t *timerBody) Disarm()            { t.entry.Stop() }
func (t *timerBody) Dispose()           { t.cb = nil }
func (t *timerBody) Closed() bool       { return t.object.Closed() }
func (t *timerBody) Fire()              { t.object.Trigger() }

// Tick queues the callback of a periodic expiry, unless one is queued already or, with noOverlap, running.
func (t *timerBody) Tick(noOverlap bool) {
	if !t.object.Queued() && (!noOverlap || t.object.Finished()) {
		t.object.Tick()
	}
}
