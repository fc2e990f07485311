package tree

import (
	"time"

	"github.com/threadpool/threadpool/internal/roster"
)

// A callback runs with a permit of its pool and of each one above it. This is what follows their return.

// Release frees the permits of p and of the pools above it, for one who will not search afterwards.
func (p *Pool[J]) Release() {
	root := p.root.Pool
	if p != root {
		p.Return(root)
	}
	exceeded := root.queues.Permits.Exceeded()
	root.Released(root.queues.Permits.Release(), exceeded)
	p.root.Workers.Notify()
}

// Return frees the permits from p up to another pool, which is left out.
func (p *Pool[J]) Return(end *Pool[J]) {
	exceeded := p.queues.Exceeded()
	p.queues.Return(&end.queues)
	for ; exceeded && p != end; p = p.parent {
		p.wakeBlocked()
	}
}

// Released follows the freeing of a root pool's permit, which may have been the last or have exceeded the maximum.
func (p *Pool[J]) Released(last, exceeded bool) {
	if last {
		p.queues.Settle()
	} else if exceeded {
		p.wakeBlocked()
	}
}

// wakeBlocked follows the lowering of p's maximum, and the return of a permit that exceeded it.
func (p *Pool[J]) wakeBlocked() {
	if !p.queues.Permits.Full() {
		return
	}
	p.root.Roster.Each(func(m *roster.Member[Shown[J]], _ int64, _ time.Duration) {
		if b := m.Shown.Blocked.Load(); b != nil {
			b.Signal.Notify()
		}
	})
}
