package dispatch

import (
	"context"
	"runtime"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/priority"
)

// serial is what a pool of one pinned worker has besides.
type serial struct {
	threadID hot.Uint64
	worker   *worker // set before threadID
	ended    atomic.Bool
	box      *mailbox
	_        [hot.CacheLine]byte
	letter   letter
	_        [hot.CacheLine]byte
}

func newSerial() *serial { return &serial{box: newMailbox()} }

// caller returns the worker if this is its thread. Once it has ended the OS may give
// its number to another.
func (s *serial) caller() *worker {
	if s.threadID.Load() == osthread.ID() && !s.ended.Load() {
		return s.worker
	}
	return nil
}

// ThreadID returns the OS's number for a serial pool's thread.
func (p *Pool) ThreadID() uint64 { return p.crew.serial.threadID.Load() }

// OnThread reports whether the caller is on a serial pool's thread.
func (p *Pool) OnThread() bool { return p.crew.serial.caller() != nil }

// Host makes the calling goroutine, which is locked to its thread, the worker of a new
// serial pool. It calls started once the thread's inits have succeeded, and returns
// when the pool has closed; after a Goexit it cannot, and calls afterGoexit instead.
func Host(cfg *Config, started func(*Pool), afterGoexit func()) error {
	p := newRoot(cfg)
	c := p.crew
	c.min, c.afterGoexit = 1, afterGoexit
	w := c.add(opening)
	w.admit = func(w *worker) bool {
		if w.failure != nil {
			return false
		}
		c.enlist() // nobody else knows of the pool yet
		started(p)
		return true
	}
	w.main()
	return w.failure
}

// call is a function whose caller waits for it.
type call struct {
	fn  func() error
	err error // what fn returned
}

func (c *call) Run(*Frame) { c.err = c.fn() }

func (*call) direct() {}

// result acts in the caller as fn did on the thread.
func result(returned, abrupt error) error {
	if pe, ok := abrupt.(*errs.PanicError); ok { //nolint:errorlint // never wrapped
		panic(pe)
	}
	if abrupt != nil {
		runtime.Goexit()
	}
	return returned
}

type queuedCall struct {
	Once
	call
	ctx context.Context
}

// Run checks the context itself, since the caller may not have woken to cancel yet.
func (c *queuedCall) Run(f *Frame) {
	if c.err = c.ctx.Err(); c.err != nil {
		f.tally = &f.pool().canceled
		return
	}
	c.call.Run(f)
}

func (c *queuedCall) End(error) { c.ctx, c.fn = nil, nil }

type inlineCall struct {
	call
	abrupt error
}

func (c *inlineCall) finish(_ Job, out outcome) { c.abrupt = out.err }

// Call runs fn on a serial pool's thread. It returns fn's error, and separately the
// reason why fn did not run.
func (p *Pool) Call(ctx context.Context, level priority.Level, fn func() error) (returned, refused error) {
	if fn == nil {
		return nil, errs.ErrNilCallback
	}
	env := Env{Pool: p, Level: level}
	if err := env.Check(); err != nil {
		return nil, err
	}
	if err := ContextErr(ctx); err != nil {
		return nil, err
	}
	s := p.crew.serial
	if s.box.post(p, call{fn: fn}) {
		return result(s.box.collect()), nil
	}
	if p.loop != nil || p.state.load().busy() != 0 { // or else its thread runs no user code
		if w := s.caller(); w != nil {
			c, f := &inlineCall{call: call{fn: fn}}, w.push()
			f.line, f.finisher, f.tally = nil, c, &w.unqueued
			w.start(f, c)
			return result(c.err, c.abrupt), nil
		}
	}
	c := &queuedCall{call: call{fn: fn}, ctx: ctx}
	if err := env.SubmitTask(c); err != nil {
		return nil, err
	}
	if err := c.await(ctx); err != nil {
		if Cancel(c) {
			return nil, err
		}
		_ = c.await(context.Background())
	}
	if err := c.Err(); err == errs.ErrCanceled { //nolint:errorlint // a panic's value may wrap it
		return nil, err
	}
	return result(c.err, c.Err()), nil
}

// RunPending runs, on a serial pool's thread, at most as many callbacks as are queued.
func (p *Pool) RunPending() (ran int, err error) {
	w := p.crew.serial.caller()
	switch {
	case p.stage.Load() >= drained:
		return 0, errs.ErrClosed
	case w == nil:
		return 0, errs.Invalid("called from thread %d, not the pool's thread %d", osthread.ID(), p.ThreadID())
	}
	if p.state.acquire(oneSearcher) { // called from the event loop, not from a callback
		defer p.release()
	}
	if p.loop != nil {
		defer p.loop.rearm(p, 0)
	}
	var most int64
	for l := range p.eachLine {
		queued, _ := l.count()
		most += queued
	}
	_, entries := p.survey() // these include the places of limited pools
	f := w.push()
	f.line = nil
	defer f.vacate()
	for ; int64(ran) < max(most, entries); ran++ {
		job := f.next()
		if job == nil {
			break
		}
		w.start(f, job)
	}
	return ran, nil
}
