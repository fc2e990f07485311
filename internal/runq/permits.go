package runq

import "github.com/threadpool/threadpool/internal/xsync"

// Permits enforce a pool's maximum: a callback runs only under a permit of its pool, and of each
// pool above. The count changes only when a worker runs out of callbacks or finds some, so under load
// it stays in every core's cache.
type Permits struct {
	word xsync.Uint64 // the maximum<<32 | the number held
}

// Load returns how many permits are held, and the maximum.
func (p *Permits) Load() (held, most int) {
	word := p.word.Load()
	return int(uint32(word)), int(word >> 32)
}

// Held returns how many permits are held.
func (p *Permits) Held() int { return int(uint32(p.word.Load())) }

// Max returns the maximum.
func (p *Permits) Max() int { return int(p.word.Load() >> 32) }

// Full reports whether no permit is free.
func (p *Permits) Full() bool {
	word := p.word.Load()
	return uint32(word) >= uint32(word>>32)
}

// Exceeded is true from the lowering of the maximum until enough permits are back.
func (p *Permits) Exceeded() bool {
	word := p.word.Load()
	return uint32(word) > uint32(word>>32)
}

// TryAcquire takes a permit, if one is free.
func (p *Permits) TryAcquire() bool {
	for word := p.word.Load(); uint32(word) < uint32(word>>32); word = p.word.Load() {
		if p.word.CompareAndSwap(word, word+1) {
			return true
		}
	}
	return false
}

// Release frees a permit, and reports whether it was the last that was held.
func (p *Permits) Release() (last bool) {
	held := int32(p.word.Add(^uint64(0)))
	xsync.Assert(held >= 0, "only a permit that is held is released")
	return held == 0
}

// SetMax needs a lock that keeps other calls of it out.
func (p *Permits) SetMax(n int) { p.word.Add(uint64(n-p.Max()) << 32) }
