package sched

import (
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/sema"
)

// Room is a queue limit: a one-shot callback holds a unit while it is queued.
type Room struct {
	Units  sema.Semaphore
	Closed chan struct{} // as the pool begins to close
}

func newRoom(limit int) *Room {
	if limit == 0 {
		return nil
	}
	r := &Room{Closed: make(chan struct{})}
	r.Units.Init(limit, limit, sema.OldestFirst)
	return r
}

func (r *Room) free() {
	if r != nil {
		r.Units.Release(1)
	}
}

// freeRoom follows a callback's leaving its queue.
func freeRoom(c *Claim) {
	if c.Flags&runq.HoldsRoom != 0 {
		PoolOf(c.Queue).room.free()
	}
}

func (p *Pool) takeRoom() error {
	switch {
	case p.room.Units.TryAcquire():
		return nil
	case p.Closing():
		return errs.ErrClosed
	default:
		p.CountRejected()
		return errs.ErrQueueFull
	}
}

// Room returns the pool's queue limit, or nil.
func (p *Pool) Room() *Room { return p.room }
