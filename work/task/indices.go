package task

import (
	"runtime"

	"github.com/threadpool/threadpool/internal/xsync"
)

// indices hands out those of a loop, each once. A runner takes a run of them under the lock, and then claims
// them one by one. When nothing else is left, another runner takes back the rest of that run, so an index
// never waits behind a body that is slow or blocked.
type indices struct {
	cores int64

	mu   xsync.Mutex
	free []span // that no runner has; the last is taken from first
	runs []*run // that may have unclaimed indices
}

type span struct{ from, to int64 }

// run is one runner's. It has claimed first. Each later index goes to whoever moves next past it.
type run struct {
	next       xsync.Uint64
	first, end int64 // written by the runner, under the lock
	listed     bool
	_          [2*xsync.CacheLine - 32]byte
}

func (x *indices) init(n int) {
	x.cores, x.free = int64(runtime.GOMAXPROCS(0)), []span{{0, int64(n)}}
}

// take gives r up to size indices, and fewer near the end so that the runners finish together. It reports
// false if every index has been claimed.
func (x *indices) take(r *run, size int) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.refill() {
		return false
	}
	s := &x.free[len(x.free)-1]
	r.first, r.end = s.from, s.from+min(int64(size), (s.to-s.from-1)/(2*x.cores)+1)
	r.next.Store(uint64(r.first + 1))
	if s.from = r.end; s.from == s.to {
		x.free = x.free[:len(x.free)-1]
	}
	if r.end-r.first > 1 && !r.listed {
		r.listed, x.runs = true, append(x.runs, r)
	}
	return true
}

// refill takes back the rest of a run if nothing is free, and reports whether anything now is.
func (x *indices) refill() bool {
	for len(x.free) == 0 && len(x.runs) > 0 {
		r := x.runs[len(x.runs)-1]
		r.listed, x.runs = false, x.runs[:len(x.runs)-1]
		if from := r.next.Swap(uint64(r.end)); from < uint64(r.end) {
			x.free = append(x.free, span{int64(from), r.end})
		}
	}
	return len(x.free) > 0
}

// left reports whether any index is unclaimed.
func (x *indices) left() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.refill()
}
