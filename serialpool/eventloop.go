package serialpool

import (
	"math"
	"time"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/pool"
)

// WithEventLoop lets the thread serve an event loop as well, such as a Win32 message pump.
// Only a serial pool takes it. Win32's pool has no counterpart.
//
// The worker idles in wait, which should block until there is an event, handle all that are
// there up to some bound, and return.
// Under load the worker calls wake and wait between callbacks every few milliseconds.
//
// wake is called from any goroutine, and must make the current or else the next wait return.
// It must not block or use the pool. It is not called once the thread's exit hooks have begun.
//
// A toolkit such as GTK runs a loop of its own while a dialog is open, and wait does not
// return meanwhile. To keep callbacks running there, have wake post an event to the toolkit's
// queue, unless the last is still there, whose handler calls [Pool.RunPending]. The toolkit
// example does so.
//
// A panic out of wait crashes the process even with pool.WithPanicHandler, because it has
// unwound the loop's own frames. To carry on, recover inside the event's handler.
func WithEventLoop(wait, wake func()) pool.Option {
	return config.Setter(func(c *config.Config) error {
		if wait == nil || wake == nil {
			return errs.Invalid("WithEventLoop: nil wait or wake")
		}
		c.Wait, c.Wake = wait, wake
		return nil
	})
}

// RunPending lets a modal loop on the pool's thread keep the queue moving. It runs, in
// priority order, at most as many callbacks as are queued when it is called, and returns how
// many. Each value of a queue, function of a Group or a limited pool, and body of a loop counts as one.
// The wake of [WithEventLoop] tells when there are more. From another thread it gives
// pool.ErrInvalid. Win32's pool has no counterpart.
//
// The loop handles no event until it returns. A callback's panic does not unwind the loop,
// but its runtime.Goexit does. If the loop is C's, the callbacks cannot use an iter.Pull that
// was made outside this call, since the runtime counts each call from C as a thread lock.
func (p *Pool) RunPending() (int, error) {
	n, err := p.pool.RunPending(math.MaxInt64)
	return n, errs.In("serialpool.Pool.RunPending", err)
}

// RunPendingFor is [Pool.RunPending] with a time limit, such as a frame's budget: it starts no further callback once d has
// passed. It always starts the first, so the queue moves on even if d is zero or negative. It interrupts none, and so can
// overrun by the length of one. Win32's pool has no counterpart.
func (p *Pool) RunPendingFor(d time.Duration) (int, error) {
	n, err := p.pool.RunPending(d)
	return n, errs.In("serialpool.Pool.RunPendingFor", err)
}
