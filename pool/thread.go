package pool

import (
	"slices"

	"github.com/threadpool/threadpool/internal/config"
)

// WithPinnedThreads gives each worker an OS thread for its whole life, as Win32's
// SetThreadpoolCallbackPersistent asks. The minimum is then at least 1.
//
// The thread is never the main thread, and is destroyed with its worker rather than
// handed back to the runtime. It survives runtime.Goexit, a handled panic and one
// runtime.UnlockOSThread too many in each callback. What works on a locked goroutine works
// on it, such as one iter.Pull used by several callbacks. Its end fires the Pdeathsig of the
// children that it started, and of no others. A go statement in a callback leaves it.
//
// Each Goexit keeps some of the worker's stack until the worker ends, because the goroutine
// must not finish unwinding. A worker that suffers a million of them can exhaust its stack.
//
// Without this option a callback must undo its own runtime.LockOSThread, since the pool cannot
// see one. If it does not, later callbacks run on that thread, in the state that it was left
// in, and the thread is destroyed when the worker retires.
func WithPinnedThreads() Option {
	return config.Setter(func(c *config.Config) error {
		c.Pinned = true
		return nil
	})
}

// WithThreadInit runs init on each worker's thread before its first callback, and implies
// [WithPinnedThreads]. Several inits run in order, until one fails.
//
// The error of a worker that New or SetMinWorkers starts is returned by that call. If one
// that was started on demand fails, the work waits for a sound worker, and the pool pauses
// before it tries again. No exit runs on a thread whose init failed. Win32 has no counterpart.
func WithThreadInit(init func() error) Option {
	return config.Setter(func(c *config.Config) error {
		c.Pinned, c.Inits = true, append(c.Inits, init)
		return need(init != nil, "WithThreadInit(nil)")
	})
}

// WithThreadExit runs exit on each worker's thread after its last callback, and implies
// [WithPinnedThreads]. Several exits run in reverse order. Close waits for them. Win32 has no counterpart.
func WithThreadExit(exit func()) Option {
	return config.Setter(func(c *config.Config) error {
		c.Pinned, c.Exits = true, append(c.Exits, exit)
		return need(exit != nil, "WithThreadExit(nil)")
	})
}

// WithCPUs confines every worker's thread to this set of CPUs, before its inits run, and
// implies [WithPinnedThreads]: SetThreadAffinityMask. A CPU outside the process's affinity,
// as taskset or isolcpus leave it, is [ErrInvalid], and no thread is changed. On Windows the
// numbers are within the thread's processor group. Outside Linux and Windows New fails with
// errors.ErrUnsupported.
func WithCPUs(cpus ...int) Option {
	cpus = slices.Clone(cpus)
	return config.Setter(func(c *config.Config) error {
		c.Pinned, c.CPUs = true, cpus
		return need(len(cpus) > 0 && slices.Min(cpus) >= 0, "WithCPUs(%v): needs at least one CPU, and none below 0", cpus)
	})
}
