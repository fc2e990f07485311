package dispatch

import (
	"context"
	"runtime"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/stress"
)

// A pool closes in stages, and never goes back:
//
//  1. disarming: the closing flag is set and the lines are closed, so submissions are
//     refused. Timers and waits are disarmed, and I/O is aborted.
//  2. draining: what was accepted runs. Workers are woken and started as ever.
//  3. drained: the pool was at rest, under its lock, so nothing can be queued again.
//     Its workers are sent away.
//  4. closed: the last worker has ended, and so does the pool's context.
//
// A limited pool sees its parent's flag as its own, and the parent is not at rest
// until it is, so closing a pool needs no list of those that borrow from it.
const (
	open uint32 = iota
	disarming
	draining
	drained
	closed
)

// Shutdown closes the pool, and waits for that until ctx ends.
func (p *Pool) Shutdown(ctx context.Context) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if p.isDefault() {
		return errs.Invalid("the default pool cannot be closed")
	}
	if p.isClosed() {
		return nil
	}
	w := p.caller()
	own := w != nil && (p.parent == nil || w.runsOn(p))
	if !own && w.blocks(p) && p.backlog() {
		return errs.ErrDeadlock
	}
	p.startClosing()
	if own {
		return nil
	}
	if w.blocks(p) { // aborted I/O, or a submission that slipped in, may yet queue behind the caller
		for p.entered() {
			runtime.Gosched()
		}
		if p.backlog() {
			return errs.ErrDeadlock
		}
	}
	err := p.closed.await(ctx, p.isClosed)
	if err != nil {
		p.broadcast(Ended)
	}
	return err
}

func (p *Pool) startClosing() {
	p.mu.Lock()
	first := p.stage.CompareAndSwap(open, disarming)
	if first {
		p.state.add(closingFlag)
		for l := range p.eachLine {
			stress.Yield()
			l.queue.Close()
		}
	}
	p.mu.Unlock()
	if !first {
		return
	}
	if p.room != nil {
		close(p.room.closed)
	}
	p.broadcast(Closing)
	p.stage.Store(draining)
	p.settle()
}

func (p *Pool) finishDraining() {
	if p.stage.Load() != draining {
		return
	}
	p.mu.Lock()
	first := p.atRest() && p.stage.CompareAndSwap(draining, drained)
	p.mu.Unlock()
	switch {
	case !first:
	case p.parent == nil:
		p.crew.disband()
	default:
		p.finishClosing()
	}
}

func (p *Pool) finishClosing() {
	p.broadcast(Ended)
	p.stage.Store(closed)
	p.closed.notify()
}

func (p *Pool) isClosed() bool { return p.stage.Load() == closed }

// closing reports whether p, or a pool above it, has begun to close.
func (p *Pool) closing() bool {
	for ; p != nil; p = p.parent {
		if p.state.load().closing() {
			return true
		}
	}
	return false
}

// drained reports whether p, or a pool above it, has drained. If not, and the caller
// is in the gate, none will before it leaves.
func (p *Pool) drained() bool {
	for ; p != nil; p = p.parent {
		p.mu.Lock()
		stage := p.stage.Load()
		p.mu.Unlock()
		if stage >= drained {
			return true
		}
	}
	return false
}
