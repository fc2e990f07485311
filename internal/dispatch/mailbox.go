package dispatch

import (
	"go.uber.org/atomic"

	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/stress"
)

// mailbox hands a call to a serial worker that is spinning with nothing to do. Call
// and answer travel in one cache line, where the way through a line moves five.
//
//	shut <--worker--> vacant --caller--> filled --caller--> awaited
//	  ^                 ^                   |                  |
//	  +-----------------+------worker-------+------------------+
//
// The worker holds its permit while the box is not shut, so the pool cannot drain
// with a call inside; and a vacant box shows that the caller is not the worker. A
// caller uses the box only while the lines are empty, so it overtakes nothing.
type mailbox struct {
	call
	abrupt error
	state  atomic.Uint32
	_      [2*hot.CacheLine - 48]byte

	inUse    atomic.Bool // by a caller, from before it posts until it has collected
	answered chan struct{}
	_        [2*hot.CacheLine - 16]byte
}

const (
	shut uint32 = iota
	vacant
	filled
	awaited // the caller has gone to sleep
)

func newMailbox() *mailbox { return &mailbox{answered: make(chan struct{}, 1)} }

// post leaves c in the box if it can. The caller must then collect.
func (m *mailbox) post(p *Pool, c call) bool {
	if m.state.Load() != vacant || !m.inUse.CompareAndSwap(false, true) {
		return false
	}
	empty := true
	for l := range p.eachLine {
		empty = empty && !l.occupied()
	}
	stress.Yield()
	if empty {
		m.call = c
		if m.state.CompareAndSwap(vacant, filled) {
			return true
		}
		m.call = call{}
	}
	m.inUse.Store(false)
	return false
}

// collect waits for the answer to a post.
func (m *mailbox) collect() (returned, abrupt error) {
	answered := func() bool { return m.state.Load() != filled }
	if !spin(answered) && m.state.CompareAndSwap(filled, awaited) {
		<-m.answered
	}
	returned, abrupt = m.err, m.abrupt
	if returned != nil || abrupt != nil {
		m.err, m.abrupt = nil, nil
	}
	m.inUse.Store(false)
	return returned, abrupt
}

// letter is the worker's copy of a call. It writes to the box only once, to answer, since every
// write takes the cache line back from the caller who is polling it.
type letter struct {
	call
	worker    *worker
	outwaited bool // its caller gave up spinning
}

func (l *letter) finish(_ Job, out outcome) {
	m, returned, next := l.worker.crew.serial.box, l.err, vacant
	l.call = call{}
	l.worker.aside.Store(false)
	if out.err != nil {
		next = shut // after a Goexit the worker does not return to attend
	}
	m.call, m.abrupt = call{err: returned}, out.err
	if m.state.Swap(next) == awaited {
		l.outwaited = true
		m.answered <- struct{}{}
	}
}

// attend answers calls until the worker is needed elsewhere, which it reports, or
// until none has come for a while.
func (m *mailbox) attend(w *worker) (needed bool) {
	p, f, l := w.pool, &w.base, &w.crew.serial.letter
	wanted := func() bool {
		return p.rested.armed() || p.state.load().closing() || p.ready()
	}
	for {
		if m.state.Load() == shut {
			m.state.Store(vacant)
		}
		polls := 0
		needed = !l.outwaited && spin(func() bool {
			polls++
			return m.state.Load() >= filled || polls%mailPolls == 0 && wanted()
		})
		// Whatever else comes late may have been waiting for this processor all along.
		w.pace.spinning.learn(needed && (polls < spinPolls/8 || m.state.Load() >= filled))
		l.outwaited = false
		stress.Yield()
		if m.state.Load() == vacant && m.state.CompareAndSwap(vacant, shut) {
			return needed && p.ready()
		}
		l.call, l.worker, f.finisher, f.tally = m.call, w, l, &w.unqueued
		w.aside.Store(true)
		w.start(f, l)
	}
}

// mailPolls is how often the box is polled for each look at the lines, which disturbs
// their submitters.
const mailPolls = 32
