package sched

import (
	"github.com/threadpool/threadpool/internal/xsync"
)

// A callback runs only under a permit of its pool, and one of each pool above it. This package alone changes them.
//
// A root pool's permits are taken and freed without the lock. A limited pool's change under it, together with the places
// of its queues. Either count changes only when a worker runs out of callbacks or finds some, so under load it stays
// in every core's cache.

type permits struct {
	word xsync.Uint64 // the maximum<<32 | the number held
}

func (p *permits) load() (held, most int) {
	word := p.word.Load()
	return int(uint32(word)), int(word >> 32)
}

func (p *permits) held() int { return int(uint32(p.word.Load())) }

func (p *permits) full() bool {
	word := p.word.Load()
	return uint32(word) >= uint32(word>>32)
}

// exceeded reports whether more permits are held than the maximum, as they can be after that is lowered.
func (p *permits) exceeded() bool {
	word := p.word.Load()
	return uint32(word) > uint32(word>>32)
}

func (p *permits) tryAcquire() bool {
	for word := p.word.Load(); uint32(word) < uint32(word>>32); word = p.word.Load() {
		if p.word.CompareAndSwap(word, word+1) {
			return true
		}
	}
	return false
}

// release frees a permit. It reports whether that was the last one held, and whether it was above the maximum.
func (p *permits) release() (last, excess bool) {
	word := p.word.Add(^uint64(0))
	xsync.Assert(int32(word) >= 0, "only a permit that is held is released")
	return uint32(word) == 0, uint32(word) >= uint32(word>>32)
}

// Permits returns how many of the pool's permits are held, and how many it has.
func (p *Pool) Permits() (held, most int) { return p.permits.load() }

// Max returns the pool's maximum.
func (p *Pool) Max() int { return int(p.permits.word.Load() >> 32) }

// Full reports whether p, or a pool above it, has no free permit.
func (p *Pool) Full() bool { return p != nil && (p.permits.full() || p.parent.Full()) }

// Exceeded reports whether p, or a pool above it, runs more callbacks than its maximum.
func (p *Pool) Exceeded() bool { return p != nil && (p.permits.exceeded() || p.parent.Exceeded()) }

// setPermits sets the number of permits, and the room that goes with it. It needs the lock once the pool is in use.
func (p *Pool) setPermits(n int) {
	p.permits.word.Add(uint64(n-p.Max()) << 32)
	if p.room != nil {
		p.room.Resize(int64(n) + min(int64(p.own.QueueLimit), 1<<60))
	}
}

// resize gives a limited pool n permits. A root pool gets as many as its workers' maximum, which is read under the
// lock, so that of two racing calls the later wins.
func (p *Pool) resize(n int) {
	r := p.root
	r.mu.Lock()
	if p.parent == nil {
		_, n, _ = r.workers.Counts()
	}
	p.setPermits(n)
	p.permitsChanged()
	r.mu.Unlock()
	r.workers.Notify()
	p.Recheck()
}

// permitsChanged updates the pool's places, and wakes its first borrower and its watchers if they may go on. It needs the lock.
func (p *Pool) permitsChanged() {
	for q := range p.eachQueue {
		q.propagate()
	}
	p.borrowers.wakeFirst()
	p.tellWatchers()
}

// tellWatchers wakes those who wait for the pool to become full, if it has.
func (p *Pool) tellWatchers() {
	if p.watched.Load() && p.permits.full() && p.watched.Swap(false) {
		p.root.filled.Notify()
	}
}

// acquire takes a permit of each pool from q's up to held, the nearest whose permit the caller has, or else takes none. A nil
// held means that it lacks the root's too. If a limited pool refuses, a w that is not nil becomes that pool's borrower.
func (q *Queue) acquire(held *Pool, w *Worker) bool {
	r := q.pool.root
	if held == nil {
		if !r.pool.permits.tryAcquire() {
			return false
		}
		r.pool.tellWatchers()
		if !q.acquire(r.pool, nil) {
			r.pool.release(nil)
			return false
		}
		return true
	}
	if q.pool == held {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	refusing := q.refusing(held, w)
	for p := q.pool; refusing == nil && p != held; p = p.parent {
		p.permits.tryAcquire()
		p.permitsChanged()
	}
	if w != nil {
		w.stand(refusing.borrowersMade(), q.rank)
	}
	return refusing == nil
}

// takeForClaim takes a limited pool's free permit for a worker that has claimed one of its callbacks. It needs the lock. The
// places of the pool's other queues may now be stale.
func (p *Pool) takeForClaim() {
	p.permits.tryAcquire()
	p.tellWatchers()
}

// refusing returns the first pool from q's up to held that has no permit for w, or nil. It needs the lock.
func (q *Queue) refusing(held *Pool, w *Worker) *Pool {
	for p := q.pool; p != held; p = p.parent {
		if p.permits.full() || !p.borrowers.passes(w, q.rank) {
			return p
		}
	}
	return nil
}

// release frees a permit of each pool from p up to but not including held, or with a nil held the root's too. It wakes no
// worker for what they would let start: the caller either searches next, or calls notify.
func (p *Pool) release(held *Pool) {
	r, shrunk := p.root, false
	if p != held && p.parent != nil {
		r.mu.Lock()
		for above := p; above != held && above.parent != nil; above = above.parent {
			last, excess := above.permits.release()
			if last {
				above.trim()
			}
			shrunk = shrunk || excess
			above.permitsChanged()
		}
		r.mu.Unlock()
		for ; p != held && p.parent != nil; p = p.parent {
			p.settle()
		}
	}
	if held == nil {
		last, excess := p.permits.release()
		if last {
			p.settle()
		}
		shrunk = shrunk || excess
	}
	if shrunk { // one worker fewer can make a deadlock of a wait
		p.Recheck()
	}
}
