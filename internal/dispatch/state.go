package dispatch

import (
	"github.com/threadpool/threadpool/internal/hot"
	"github.com/threadpool/threadpool/internal/stress"
)

// state is what submitters and workers must see of a pool in one load. It changes
// only when a worker runs out of callbacks or finds some, so under load it stays in
// every core's cache.
//
// A worker runs callbacks only while it holds a permit, and a pool has as many
// permits as its maximum.
type state uint64

const (
	fieldBits = 21
	fieldMask = 1<<fieldBits - 1

	oneBusy     state = 1                    // permits held
	oneSearcher state = 1 << fieldBits       // workers that will look at the lines before they sleep
	oneMax      state = 1 << (2 * fieldBits) // the maximum
	closingFlag state = 1 << 63
)

func (s state) busy() int      { return int(s & fieldMask) }
func (s state) searchers() int { return int(s / oneSearcher & fieldMask) }
func (s state) max() int       { return int(s / oneMax & fieldMask) }
func (s state) closing() bool  { return s&closingFlag != 0 }
func (s state) full() bool     { return s.busy() >= s.max() }

// over is true from the lowering of the maximum until enough permits are back.
func (s state) over() bool { return s.busy() > s.max() }

// wantsWorker reports whether a queued callback could start, but nobody would find it.
func (s state) wantsWorker() bool { return s.searchers() == 0 && !s.full() }

type stateWord struct{ word hot.Uint64 }

func (w *stateWord) load() state       { return state(w.word.Load()) }
func (w *stateWord) add(s state) state { return state(w.word.Add(uint64(s))) }
func (w *stateWord) sub(s state) state { return state(w.word.Sub(uint64(s))) }

// acquire takes a permit, if one is free, and subtracts leaving in the same step.
func (w *stateWord) acquire(leaving state) bool {
	for {
		s := w.load()
		if s.full() {
			return false
		}
		stress.Yield()
		if w.word.CompareAndSwap(uint64(s), uint64(s+oneBusy-leaving)) {
			return true
		}
	}
}

// setMax needs a lock that keeps other calls of it out.
func (w *stateWord) setMax(n int) { w.add(state(n-w.load().max()) * oneMax) }
