package pool

import (
	"time"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/priority"
)

// Option configures a new pool. One with a bad argument makes New fail with [ErrInvalid].
// Unless it says otherwise, the last of a kind wins.
type Option interface{ option }

type option interface{ config.Option }

// WithName names the pool in its [Stats], and gives its workers the profiler label
// threadpool=name. The name need not be unique. Win32 has no counterpart.
func WithName(name string) Option {
	return config.Setter(func(c *config.Config) error {
		c.Name = name
		return nil
	})
}

// WithMinWorkers starts n workers and keeps them when idle: SetThreadpoolThreadMinimum.
// It must not exceed a maximum that is given, and raises one that is not. That many
// callbacks run at once even while they compute.
func WithMinWorkers(n int) Option {
	return config.Setter(func(c *config.Config) error {
		c.Min, c.MinGiven = n, true
		return errs.In("WithMinWorkers", config.CheckMin(n))
	})
}

// WithMaxWorkers lets at most n callbacks run at once, in place of 500: SetThreadpoolThreadMaximum.
// n must be from 1 to 1,048,576. It is a ceiling, not a target: while callbacks compute, about
// GOMAXPROCS run at once.
func WithMaxWorkers(n int) Option {
	return config.Setter(func(c *config.Config) error {
		c.Max = n
		return errs.In("WithMaxWorkers", config.CheckMax(n))
	})
}

// WithIdleTimeout retires a worker above the minimum once it has been idle for d, or an eighth longer.
// It must be positive. The default is 10 seconds, and for pinned workers never. Win32 has no counterpart.
func WithIdleTimeout(d time.Duration) Option {
	return config.Setter(func(c *config.Config) error {
		c.IdleTimeout = d
		return need(d > 0, "WithIdleTimeout(%v): must be positive", d)
	})
}

// WithQueueLimit lets n one-shot callbacks wait beyond those that the maximum lets run. One more is refused with
// [ErrQueueFull], or waits for room, exactly when the unfinished ones reach the maximum plus n. So a free worker
// counts as room, and n may be 0. All priorities share the room, which is free again before a callback's waiters wake.
//
// Calls and continuations count, though a continuation is never refused. Spawned tasks and the callbacks of objects
// such as a Work do not, and are never refused for want of room. A limited pool is bound only by a queue limit of its
// own. Win32 has no queue limit.
func WithQueueLimit(n int) Option {
	return config.Setter(func(c *config.Config) error {
		c.HasQueueLimit, c.QueueLimit = true, n
		return need(n >= 0, "WithQueueLimit(%d): must not be negative", n)
	})
}

// WithShare gives a limited pool a weight, from 1 to 1,000, against its parent's other shares, which have 1 unless set. While
// they compete at one priority, each gets the workers' time in proportion, to within the callbacks that are running. Nothing is
// reserved: what one cannot use goes to the others. It is not inherited, and on any other pool it is [ErrInvalid]. Win32 has no
// counterpart.
func WithShare(weight int) Option {
	return config.Setter(func(c *config.Config) error {
		c.Share = weight
		return need(weight >= 1 && weight <= 1000, "WithShare(%d): must be from 1 to 1000", weight)
	})
}

// WithPanicHandler passes the panics of callbacks and thread hooks to handler, on the
// worker, before any waiter wakes; the worker then carries on. Without a handler, or if
// the handler itself panics, the process crashes with the callback's stack, as it would
// for a goroutine's: a panic is never swallowed. Win32 has no counterpart.
func WithPanicHandler(handler func(*PanicError)) Option {
	return config.Setter(func(c *config.Config) error {
		c.OnPanic = func(err error) { handler(err.(*PanicError)) } //nolint:errorlint // never wrapped
		return need(handler != nil, "WithPanicHandler(nil)")
	})
}

// Observation describes a callback that has ended. Win32 has no counterpart.
type Observation struct {
	// Pool is the name of its pool.
	Pool string
	// Priority is the level at which it ran.
	Priority priority.Level
	// Waited is from being queued to starting, and Ran from then to ending. A queue's value has waited since it was
	// submitted, or a retried one since its pause ended. For any other object, such as a Work, the wait is counted from
	// its last turn.
	Waited, Ran time.Duration
	// Panicked says whether it ended in a panic.
	Panicked bool
}

// WithObserver calls observe after each callback of the pool, and of its limited pools that have no observer of
// their own: on that callback's goroutine, after its OnReturn functions and before its waiters wake. It is not
// called for one that was run inline, which is part of another. Calls can overlap, and a panic in one is treated as
// the callback's. Without an observer no clock is read for it. Win32 has no counterpart.
func WithObserver(observe func(Observation)) Option {
	return config.Setter(func(c *config.Config) error {
		c.Observer = func(o config.Observation) { observe(Observation(o)) }
		return need(observe != nil, "WithObserver(nil)")
	})
}

// need returns an ErrInvalid with the formatted text, unless ok.
func need(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return errs.Invalid(format, args...)
}
