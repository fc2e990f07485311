// Package hot has the building blocks of memory that several cores fight over.
package hot

import (
	"runtime"
	"sync"
	stdatomic "sync/atomic"
	"time"

	"go.uber.org/atomic"
)

// aligned gives a struct the 8-byte alignment that 64-bit atomics need on 32-bit
// targets, and that go.uber.org/atomic leaves to its users.
type aligned [0]stdatomic.Uint64

// Uint64 is an atomic.Uint64 that can stand anywhere in a struct.
type Uint64 struct {
	_ aligned
	atomic.Uint64
}

// Int64 is an atomic.Int64 that can stand anywhere in a struct.
type Int64 struct {
	_ aligned
	atomic.Int64
}

// CacheLine is the size to which fields with different writers are padded.
const CacheLine = 64

// Pause keeps the core busy for n turns of an empty loop, each about a cycle, and
// touches no memory. It counts rather than reads a clock, because the clock of a
// synctest bubble stands still.
//
//go:noinline
func Pause(n int) {
	for range n {
	}
}

// Backoff follows a lost compare-and-swap. Moving a cache line between cores costs as
// much as tens of operations on it, so the loser leaves it to the winner for a few
// microseconds rather than taking turns.
func Backoff() { Pause(8192) }

// Crowded backs off, and reports whether others kept advancing counter meanwhile, in
// steps of the given size, about as fast as one core can.
func Crowded(counter *Uint64, step uint64) bool {
	before := counter.Load()
	Backoff()
	return counter.Load()-before >= 32*step
}

// Bench is where producers wait while another floods the same word, since a second one adds no
// speed. One of them watches, and the rest sleep, which leaves the cores to the consumers even
// when threads outnumber them.
type Bench struct{ mu sync.Mutex }

// A producer sits out for at most this many backoffs, and about this long, queueing included.
const (
	turn     = 128
	patience = 2 * time.Millisecond
)

// SitOut returns when the flood on counter has stopped, or the caller has waited enough.
func (b *Bench) SitOut(counter *Uint64, step uint64) {
	start := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := 0; i < turn && time.Since(start) < patience; i++ {
		if runtime.Gosched(); !Crowded(counter, step) {
			return
		}
	}
}
