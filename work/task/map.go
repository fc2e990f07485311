package task

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/values"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work/internal/bind"
)

const mapName = "task.Map"

// Map applies fn to the inputs in parallel on env's pool, and yields the results in the inputs' order: PLINQ's AsOrdered.
// At most window inputs are taken and not yet yielded. It yields every result that is ready before it asks for another
// input; but it iterates them on the caller's goroutine, so nothing is yielded while that blocks. A blocked fn holds up no
// other. Win32 has no counterpart.
//
// The first error in that order, or the context's, is yielded last; a failure does not disturb earlier inputs. A handled
// panic, a Goexit, a discard or a refusal is that input's error. However the loop ends, fn's context ends, and no fn is
// running or will start afterwards.
//
// Each input is one callback of the pool's, and at a queue limit waits for room as [Group.Go] does. On a worker of env's
// pool, or of any that shares those workers, Map runs fn itself if no other worker can, and reads no input until that returns;
// a Goexit there ends the caller too.
func Map[T, U any](ctx context.Context, env environ.CallbackEnviron, inputs iter.Seq[T], window int,
	fn func(context.Context, T) (U, error), opts ...Option,
) iter.Seq2[U, error] {
	return func(yield func(U, error) bool) {
		m, e := &mapping[T, U]{parent: ctx, fn: fn}, bind.Env(env)
		err := cmp.Or(m.apply(opts), m.batch.Init(e, m, m.limit, 0))
		switch {
		case inputs == nil:
			err = errs.Invalid("nil inputs")
		case fn == nil:
			err = errs.ErrNilCallback
		case window < 1:
			err = errs.Invalid("a window of %d", window)
		}
		err = errs.In(mapName, cmp.Or(err, errs.OfContext(ctx)))
		if err == nil {
			m.labels = e.Pool.LabelsWith(ctx)
			m.ctx.init(ctx, e.Pool)
			err = m.run(inputs, window, yield)
		}
		if err != nil {
			var zero U
			yield(zero, err)
		}
	}
}

// mapping is one loop over a Map.
type mapping[T, U any] struct {
	options
	parent, labels context.Context
	ctx            callContext
	fn             func(context.Context, T) (U, error)
	failed         xsync.Uint64              // the number of an input that has failed, or 0; later ones are not needed
	awaited        xsync.Pointer[slot[T, U]] // by the caller
	batch          values.Batch[*slot[T, U]]
	_              [xsync.CacheLine]byte

	// Only the caller's goroutine uses these.
	taken, yielded uint64
	oldest, newest *slot[T, U] // of the window, which is part of a ring of slots
	delay          *delay      // in this wait, once it has put off running a later input than the awaited one
}

// slot is one input. Whoever runs or drops it writes the result, and then done.
type slot[T, U any] struct {
	input  T
	output U
	err    error
	number uint64       // from 1
	done   xsync.Uint64 // is the number, so that a slot is reused without a store
	next   *slot[T, U]
}

func (s *slot[T, U]) isDone() bool { return s.done.Load() == s.number }

// run queues the inputs and yields their results, and returns the error to yield last.
func (m *mapping[T, U]) run(inputs iter.Seq[T], window int, yield func(U, error) bool) (err error) {
	defer m.end()
	s := new(slot[T, U])
	m.oldest, m.newest, s.next = s, s, s
	more, exhausted := true, true
	for input := range inputs {
		m.add(input)
		for more && m.yielded < m.taken && (m.taken-m.yielded == uint64(window) || m.oldest.isDone()) {
			more, err = m.yieldOldest(yield)
		}
		exhausted = more && m.failed.Load() == 0 && m.parent.Err() == nil
		if !exhausted {
			break
		}
	}
	for more && m.yielded < m.taken {
		more, err = m.yieldOldest(yield)
	}
	if more && !exhausted {
		return m.parent.Err()
	}
	return err
}

// add puts input at the back of the window, and queues it.
func (m *mapping[T, U]) add(input T) {
	s := m.newest.next
	if s == m.oldest && m.yielded < m.taken { // the ring is full
		s = &slot[T, U]{next: s}
		m.newest.next = s
	}
	m.newest = s
	m.taken++
	s.input, s.number = input, m.taken
	if err := m.batch.Add(m.parent, mapName, s); err != nil {
		m.Ended(s, errs.In(mapName, err))
	}
}

// yieldOldest waits for the front of the window, and yields its result or returns its error.
func (m *mapping[T, U]) yieldOldest(yield func(U, error) bool) (more bool, err error) {
	s := m.oldest
	if !s.isDone() {
		m.awaited.Store(s)
		wait := await.Wait{Call: mapName, Pool: m.batch.Pool(), Target: m, Signal: m.batch.Changed(), Remedy: await.RefuseLast}
		if sched.Caller(wait.Pool).MayRun(wait.Pool) {
			wait.Helper = m
		}
		err = wait.Run(m.parent)
		m.awaited.Store(nil)
		if m.delay != nil {
			m.delay.timer.Stop()
			m.delay = nil
		}
		if err != nil {
			return false, errs.In(mapName, err)
		}
	}
	if s.err != nil {
		return false, s.err
	}
	if err := m.parent.Err(); err != nil {
		return false, err
	}
	var output U
	output, s.output = s.output, output
	m.oldest = s.next
	m.yielded++
	return yield(output, nil), nil
}

// end drops the inputs that have not started, and waits for the rest.
func (m *mapping[T, U]) end() {
	m.batch.Stop()
	m.ctx.end(nil)
	_ = m.batch.Wait(context.Background(), mapName, func(error) {}) // an error means that the functions are waiting for the caller
}

// Call applies fn to one input, unless its result is no longer needed. It is part of values.Client.
func (m *mapping[T, U]) Call(f *sched.Frame, s *slot[T, U]) {
	err := m.parent.Err()
	if failed := m.failed.Load(); failed != 0 && failed < s.number {
		err = errs.ErrCanceled
	}
	if err != nil {
		f.CountAsCanceled()
	} else {
		f.SetLabels(m.labels)
		sched.Show(f, m.fn)
		s.output, err = m.fn(m.ctx.Context, s.input)
	}
	if err != nil {
		f.Fail(err)
	}
}

// Ended marks a slot as done, and wakes the caller if it is waiting for that one. It is part of values.Client.
func (m *mapping[T, U]) Ended(s *slot[T, U], err error) {
	var zero T
	s.input, s.err = zero, err
	if err != nil {
		m.failed.CompareAndSwap(0, s.number)
		m.batch.Interrupt()
	}
	s.done.Store(s.number)
	if m.awaited.Load() == s {
		m.batch.Changed().Notify()
	}
}

// Canceled ends fn's context. It is part of values.Client.
func (m *mapping[T, U]) Canceled() { m.ctx.cancel(nil) }

// Done reports whether the input that the caller awaits has its result. It is part of await.Target.
func (m *mapping[T, U]) Done() bool { return m.awaited.Load().isDone() }

// Needs says what the inputs need in order to run. It is part of await.Target.
func (m *mapping[T, U]) Needs() await.Need { return m.batch.Needs() }

// Covers reports whether f is running the awaited input. It is part of await.Target.
func (m *mapping[T, U]) Covers(f *sched.Frame) bool {
	s, ok := m.batch.ValueIn(f)
	return ok && s == m.awaited.Load()
}

// patience is how long the caller lets the awaited input run elsewhere before it starts a later one.
const patience = 100 * time.Microsecond

// delay times that patience.
type delay struct {
	timer *time.Timer
	over  xsync.Bool
}

// Help runs an input only if no other worker can, since nothing is yielded or read meanwhile. A later input than the awaited one
// may be at the window's end, and need a neighbour that has yet to be read. So it first gives the window a moment to move on.
func (m *mapping[T, U]) Help(w *sched.Worker) bool {
	if !m.batch.HasReady() || !w.MustRun(m.batch.Pool(), nil) {
		return false
	}
	putOff := false
	ran := m.batch.HelpOnce(w, func(s *slot[T, U]) bool {
		putOff = s != m.awaited.Load() && (m.delay == nil || !m.delay.over.Load())
		return !putOff
	})
	if putOff && m.delay == nil {
		d := new(delay)
		d.timer = time.AfterFunc(patience, func() {
			d.over.Store(true)
			m.batch.Changed().Notify()
		})
		m.delay = d
	}
	return ran
}
