package serial

import (
	"context"
	"time"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/future"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/xsync"
)

// mailbox hands a call to the worker while that is spinning with nothing to do. It spins before it
// parks because waking a thread takes tens of microseconds. Call and answer travel in one cache line,
// where the way through a queue moves five.
//
//	shut <--worker--> vacant --caller--> filled --caller--> awaited
//	  ^                 ^                   |                  |
//	  +-----------------+------worker-------+------------------+
//
// The worker holds its permit while the box is not shut, so the pool cannot drain with a call inside;
// and a vacant box shows that the caller is not the worker. A caller uses the box only while the queues
// are empty, so it overtakes nothing.
type mailbox struct {
	future.Function
	abrupt error
	queue  *sched.Queue
	state  xsync.Uint32
	_      [2*xsync.CacheLine - 64]byte

	inUse    xsync.Bool // by a caller, from before it posts until it has collected
	missed   xsync.Bool // a call has found the box shut
	answered xsync.Signal
	_        [2*xsync.CacheLine - 16]byte

	server server
	_      [2*xsync.CacheLine - 56]byte
}

const (
	shut uint32 = iota
	vacant
	filled
	awaited // the caller has gone to sleep
)

// queuePolls is how many times the worker polls the box for each look at the queues, which disturbs their submitters.
const queuePolls = 32

func newMailbox() *mailbox {
	m := new(mailbox)
	m.server.box = m
	return m
}

// post leaves fn in the box if it can. The caller must then collect.
func (m *mailbox) post(q *sched.Queue, fn future.Function) bool {
	state := m.state.Load()
	if state == shut && !m.missed.Load() {
		m.missed.Store(true)
	}
	if state != vacant || !m.inUse.CompareAndSwap(false, true) {
		return false
	}
	if q.Pool().Empty() {
		m.Function, m.queue = fn, q
		if m.state.CompareAndSwap(vacant, filled) {
			return true
		}
		m.Function = future.Function{}
	}
	m.inUse.Store(false)
	return false
}

// collect waits for the answer to a post.
func (m *mailbox) collect(name string, p *sched.Pool) (returned, abrupt error) {
	answered := func() bool { return m.state.Load() != filled }
	ok, gaveUp := p.Waiters().Spin(answered)
	if ok {
		p.Waiters().Paid(true)
	} else if m.state.CompareAndSwap(filled, awaited) {
		defer p.Waiters().Woke(gaveUp)
		wait := await.Wait{Call: name, Pool: p, Target: m, Signal: &m.answered, Remedy: await.RefuseIfQueued}
		_ = wait.Run(context.Background()) // the call is never queued, and so never refused
	}
	returned, abrupt = m.Returned, m.abrupt
	if returned != nil || abrupt != nil {
		m.Returned, m.abrupt = nil, nil
	}
	m.inUse.Store(false)
	return returned, abrupt
}

// Done, Covers and Needs make the box the target of a caller who has gone to sleep.
func (m *mailbox) Done() bool                 { return m.state.Load() != awaited }
func (m *mailbox) Covers(f *sched.Frame) bool { return f.Delays(&m.server) }
func (*mailbox) Needs() await.Need            { return await.Need{Running: true} }

// server is the worker's side. It copies the call and writes to the box only once, to answer, since
// every write takes the cache line back from the caller who is polling it.
type server struct {
	sched.Solitary
	future.Function
	box     *mailbox
	spinner xsync.Spinner
	gaveUp  time.Duration // when it last gave up spinning, or 0 if its last spin found something
}

func (s *server) Finish(abrupt error) {
	m, returned, next := s.box, s.Returned, vacant
	s.Function = future.Function{}
	if abrupt != nil {
		next = shut // after a Goexit the worker does not return to attend
	}
	m.Function, m.abrupt = future.Function{Returned: returned}, abrupt
	if m.state.Swap(next) == awaited {
		m.answered.Notify()
	}
}

// attend answers calls until the worker is needed elsewhere, which it reports, or until none has come for a while. It is the
// pool's Idler.Linger.
func (m *mailbox) attend(w *sched.Worker) (needed bool) {
	s, p := &m.server, w.Pool()
	// Only a call can earn the worker credit to spin again. After a plain function, a spin holds up whatever that has woken.
	if m.missed.Load() {
		m.missed.Store(false)
		s.spinner.Woke(s.gaveUp)
	}
	for {
		if m.state.Load() == shut && (xsync.Checked || s.spinner.HasCredit()) {
			m.state.Store(vacant)
		}
		polls := 0
		needed, s.gaveUp = s.spinner.Spin(func() bool {
			polls++
			return m.state.Load() >= filled || polls%queuePolls == 0 && (p.Awaited() || p.Ready())
		})
		if m.state.Load() == shut || m.state.Load() == vacant && m.state.CompareAndSwap(vacant, shut) {
			if needed { // what comes late may have been waiting for this processor all along
				s.spinner.Paid(polls < 20*queuePolls)
			}
			return needed && p.Ready()
		}
		s.spinner.Paid(true)
		s.Function = m.Function
		_, _ = w.RunHere(m.queue, s.take) // the outcome goes to Finish
	}
}

func (s *server) take(c *sched.Claim) bool {
	c.Set(s, sched.Unqueued)
	return true
}
