package dispatch

import (
	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/osthread"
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
