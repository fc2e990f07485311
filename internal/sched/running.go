package sched

import (
	"time"

	"github.com/threadpool/threadpool/internal/roster"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// shown is what others can see of a worker's outermost callback, besides its age.
type shown struct {
	queue   xsync.Pointer[runq.Queue[Job]] // that it came from, while the worker's tally counts it as running
	helping xsync.Pointer[Pool]            // the limited pool whose permits it has last borrowed, while it has them
	blocked xsync.Pointer[Blocked]
	nesting xsync.Int32 // of a guest: 1 if its goroutine is no other, and so on
}

// Running is a callback that a worker is running.
type Running struct {
	Pool       string
	Priority   priority.Level
	Goroutine  int64
	Guest      int // 0 for a worker, 1 for the outermost guest on the goroutine, and so on
	Age        time.Duration
	WaitingFor string
}

// Running returns the outermost callbacks of p and of the pools below it.
func (p *Pool) Running() (running []Running) {
	if p.root == nil {
		return nil
	}
	p.root.roster.Each(func(m *roster.Member[shown], goroutine int64, age time.Duration) {
		q := m.Shown.queue.Load()
		if m.Running.Load() == 0 || q == nil || !PoolOf(q).Within(p) && !m.Shown.helping.Load().Within(p) {
			return
		}
		c := Running{Pool: PoolOf(q).own.Name, Priority: levelOf(q), Goroutine: goroutine, Guest: int(m.Shown.nesting.Load()), Age: age}
		if b := m.Shown.blocked.Load(); b != nil {
			c.WaitingFor = b.Wait.String()
		}
		running = append(running, c)
	})
	return running
}

// Armed counts what a pool, and those below it, have that will queue a callback later.
type Armed uint8

// The kinds.
const (
	Timers Armed = iota
	Waits
	Operations
	armedKinds
)

// CountArmed adds n to a count.
func (p *Pool) CountArmed(kind Armed, n int32) {
	for ; p != nil; p = p.parent {
		p.armed[kind].Add(n)
	}
}

// Armed returns a count.
func (p *Pool) Armed(kind Armed) int { return int(p.armed[kind].Load()) }

// StartError returns why the last of the pool's workers failed to start, or nil if one has started since.
func (p *Pool) StartError() error {
	if p.root == nil {
		return nil
	}
	return p.root.workers.StartError()
}
