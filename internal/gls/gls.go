// Package gls is goroutine-local storage, which Go lacks: a table from a goroutine's id to a value.
package gls

import (
	"sync"

	"github.com/petermattis/goid"

	"github.com/threadpool/threadpool/internal/xsync"
)

// Table is empty as its zero value. Its locks order nothing but its maps, so they are not xsync's.
type Table[T any] [64]struct {
	mu     sync.Mutex
	values map[int64]*T
	_      [xsync.CacheLine - 16]byte
}

// Set gives the calling goroutine a value, and returns its id. It must be set to nil before the goroutine ends.
func (t *Table[T]) Set(value *T) (id int64) {
	id = goid.Get()
	shard := &t[id%int64(len(t))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	switch {
	case value == nil:
		if delete(shard.values, id); len(shard.values) == 0 {
			shard.values = nil // a map never shrinks
		}
	case shard.values == nil:
		shard.values = map[int64]*T{id: value}
	default:
		shard.values[id] = value
	}
	return id
}

// Get returns the calling goroutine's value, or nil.
func (t *Table[T]) Get() *T {
	id := goid.Get()
	shard := &t[id%int64(len(t))]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	return shard.values[id]
}
