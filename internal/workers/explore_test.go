//go:build explore

package workers

import (
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/explore"
	"github.com/threadpool/threadpool/internal/xsync"
)

const idleTimeout = time.Second

// host is the smallest pool: its queue is a count, and each callback blocks until the test ends.
type host struct {
	Group
	run           *explore.Run
	held, permits xsync.Int32
	queued        xsync.Int32
	started       int
	gate          chan struct{}
	stopped       chan struct{}
}

func newHost(r *explore.Run, cfg config.Config) *host {
	h := &host{run: r, gate: make(chan struct{}), stopped: make(chan struct{})}
	cfg.IdleTimeout, cfg.Go = idleTimeout, xsync.Go
	h.permits.Store(int32(cfg.Max))
	h.Init(h, &cfg)
	return h
}

func (h *host) Ready() (int, bool) { return 0, h.held.Load() < h.permits.Load() && h.queued.Load() > 0 }
func (h *host) Busy() int          { return int(h.held.Load()) }
func (h *host) Backlog() int64     { return int64(h.queued.Load()) }
func (*host) Trim()                {}
func (h *host) Stopped()           { close(h.stopped) }

func (h *host) acquire() bool {
	for n := h.held.Load(); n < h.permits.Load(); n = h.held.Load() {
		if h.held.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (h *host) resize(n int32) {
	h.SetMax(int(n))
	h.permits.Store(n)
	h.Notify()
}

func (h *host) take() bool {
	for n := h.queued.Load(); n > 0; n = h.queued.Load() {
		if h.queued.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

func (h *host) Run(w *Worker) {
	defer w.Ended()
	for {
		dozes := false
		if h.acquire() {
			for h.Backlog() > 0 && (w.Active(0) || w.Admit(0)) && h.take() {
				w.Relay()
				h.started++
				<-h.gate
			}
			if dozes = w.Doze(); dozes {
				h.held.Add(-1)
				h.Notify()
			} else {
				w.Search()
				h.held.Add(-1)
			}
		}
		if !dozes && !w.Park() || !w.Sleep() {
			return
		}
	}
}

func (h *host) submit() {
	h.queued.Add(1)
	h.Notify()
}

// finish checks how many callbacks have started, and that the workers end.
func (h *host) finish(started int) {
	h.run.Settle()
	h.run.Check(h.started == started, "%d callbacks have started, want %d", h.started, started)
	close(h.gate)
	h.run.Settle()
	h.run.Check(h.Backlog() == 0, "a callback is still queued")
	h.Stop()
	<-h.stopped
}

func TestExploreEachBlockedCallbackGetsAWorker(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		h := newHost(r, config.Config{Max: 2})
		r.Together(h.submit, h.submit)
		h.finish(2)
	})
}

func TestExploreAWorkerThatIsParkingMissesNoSubmission(t *testing.T) {
	for name, cfg := range map[string]config.Config{"parks": {Max: 1}, "leaves": {Max: 1, Shared: true}} {
		t.Run(name, func(t *testing.T) {
			explore.Exhaustive(t, 3, func(r *explore.Run) {
				h := newHost(r, cfg)
				h.submit()
				h.gate <- struct{}{}
				h.submit()
				h.finish(2)
			})
		})
	}
}

func TestExploreAWorkerThatIsRetiringMissesNoSubmission(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		h := newHost(r, config.Config{Max: 1})
		h.submit()
		h.gate <- struct{}{}
		time.Sleep(idleTimeout)
		h.submit()
		h.finish(2)
	})
}

func TestExploreAWorkerThatIsDozingMissesNothing(t *testing.T) {
	for name, happen := range map[string]func(*host){
		"a resize": func(h *host) { h.resize(2) },
		"the idle timeout": func(h *host) {
			time.Sleep(idleTimeout)
			h.run.Settle()
			_, _, members := h.Counts()
			h.run.Check(members == 0, "%d workers have not retired", members)
		},
	} {
		t.Run(name, func(t *testing.T) {
			explore.Exhaustive(t, 2, func(r *explore.Run) {
				h := newHost(r, config.Config{Max: 1})
				h.submit()
				h.gate <- struct{}{}
				r.Settle() // it has parked once, and may doze from now on
				h.submit()
				h.gate <- struct{}{}
				happen(h)
				h.submit()
				h.finish(3)
			})
		})
	}
}

func TestExploreTakingTheDozerStartsNoWorkerAboveTheMaximum(t *testing.T) {
	explore.Exhaustive(t, 3, func(r *explore.Run) {
		h := newHost(r, config.Config{Max: 1})
		h.submit()
		h.gate <- struct{}{}
		r.Settle()
		h.submit()
		r.Settle()
		r.Together(func() { h.gate <- struct{}{}; h.submit() }, func() {
			h.wakeOne(0, nil)
			_, _, members := h.Counts()
			r.Check(members == 1, "%d workers", members)
		})
		h.finish(3)
	})
}

func TestExploreStopEndsAWorkerThatIsAboutToDoze(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		h := newHost(r, config.Config{Max: 1})
		for range 2 {
			r.Settle()
			h.submit()
			h.gate <- struct{}{}
		}
		h.Stop()
		<-h.stopped
	})
}

func TestExploreARaisedMaximumStartsWhatIsQueued(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		h := newHost(r, config.Config{Max: 1})
		h.submit()
		r.Together(h.submit, func() { h.resize(2) })
		h.finish(2)
	})
}

func TestExploreStopEndsAWorkerThatIsStarting(t *testing.T) {
	explore.Exhaustive(t, 2, func(r *explore.Run) {
		h := newHost(r, config.Config{Max: 2})
		r.Together(func() { _ = h.SetMin(2) }, h.Stop) // it may be too late
		<-h.stopped
	})
}

// opaque is a process of one processor that never shows whether a worker is blocked.
type opaque struct{ start time.Time }

func (o opaque) now() time.Duration  { return time.Since(o.start) + time.Hour }
func (opaque) used() time.Duration   { return 0 }
func (opaque) fake() bool            { return false }
func (opaque) load() load            { return load{procs: 1, running: 1, runnable: 9} }
func (opaque) swapTrace(trace) trace { return trace{} }

func TestExploreARefusedCallbackStartsInTheEnd(t *testing.T) {
	for name, then := range map[string]func(*host){
		"the first ends":  func(h *host) { h.gate <- struct{}{} },
		"it is suspected": func(*host) { time.Sleep(patience + 2*pollInterval) },
	} {
		t.Run(name, func(t *testing.T) {
			explore.Random(t, 500, func(r *explore.Run) {
				h := newHost(r, config.Config{Max: 3})
				h.sensors = opaque{time.Now()}
				r.Together(h.submit, h.submit)
				then(h)
				h.finish(2)
			})
		})
	}
}
