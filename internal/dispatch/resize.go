package dispatch

import (
	"fmt"
	"sync"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
)

// SetMax sets the maximum number of workers, and lowers the minimum to match.
func (p *Pool) SetMax(n int) error {
	if err := p.resizable(n, CheckMax); err != nil {
		return err
	}
	if p.parent != nil {
		p.mu.Lock()
		p.state.setMax(n)
		p.mu.Unlock()
		for l := range p.eachLine {
			l.hold() // or the parent could come to rest before the place arrives
			l.offer()
			l.leave()
		}
		return nil
	}
	c := p.crew
	c.mu.Lock()
	c.setBounds(min(c.min, n), n)
	c.mu.Unlock()
	c.wakeIfReady()
	return nil
}

// SetMin sets the minimum number of workers, and raises the maximum to match.
func (p *Pool) SetMin(n int) error {
	if p.parent != nil {
		return errs.Invalid("a minimum of %d on a limited pool, which has no workers of its own", n)
	}
	if err := p.resizable(n, CheckMin); err != nil {
		return err
	}
	defer p.crew.wakeIfReady()
	return p.crew.setMin(n)
}

func (p *Pool) resizable(n int, check func(int) error) error {
	switch err := check(n); {
	case err != nil:
		return err
	case p.isDefault():
		return errs.Invalid("%d workers: the default pool cannot be resized", n)
	case p.parent == nil && p.crew.cfg.Serial:
		return errs.Invalid("%d workers: a serial pool cannot be resized", n)
	case p.closing():
		return errs.ErrClosed
	}
	return nil
}

// setBounds needs c.mu, and enough workers for the minimum.
func (c *crew) setBounds(least, most int) {
	c.min = least
	c.pool.state.setMax(most)
	for c.workers > most && c.idle.Front() != nil {
		c.dismiss()
	}
	if c.mayRetire() && c.idle.Front() != nil {
		c.reapIn(c.cfg.IdleTimeout)
	}
}

// setMin starts the missing workers. Pinned ones can fail, so they wait as recruits
// until all have opened, and are then enlisted, or sent away, together.
func (c *crew) setMin(n int) error {
	if c.cfg.Pinned {
		n = max(n, 1)
	}
	var r recruits
	defer r.dismiss()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.cfg.Pinned && !c.done && c.workers+len(r.waiting) < n {
		if err := r.recruit(c, n-c.workers-len(r.waiting)); err != nil {
			return err
		}
	}
	if c.done {
		return errs.ErrClosed
	}
	for c.workers < n {
		if c.cfg.Pinned {
			c.enlist()
			r.waiting[0] <- true
			r.waiting = r.waiting[1:]
		} else {
			c.startGoroutine()
		}
	}
	c.setBounds(n, max(n, c.pool.state.load().max()))
	return nil
}

// recruits are pinned workers that have opened, and await a verdict.
type recruits struct {
	waiting  []chan<- bool
	rejected sync.WaitGroup // counts each until it is enlisted or has ended
}

// recruit opens n more, one after another. It needs c.mu, and releases it meanwhile.
func (r *recruits) recruit(c *crew, n int) error {
	if err := osthread.Reserve(n); err != nil {
		return err
	}
	defer func() { osthread.Release(n) }()
	for n > 0 && !c.done {
		n--
		opened, verdict := make(chan error), make(chan bool, 1)
		enlisted := false
		w := c.add(opening)
		w.admit = func(w *worker) bool {
			opened <- w.failure
			if enlisted = <-verdict; enlisted {
				r.rejected.Done()
			}
			return enlisted
		}
		w.ended = func() {
			osthread.Release(1)
			if !enlisted {
				r.rejected.Done()
			}
		}
		r.rejected.Add(1)
		r.waiting = append(r.waiting, verdict)
		c.mu.Unlock()
		osthread.Go(w.main)
		err := <-opened
		c.mu.Lock()
		if err != nil {
			return fmt.Errorf("starting a thread: %w", err)
		}
	}
	return nil
}

// dismiss sends away those that were not enlisted, and waits for their exit hooks.
func (r *recruits) dismiss() {
	for _, verdict := range r.waiting {
		verdict <- false
	}
	r.rejected.Wait()
}
