package tree

import (
	"fmt"
	"time"

	"github.com/threadpool/threadpool/internal/roster"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/priority"
)

// Shown is what others can see of a worker's outermost callback, besides its age. The worker writes it.
type Shown[J any] struct {
	Queue   xsync.Pointer[runq.Queue[J]] // that it came from, while the worker's tally counts it as running
	Helping xsync.Pointer[Pool[J]]       // the limited pool whose permits it has last borrowed, while it has them
	Blocked xsync.Pointer[Blocked]
	Nesting xsync.Int32 // of a guest: 1 if its goroutine is no other, and so on
}

// Blocked is a wait that a worker is blocked in.
type Blocked struct {
	Wait fmt.Stringer
	// Signal is notified when a maximum has been lowered, which can make a deadlock of the wait.
	Signal *xsync.Signal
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
func (p *Pool[J]) Running() (running []Running) {
	if p.root == nil {
		return nil
	}
	p.root.Roster.Each(func(m *roster.Member[Shown[J]], goroutine int64, age time.Duration) {
		q := m.Shown.Queue.Load()
		if m.Running.Load() == 0 || q == nil || !PoolOf(q).Within(p) && !m.Shown.Helping.Load().Within(p) {
			return
		}
		c := Running{Pool: PoolOf(q).own.Name, Priority: LevelOf(q), Goroutine: goroutine, Guest: int(m.Shown.Nesting.Load()), Age: age}
		if b := m.Shown.Blocked.Load(); b != nil {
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
func (p *Pool[J]) CountArmed(kind Armed, n int32) {
	for ; p != nil; p = p.parent {
		p.armed[kind].Add(n)
	}
}

// Armed returns a count.
func (p *Pool[J]) Armed(kind Armed) int { return int(p.armed[kind].Load()) }

// StartError returns why the last of the pool's workers failed to start, or nil if one has started since.
func (p *Pool[J]) StartError() error {
	if p.root == nil {
		return nil
	}
	return p.root.Workers.StartError()
}
