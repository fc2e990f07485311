package conformance_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// libraryDriver drives this library, translating each call as docs/porting.md
// says to.
type libraryDriver struct {
	*transcript
	t        *testing.T
	workerID *work.Local[uint32]
}

func newLibraryDriver(t *testing.T, notes *transcript) *libraryDriver {
	var last atomic.Uint32
	return &libraryDriver{notes, t, work.NewLocal(func() (uint32, error) { return last.Add(1), nil }, func(uint32) {})}
}

func (d *libraryDriver) check(err error) {
	if err != nil {
		d.note(describe(err))
	}
}

func describe(err error) string {
	for target, word := range map[error]string{
		pool.ErrCanceled: aborted,
		pool.ErrClosed:   closed,
		pool.ErrDeadlock: deadlock,
		pool.ErrInvalid:  invalid,
		io.EOF:           endOfStream,
	} {
		if errors.Is(err, target) {
			return word
		}
	}
	return err.Error()
}

func (e environment) toLibrary() environ.CallbackEnviron {
	env := environ.CallbackEnviron{Priority: e.priority, OnCancel: e.onCancel}
	if p, ok := e.pool.(libPool); ok {
		env.Pool = p.pool
	}
	if g, ok := e.group.(libGroup); ok {
		env.CleanupGroup = g.group
	}
	return env
}

func (d *libraryDriver) run(env environment, cb callback, inst *work.Instance, c call) {
	if env.finalize != nil {
		inst.OnReturn(env.finalize)
	}
	c.instance = libInstance{d, inst}
	cb(c)
}

func (d *libraryDriver) submit(env environment, cb callback) {
	d.check(work.Submit(func(inst *work.Instance) { d.run(env, cb, inst, call{}) }, env.toLibrary()))
}

type libPool struct {
	*libraryDriver
	pool *pool.Pool
}

func (d *libraryDriver) newPool() threadPool { return libPool{d, testkit.Pool(d.t)} }
func (p libPool) setMin(n int)               { p.check(p.pool.SetMinWorkers(n)) }
func (p libPool) setMax(n int)               { p.check(p.pool.SetMaxWorkers(n)) }
func (p libPool) workers() int               { return p.pool.Stats().Workers }
func (p libPool) close()                     { p.check(p.pool.Close()) }

type libGroup struct {
	*libraryDriver
	group *environ.CleanupGroup
}

func (d *libraryDriver) newGroup() cleanupGroup { return libGroup{d, new(environ.CleanupGroup)} }
func (g libGroup) closeMembers(p pending)       { g.check(g.group.CloseMembers(g.t.Context(), bool(p))) }
func (g libGroup) close()                       { g.check(g.group.Close()) }

type libInstance struct {
	*libraryDriver
	inst *work.Instance
}

func (i libInstance) mayRunLong() bool       { return i.inst.MayRunLong() }
func (i libInstance) disassociate()          { i.inst.Disassociate() }
func (i libInstance) raiseOnReturn(s signal) { i.inst.OnReturn(s.raise) }

func (i libInstance) lockUntilReturn(l lock) {
	mu := l.(*libLock)
	mu.Lock()
	i.inst.OnReturn(mu.Unlock)
}

func (i libInstance) worker() uint32 {
	id, err := i.workerID.Get(i.inst)
	i.check(err)
	return id
}

type waitCloser interface {
	WaitForCallbacks(ctx context.Context, cancelPending bool) error
	io.Closer
}

type libObject[T waitCloser] struct {
	*libraryDriver
	obj T
}

func (o libObject[T]) wait(p pending) { o.check(o.obj.WaitForCallbacks(o.t.Context(), bool(p))) }
func (o libObject[T]) close()         { o.check(o.obj.Close()) }

type libWork struct{ libObject[*work.Work] }

func (d *libraryDriver) newWork(env environment, cb callback) workObject {
	wrap := func(w *work.Work) libWork { return libWork{libObject[*work.Work]{d, w}} }
	w, err := work.New(func(inst *work.Instance, w *work.Work) {
		d.run(env, cb, inst, call{self: wrap(w)})
	}, env.toLibrary())
	d.check(err)
	return wrap(w)
}

func (w libWork) submit() { w.check(w.obj.Submit()) }

type libTimer struct{ libObject[*work.Timer] }

func (d *libraryDriver) newTimer(env environment, cb callback) timerObject {
	wrap := func(t *work.Timer) libTimer { return libTimer{libObject[*work.Timer]{d, t}} }
	t, err := work.NewTimer(func(inst *work.Instance, t *work.Timer) {
		d.run(env, cb, inst, call{self: wrap(t)})
	}, env.toLibrary())
	d.check(err)
	return wrap(t)
}

func (t libTimer) setEx(s work.Schedule) bool {
	prevented, err := t.obj.Set(s)
	t.check(err)
	return prevented
}

func (t libTimer) set(s work.Schedule) { t.setEx(s) }
func (t libTimer) stop()               { t.obj.Stop() }
func (t libTimer) stopEx() bool        { return t.obj.Stop() }
func (t libTimer) isSet() bool         { return t.obj.IsSet() }

type libWait struct{ libObject[*work.Wait] }

func (d *libraryDriver) newWait(env environment, cb callback) waitObject {
	wrap := func(w *work.Wait) libWait { return libWait{libObject[*work.Wait]{d, w}} }
	w, err := work.NewWait(func(inst *work.Instance, w *work.Wait, result work.WaitResult) {
		d.run(env, cb, inst, call{self: wrap(w), timedOut: result == work.TimedOut})
	}, env.toLibrary())
	d.check(err)
	return wrap(w)
}

func (w libWait) arm(on signal, timeout time.Duration) bool {
	prevented, err := w.obj.Set(on.(libSignal).waitable, timeout)
	w.check(err)
	return prevented
}

func (w libWait) set(on signal, timeout time.Duration)   { w.arm(on, timeout) }
func (w libWait) setUntil(on signal, deadline time.Time) { w.arm(on, time.Until(deadline)) }
func (w libWait) setEx(on signal) bool                   { return w.arm(on, work.Infinite) }
func (w libWait) stop()                                  { w.obj.Stop() }
func (w libWait) stopEx() bool                           { return w.obj.Stop() }

type libIO struct{ libObject[*work.IO] }

func (d *libraryDriver) newIO(env environment, p pipe, cb callback) ioObject {
	return d.bind(env, p.(libPipe).near, cb)
}

func (d *libraryDriver) bind(env environment, handle any, cb callback) ioObject {
	wrap := func(o *work.IO) libIO { return libIO{libObject[*work.IO]{d, o}} }
	o, err := work.NewIO(handle, func(inst *work.Instance, o *work.IO, done work.Completion) {
		c := call{self: wrap(o), tag: done.Tag.(string), data: string(done.Buf[:done.N])}
		if done.Err != nil {
			c.failure = describe(done.Err)
		}
		d.run(env, cb, inst, c)
	}, env.toLibrary())
	d.check(err)
	return wrap(o)
}

func (o libIO) read(tag string, size int) { o.check(o.obj.Read(make([]byte, size), tag)) }
func (o libIO) write(tag, data string)    { o.check(o.obj.Write([]byte(data), tag)) }
func (o libIO) abort()                    { o.check(o.obj.Abort()) }

type libSignal struct {
	waitable waitable.Waitable
	set      func()
	take     func() bool
}

func (s libSignal) raise()        { s.set() }
func (s libSignal) tryTake() bool { return s.take() }

func (d *libraryDriver) newEvent(r reset) signal {
	event := waitable.NewAutoResetEvent()
	if r == manualReset {
		event = waitable.NewManualResetEvent()
	}
	return libSignal{event, event.Set, event.TryWait}
}

func (d *libraryDriver) newSemaphore(limit int) signal {
	semaphore, err := waitable.NewSemaphore(0, limit)
	d.check(err)
	return libSignal{semaphore, func() { d.check(semaphore.Release(1)) }, semaphore.TryAcquire}
}

type libLock struct{ sync.Mutex }

func (d *libraryDriver) newMutex() lock           { return new(libLock) }
func (d *libraryDriver) newCriticalSection() lock { return new(libLock) }

func (l *libLock) isFree() bool { return tryLock(l.TryLock, l.Unlock) }

// A libPipe is a net.Pipe, which works on synctest's clock. A goroutine gives it
// the buffer that a named pipe has.
type libPipe struct {
	*libraryDriver
	near   io.Reader
	far    net.Conn
	outbox chan string
}

func (d *libraryDriver) newPipe(a access) pipe {
	near, far := net.Pipe()
	p := libPipe{d, near, far, make(chan string, 8)}
	if a == readOnly {
		type readHalf interface {
			io.Reader
			SetDeadline(time.Time) error
			SetReadDeadline(time.Time) error
		}
		p.near = struct{ readHalf }{near}
	}
	var sender sync.WaitGroup
	sender.Go(func() {
		for data := range p.outbox {
			if _, err := io.WriteString(far, data); err != nil {
				return // the scenario left it unread
			}
		}
	})
	d.t.Cleanup(func() {
		p.hangUp()
		close(p.outbox)
		sender.Wait()
	})
	return p
}

func (p libPipe) send(data string) { p.outbox <- data }
func (p libPipe) hangUp()          { p.check(p.far.Close()) }

func (p libPipe) receive(size int) string {
	buf := make([]byte, size)
	n, err := p.far.Read(buf)
	p.check(err)
	return string(buf[:n])
}
