package tree

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/room"
	"github.com/threadpool/threadpool/internal/runq"
)

// On a pool with a queue limit, a one-shot callback holds a unit of room from its submission to its end. One that
// is run inline by a callback of the same pool becomes part of that, and gives its unit back as it starts. So no
// worker holds two, and room can run out for good only if every worker is stuck.

// Room returns the pool's room, which is nil without a queue limit.
func (p *Pool[J]) Room() *room.Room { return p.room }

// fitRoom follows any change to the maximum.
func (p *Pool[J]) fitRoom() {
	if p.room != nil {
		p.room.Resize(func() int64 { return int64(p.queues.Permits.Max()) + min(int64(p.own.QueueLimit), 1<<60) })
	}
}

// TakeRoom takes a unit, or says why not.
func (p *Pool[J]) TakeRoom() error {
	switch {
	case p.room.TryTake(1):
		return nil
	case p.Closing():
		return errs.ErrClosed
	default:
		p.CountRejected()
		return errs.ErrQueueFull
	}
}

// FreeRoom frees the unit of a callback that is cancelled, or becomes part of another.
func FreeRoom[J any](c *runq.Claim[J]) {
	if c.Flags&runq.HoldsRoom != 0 {
		PoolOf(c.Queue).room.Free(1)
	}
}
