//go:build !explore && !stress

package xsync

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Checked is true in a build that tests assertions. Such a build also makes rare states common,
// with tiny rings and with counters that start just short of wrapping.
const Checked = false

func step()       {}
func fail(string) {}

// Pointer is atomic.Pointer itself, since a generic wrapper would keep its callers from being inlined.
type Pointer[T any] = atomic.Pointer[T]

// Mutex is a lock for critical sections that are short and never block. It spins for some tens of microseconds before it
// sleeps: a goroutine that sleeps loses its processor, and in a busy process waits whole time slices for the next. So it sleeps
// only if the holder has been pre-empted.
type Mutex struct{ mu sync.Mutex }

// Lock takes the lock.
func (m *Mutex) Lock() {
	if !m.mu.TryLock() {
		m.lockSlow(64)
	}
}

// lockSleepers counts the goroutines that have given up spinning, for any Mutex. Behind a holder that has been pre-empted there
// can be thousands, and spinning is in vain until they have all had the lock. So the more sleep, the less others spin.
var lockSleepers atomic.Int32

func (m *Mutex) lockSlow(cycles int) {
	limit := spinLimit / (1 + int(lockSleepers.Load())/4)
	for spent := 0; spent < limit; spent, cycles = spent+cycles, min(2*cycles, backoffCycles) {
		Pause(cycles)
		if m.mu.TryLock() {
			return
		}
	}
	lockSleepers.Add(1)
	m.mu.Lock()
	lockSleepers.Add(-1)
}

// BusyMutex is a Mutex that producers and consumers take for every item. The loser stays away for a whole
// Backoff, so that the winner does many items while it has the cache lines.
type BusyMutex struct{ Mutex }

// Lock takes the lock.
func (m *BusyMutex) Lock() {
	if !m.mu.TryLock() {
		m.lockSlow(backoffCycles)
	}
}

// LockSoon takes the lock without staying away for a Backoff, which gains nothing if the caller locks once for many items.
func (m *BusyMutex) LockSoon() { m.Mutex.Lock() }

// Unlock frees the lock.
func (m *Mutex) Unlock() { m.mu.Unlock() }

// AssertHeld states that the lock is held.
func (*Mutex) AssertHeld() {}

// Go runs fn on a new goroutine.
func Go(fn func()) { go fn() }

// Yield lets other goroutines run. In a busy process it takes many time slices to return, so
// workers may call it, but never a goroutine that submits.
func Yield() { runtime.Gosched() }

// Pause keeps the core busy for about n cycles in an empty loop, and touches no
// memory. It counts rather than reads a clock, because the clock of a synctest bubble stands still.
//
//go:noinline
func Pause(n int) {
	for range n {
	}
}
