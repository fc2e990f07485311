package tree

import (
	"context"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/roster"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/workers"
	"github.com/threadpool/threadpool/internal/xsync"
)

// A Runner does for a tree whatever depends on what a callback is.
type Runner[J any] interface {
	// Run is the body of a worker's goroutine.
	Run(*workers.Worker)
	// Stamp returns a job that remembers that it was queued now, for the observer.
	Stamp(J) J
	// Discarded tells the owner of a claim that it will not run.
	Discarded(*runq.Claim[J])
}

// Root is what a root pool shares with the limited pools below it. It needs Init before use.
type Root[J any] struct {
	Workers workers.Group
	Pool    *Pool[J]
	Config  *config.Config
	Roster  roster.Roster[Shown[J]]

	runner    Runner[J]
	wake      func()
	disarming xsync.Mutex
	handed    runq.Claim[J] // see HandOff
}

// Init makes the root pool, with no workers yet. If wake is not nil, it takes the place of waking a worker.
func (r *Root[J]) Init(cfg *config.Config, runner Runner[J], wake func()) {
	r.Config, r.runner, r.wake = cfg, runner, wake
	r.Pool, r.Roster.Shared = &Pool[J]{root: r, labels: context.Background()}, cfg.Shared
	r.Pool.init(&cfg.Own, cfg.Max, cfg.Name != "")
	r.Workers.Init((*host[J])(r), cfg, &r.Pool.queues.Permits)
}

// Runner returns what Init was given.
func (r *Root[J]) Runner() Runner[J] { return r.runner }

// Notify sees to it that a worker will come for a callback that has become ready.
func (r *Root[J]) Notify() {
	if r.wake != nil {
		r.wake()
	} else {
		r.Workers.Notify()
	}
}

// Ready reports whether a worker would find a callback.
func (r *Root[J]) Ready() bool { return r.Pool.queues.First() != nil }

// host is Root as its workers see it.
type host[J any] Root[J]

func (h *host[J]) Ready() (rank int, ok bool) {
	if q := h.Pool.queues.First(); q != nil {
		return q.Rank(), true
	}
	return 0, false
}

func (h *host[J]) Backlog() int64        { return h.Pool.queues.Backlog() }
func (h *host[J]) Trim()                 { h.Pool.queues.Trim() }
func (h *host[J]) Run(w *workers.Worker) { h.runner.Run(w) }

func (h *host[J]) Stopped() {
	h.Roster.Stop()
	h.Pool.finishClosing()
}
