package workers

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/internal/xsync"
)

// retryPause is how long no pinned worker is started on demand after one has failed to start.
const retryPause = 50 * time.Millisecond

// add counts a worker whose goroutine is about to start.
func (g *Group) add() *Worker {
	g.mu.AssertHeld()
	w := &Worker{group: g}
	w.node.Value = w
	g.alive++
	return w
}

// join makes a new worker a member, and a searcher.
func (g *Group) join(w *Worker) {
	g.mu.AssertHeld()
	g.members++
	g.stopDozing()
	if g.parked.Front() != nil {
		g.watchIdle() // there may be one to retire now
	}
	w.startSearching()
}

func (w *Worker) run() { w.group.host.Run(w) }

func (g *Group) startGoroutine() *Worker {
	w := g.add()
	g.join(w)
	xsync.Go(w.run)
	return w
}

// startThreads starts n pinned workers, or none. Each runs its init hooks and then calls Opened. It
// is no searcher before that, so a slow hook keeps no other worker asleep.
func (g *Group) startThreads(n int, s *startup) error {
	if err := osthread.Reserve(n); err != nil {
		g.startError.Store(err)
		return err
	}
	for range n {
		w := g.add()
		w.startup = s
		if s != nil {
			w.wake, s.waiting = make(chan bool, 1), append(s.waiting, w)
			s.opening.Add(1)
			s.leaving.Add(1)
		}
		g.cfg.Go(w.run)
	}
	return nil
}

// startOnDemand starts pinned workers for the callbacks that are waiting. It starts up to as many as are busy, so that a pool
// can double in the time of one thread's init hooks. If it starts none, Opened, Ended or the retry looks again.
func (g *Group) startOnDemand() {
	busy := g.host.Busy()
	slots, inactive := g.policy.target()-len(g.policy.active), busy-len(g.policy.active)
	// The backlog is read only now. The last searcher may have taken it since the caller looked.
	wanted := min(int64(max(min(busy, slots+inactive), 1)), g.host.Backlog())
	n := min(int(wanted)-g.opening, g.max-g.alive)
	if n <= 0 || g.retry.isSet {
		return
	}
	for ; n > 0 && g.startThreads(1, nil) == nil; n-- {
		g.opening++
	}
	if n > 0 {
		g.retry.set(retryPause)
	}
}

// Opened records the outcome of a pinned worker's init hooks, and reports whether it is now a searcher. If not, it must leave.
func (w *Worker) Opened(failure error) bool {
	g := w.group
	g.startError.Store(failure)
	g.mu.Lock()
	if s := w.startup; s != nil {
		s.failure = cmp.Or(s.failure, failure)
		g.mu.Unlock()
		s.opening.Done()
		return w.Sleep()
	}
	defer g.mu.Unlock()
	g.opening--
	switch {
	case g.stopped:
		return false
	case failure != nil:
		g.retry.set(retryPause)
		return false
	}
	g.join(w)
	return true
}

// StartError returns why the last worker failed to start, or nil if it did not fail.
func (g *Group) StartError() error { return g.startError.Load() }

// startup is the pinned workers of one SetMin. Any of them can fail, so each waits for a verdict once it
// has opened, and they join or leave together.
type startup struct {
	waiting []*Worker      // those that await the verdict; only SetMin's goroutine uses it
	opening sync.WaitGroup // until each has opened
	leaving sync.WaitGroup // until each has joined or ended
	failure error          // the first; under the group's lock
}

// SetMin sets the minimum, and raises the maximum to match. It starts the missing workers, and changes
// nothing if one fails. The host must then do as after SetMax.
func (g *Group) SetMin(n int) error {
	if g.cfg.Pinned {
		n = max(n, 1)
	}
	s := new(startup)
	err := g.setMin(n, s)
	for _, w := range s.waiting {
		w.wake <- false
	}
	s.leaving.Wait()
	return err
}

func (g *Group) setMin(n int, s *startup) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.cfg.Pinned && !g.stopped && g.members+len(s.waiting) < n { // members can retire meanwhile
		if err := g.startThreads(n-g.members-len(s.waiting), s); err != nil {
			return err
		}
		g.mu.Unlock()
		s.opening.Wait()
		g.mu.Lock()
		if s.failure != nil {
			return fmt.Errorf("starting a thread: %w", s.failure)
		}
	}
	if g.stopped {
		return errs.ErrClosed
	}
	for g.members < n {
		if !g.cfg.Pinned {
			g.startGoroutine()
			continue
		}
		w := s.waiting[0]
		s.waiting, w.startup = s.waiting[1:], nil
		g.join(w)
		w.wake <- true
		s.leaving.Done()
	}
	g.setBounds(n, max(n, g.max))
	return nil
}
