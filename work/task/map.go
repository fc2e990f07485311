package task

import (
	"cmp"
	"context"
	"iter"
	"math"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/fifo"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work/internal/bind"
)

const mapName = "task.Map"

// Map applies fn to the inputs in parallel on env's pool, and yields the results in the inputs' order: PLINQ's
// AsOrdered. It keeps window inputs taken and not yet yielded, and never more. It iterates the inputs on the caller's
// goroutine, so nothing is yielded while that blocks. A blocked fn holds up no other.
//
// The first error in that order, or the context's, is yielded last; a failure does not disturb earlier inputs. A
// handled panic, a Goexit, a discard or a refusal is that input's error. However the loop ends, fn's context ends,
// and no fn is running or will start afterwards.
//
// At a queue limit it waits for room. On a worker of env's pool, or of any that shares those workers, it runs fn
// itself if no other worker can, and a Goexit there ends the caller too. The pool counts a callback for each series
// of inputs that a worker takes, not for each input.
func Map[T, U any](ctx context.Context, env environ.CallbackEnviron, inputs iter.Seq[T], window int,
	fn func(context.Context, T) (U, error),
) iter.Seq2[U, error] {
	return func(yield func(U, error) bool) {
		var zero U
		e := bind.Env(env)
		q, err := e.Queue()
		switch {
		case ctx == nil || inputs == nil || fn == nil || window < 1:
			yield(zero, errs.In(mapName, errs.Invalid("nil context, inputs or function, or a window below 1 (%d)", window)))
			return
		case err != nil || ctx.Err() != nil:
			yield(zero, errs.In(mapName, cmp.Or(err, ctx.Err())))
			return
		}
		m := &mapping[T, U]{parent: ctx, ctx: newCallContext(ctx, e.Pool()), fn: fn, queue: q}
		m.unclaimed.Init(16)
		m.set.InitUncounted(*e, mapName, m)
		if err := m.run(inputs, window, yield); err != nil {
			yield(zero, err)
		}
	}
}

// mapping is one loop over a Map. As in a For, runners claim the inputs, and one spare runner is queued while any
// is unclaimed: the caller adds an input and then looks for the spare, and a runner that starts says that it is no
// longer that, and then looks for inputs.
type mapping[T, U any] struct {
	parent context.Context
	ctx    *callContext
	fn     func(context.Context, T) (U, error)
	queue  *sched.Queue
	set    future.Set

	spare   xsync.Bool                // one is queued
	failed  xsync.Bool                // so inputs that are still unclaimed are not needed
	polling xsync.Bool                // a timer is to wake the caller
	awaited xsync.Pointer[slot[T, U]] // by the caller

	helping xsync.Uint64 // the last ticket that a runner may claim if it is run inline

	unclaimed fifo.Queue[*slot[T, U]]
	_         [xsync.CacheLine]byte

	// The caller's.
	window fifo.Buffer[*slot[T, U]]
	free   *slot[T, U]
}

// slot is one input. Whoever claims it writes the result, and then done.
type slot[T, U any] struct {
	input  T
	output U
	err    error
	ticket uint64
	done   xsync.Uint64 // the ticket plus 1, so that a slot is reused without a store
}

func (s *slot[T, U]) isDone() bool { return s.done.Load() == s.ticket+1 }

// run returns the error to yield last.
func (m *mapping[T, U]) run(inputs iter.Seq[T], window int, yield func(U, error) bool) (err error) {
	defer m.end()
	more, exhausted := true, true
	for input := range inputs {
		accepted := m.add(input)
		if m.window.Len() == window {
			more, err = m.yieldOldest(yield)
		}
		if exhausted = more && accepted && !m.failed.Load() && m.parent.Err() == nil; !exhausted {
			break
		}
	}
	for more && m.window.Len() > 0 {
		more, err = m.yieldOldest(yield)
	}
	if more && !exhausted {
		return m.parent.Err()
	}
	return err
}

// add reports false if the input is refused.
func (m *mapping[T, U]) add(input T) bool {
	s := m.free
	if m.free = nil; s == nil {
		s = new(slot[T, U])
	}
	s.input, s.ticket = input, m.unclaimed.Tail()
	if m.window.Push(s); m.queue.Pool().Closing() {
		s.err = errs.In(mapName, errs.ErrClosed)
		s.done.Store(s.ticket + 1)
		return false
	}
	for m.unclaimed.Push(s); !m.spare.Load() && m.spare.CompareAndSwap(false, true); {
		r := &runner[T, U]{mapping: m, needed: true}
		if m.helping.Store(math.MaxUint64); !m.set.Add(m.parent, r) {
			break
		}
		if m.spare.Store(false); r.Needless() || m.parent.Err() != nil {
			break
		}
	}
	return true
}

func (m *mapping[T, U]) yieldOldest(yield func(U, error) bool) (more bool, err error) {
	s := m.window.Pop()
	if !s.isDone() {
		m.awaited.Store(s)
		oldest := (*oldest[T, U])(m)
		wait := await.Wait{
			Call: mapName, Pool: m.queue.Pool(), Target: oldest, Signal: m.set.Changed(),
			Helper: oldest, Remedy: await.RefuseLast,
		}
		err = wait.Run(m.parent)
		if m.awaited.Store(nil); err != nil {
			return false, errs.In(mapName, err)
		}
	}
	if err := cmp.Or(s.err, m.parent.Err()); err != nil {
		return false, err
	}
	var output U
	output, s.output, m.free = s.output, output, s
	return yield(output, nil), nil
}

func (m *mapping[T, U]) end() {
	m.failed.Store(true)
	m.ctx.end(nil)
	m.set.Retract()
	m.set.Stop()
	_ = m.set.Wait(context.Background(), mapName) // it has waited even if it reports a cycle
}
