// Package gls is goroutine-local storage, which Go lacks: a table from a goroutine's id to a value.
package gls

import (
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"

	"github.com/threadpool/threadpool/internal/xsync"
)

// Table maps goroutines to values, and starts empty. Its atomics and locks order nothing but itself, so they are not xsync's.
type Table[T any] [256]bucket[T]

// bucket has a slot that needs no lock, for the first goroutine that comes, and a map for the rest.
type bucket[T any] struct {
	id    atomic.Int64 // of the goroutine that has the slot, or 0
	value *T           // that goroutine's alone

	spilled atomic.Bool // the map is not empty
	mu      sync.Mutex
	others  map[int64]*T
	_       [xsync.CacheLine - 40]byte
}

// ID returns the calling goroutine's id.
func ID() int64 { return goid.Get() }

// Set gives the calling goroutine a value, and returns its id. It must be set to nil before the goroutine ends.
func (t *Table[T]) Set(value *T) (id int64) {
	id = goid.Get()
	b := &t[uint8(id)]
	if b.id.Load() != id && (b.spilled.Load() || !b.id.CompareAndSwap(0, id)) {
		b.spill(id, value)
		return id
	}
	b.value = value
	if value == nil {
		b.id.Store(0)
	}
	return id
}

func (b *bucket[T]) spill(id int64, value *T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case value == nil:
		delete(b.others, id)
		if len(b.others) == 0 {
			b.others = nil // a map never shrinks
		}
	case b.others == nil:
		b.others = map[int64]*T{id: value}
	default:
		b.others[id] = value
	}
	b.spilled.Store(b.others != nil)
}

// Get returns the calling goroutine's value, or nil.
func (t *Table[T]) Get() *T {
	id := goid.Get()
	b := &t[uint8(id)]
	if b.id.Load() == id {
		return b.value
	}
	if !b.spilled.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.others[id]
}
