package sched

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/sema"
)

// On a pool with a queue limit, a one-shot callback occupies a unit of room from its submission to its end. One that is run
// inside a callback of the same pool gives its unit back as it starts. So no worker occupies two, and room can run out for
// good only if every worker is stuck.

// Room returns the pool's room, which is nil without a queue limit.
func (p *Pool) Room() *sema.Semaphore { return p.room }

// TakeRoom takes a unit of room without waiting, or returns the error from NoRoom.
func (p *Pool) TakeRoom() error {
	if p.room.TryTake(1) {
		return nil
	}
	return p.NoRoom()
}

// NoRoom counts a refusal for want of room, and returns its error.
func (p *Pool) NoRoom() error {
	if p.Closing() {
		return errs.ErrClosed
	}
	p.rejected.Add(1)
	return errs.ErrQueueFull
}

func (q *Queue) freeRoom(flags Flags) {
	if flags&UsesRoom != 0 {
		q.pool.room.Free(1)
	}
}
