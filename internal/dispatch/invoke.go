package dispatch

import (
	"fmt"
	"runtime/debug"

	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
)

// Frame is one callback's run on a worker. A callback that runs another inline does
// so in an inner frame. Only the worker's goroutine uses a frame, and it reuses them.
type Frame struct {
	worker       *worker
	outer, inner *Frame

	// Set by the claim. A worker's loop leaves line for its next claim.
	line     *line // nil if the job came from none
	finisher finisher
	tally    *hot.Uint64 // counts the callback once it has ended

	job      Job
	returned bool
	instance *Instance

	// Most callbacks need none of the rest. Whatever sets any of it sets eventful.
	eventful bool
	outcome
	long    bool
	actions []func()
	panics  []*errs.PanicError
	family  *Batch
	tie     atomic.Pointer[Attachment]
}

// outcome is how a callback ended.
type outcome struct {
	err      error // a *PanicError, ErrGoexit, or what it gave to Fail
	detached bool  // it was disassociated from its object
}

// A finisher learns that a job's callback, and its attached children, have ended.
type finisher interface{ finish(Job, outcome) }

// A direct job's panic goes to whoever called for it, not to the panic handler.
type direct interface{ direct() }

// Fail makes err the outcome of the callback, unless it has failed already.
func (f *Frame) Fail(err error) {
	if f.err == nil {
		f.err, f.eventful = err, true
	}
}

// push returns the frame for a callback that is to run inside the current one.
func (w *worker) push() *Frame {
	top := w.top
	if top == nil {
		return &w.base
	}
	if top.inner == nil {
		top.inner = &Frame{worker: w, outer: top}
	}
	return top.inner
}

// invoke runs a claimed job and, with onward set, a streak of others like it. However that
// ends, conclude sees to what follows.
func (f *Frame) invoke(job Job, onward bool) {
	f.worker.top, f.job, f.returned = f, job, false
	defer f.conclude()
	job.Run(f)
	if onward {
		f.streak()
	}
	f.returned = true
}

// conclude is deferred, and defers itself again around each further piece of the
// user's code, so that every panic is recovered here and no Goexit skips the end.
func (f *Frame) conclude() {
	if !f.returned {
		f.recovered(recover())
	}
	if !f.eventful {
		f.end()
		return
	}
	n := len(f.actions)
	if n == 0 {
		defer f.end()
		f.reportPanics()
		return
	}
	action := f.actions[n-1]
	f.actions, f.returned = f.actions[:n-1], false
	defer f.conclude()
	action()
	f.returned = true
}

func (f *Frame) recovered(value any) {
	if value == nil {
		f.Fail(errs.ErrGoexit)
		return
	}
	_, isDirect := f.job.(direct)
	pe, relayed := value.(*errs.PanicError)
	if !relayed || pe == nil {
		pe = &errs.PanicError{Value: value, Stack: debug.Stack()}
	}
	if len(f.panics) == 0 {
		f.err, f.eventful = pe, true
		if f.tally != nil {
			f.pool().panicked.Inc()
		}
	}
	if !isDirect {
		f.panics = append(f.panics, pe)
	}
}

func (f *Frame) reportPanics() {
	handler := f.worker.crew.cfg.OnPanic
	for _, pe := range f.panics {
		if handler == nil {
			crash(pe.Value, pe.Stack)
		}
		handle(handler, pe)
	}
}

func handle(handler func(*errs.PanicError), pe *errs.PanicError) {
	defer crashOnPanic()
	handler(pe)
}

// crashOnPanic is deferred where a panic has nobody to go to.
func crashOnPanic() {
	if value := recover(); value != nil {
		crash(value, debug.Stack())
	}
}

// crash ends the process. It panics on a new goroutine and blocks this one, because
// unwinding would run the deferred calls of any enclosing callback, which might
// recover, or wake a waiter who then exits first.
func crash(value any, stack []byte) {
	go panic(fmt.Sprintf("%v\n\n%s", value, stack))
	select {}
}

// end counts the callback, lets go of it, and only then lets its waiters know.
func (f *Frame) end() {
	job, fin := f.job, f.finisher
	f.worker.top, f.job, f.finisher = f.outer, nil, nil
	if f.instance != nil {
		f.dropInstance()
	}
	if f.tally != nil {
		f.tally.Inc()
	}
	if !f.eventful {
		if fin != nil {
			fin.finish(job, outcome{})
		}
		return
	}
	out, family := f.outcome, f.family
	f.eventful, f.outcome, f.long, f.actions, f.panics, f.family = false, outcome{}, false, nil, nil, nil
	if family != nil {
		family.parentEnded(out)
	} else if fin != nil {
		fin.finish(job, out)
	}
}

// pool returns the pool that the callback was submitted to.
func (f *Frame) pool() *Pool {
	if f.line == nil {
		return f.worker.pool
	}
	return f.line.pool
}
