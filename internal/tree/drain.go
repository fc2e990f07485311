package tree

import (
	"time"

	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
)

// drain is what a closing pool tells the objects whose writes it waits for, and what they tell it.
type drain struct {
	deadline xsync.Pointer[time.Time] // of the first close, if that had one
	inTime   scope.Lazy               // ends as a later one's passes, or the pool is terminated
	cut      xsync.Int32              // how many objects have had writes aborted, here or below
}

// SetDrainDeadline precedes Close.
func (p *Pool[J]) SetDrainDeadline(t time.Time) {
	if !p.Closing() {
		p.drain.deadline.CompareAndSwap(nil, &t)
	}
}

// DrainDeadline returns that of the close of p, or of a pool above it; or zero.
func (p *Pool[J]) DrainDeadline() time.Time {
	for ; p != nil; p = p.parent {
		if t := p.drain.deadline.Load(); t != nil {
			return *t
		}
	}
	return time.Time{}
}

// InTime returns a scope that ends at EndDrain of p, or of a pool above it.
func (p *Pool[J]) InTime() *scope.Scope {
	if p == nil || p.isDefault() {
		return nil
	}
	return p.drain.inTime.Get(p.labels, p.parent.InTime())
}

// EndDrain aborts the writes that a closing pool is waiting for.
func (p *Pool[J]) EndDrain() { p.drain.inTime.End() }

// CountCut records that an object's writes have been aborted as it closed.
func (p *Pool[J]) CountCut() {
	for ; p != nil; p = p.parent {
		p.drain.cut.Add(1)
	}
}

// Cut returns how often that has happened.
func (p *Pool[J]) Cut() int32 { return p.drain.cut.Load() }
