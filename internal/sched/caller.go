package sched

import (
	"sync"

	"github.com/petermattis/goid"

	"github.com/threadpool/threadpool/internal/xsync"
)

// Go has no goroutine-local storage, so a table leads from a goroutine's id to the worker that it is.
// Its locks order nothing but the maps, so they are not xsync's.
var byGoroutine [64]struct {
	mu      sync.Mutex
	workers map[int64]*Worker
	_       [xsync.CacheLine - 16]byte
}

// setCurrent makes w, which may be nil, the calling goroutine's worker.
func setCurrent(w *Worker) {
	id := goid.Get()
	shard := &byGoroutine[id%int64(len(byGoroutine))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	switch {
	case w == nil:
		if delete(shard.workers, id); len(shard.workers) == 0 {
			shard.workers = nil // a map never shrinks
		}
	case shard.workers == nil:
		shard.workers = map[int64]*Worker{id: w}
	default:
		shard.workers[id] = w
	}
}

// Current returns the worker, of any pool, that the calling goroutine is, or nil.
func Current() *Worker {
	id := goid.Get()
	shard := &byGoroutine[id%int64(len(byGoroutine))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	return shard.workers[id]
}

// Caller is Current, for a call that concerns p.
func (p *Pool) Caller() *Worker {
	w := Current()
	if caller := p.root.idler.Caller; w == nil && caller != nil {
		return caller()
	}
	return w
}
