//go:build explore || stress

package xsync

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Checked is explained, like the other names that both builds have, in plain.go.
const Checked = true

// A Scheduler decides the order of the steps of all goroutines.
type Scheduler interface {
	// Step returns when the caller may take its next step. If enabled is not nil, that is only
	// while it reports true.
	Step(enabled func() bool)
	// Spin is Step for a caller that is waiting for another goroutine to move on.
	Spin()
	// Run is the body of each goroutine that Go starts.
	Run(fn func())
}

var scheduler atomic.Pointer[Scheduler]

// Schedule puts s in charge until stop is called.
func Schedule(s Scheduler) (stop func()) {
	previous := scheduler.Swap(&s)
	return func() { scheduler.Store(previous) }
}

func step() {
	if s := scheduler.Load(); s != nil {
		(*s).Step(nil)
	}
}

// The atomics.
type (
	Int32  = integer[int32]
	Int64  = integer[int64]
	Uint32 = integer[uint32]
	Uint64 = integer[uint64]
)

// integer keeps every width in one word. Its bits above T's mean nothing.
type integer[T int32 | int64 | uint32 | uint64] struct{ v atomic.Uint64 }

func (x *integer[T]) Load() T       { step(); return T(x.v.Load()) }
func (x *integer[T]) Store(v T)     { step(); x.v.Store(uint64(v)) }
func (x *integer[T]) Swap(v T) T    { step(); return T(x.v.Swap(uint64(v))) }
func (x *integer[T]) Add(delta T) T { step(); return T(x.v.Add(uint64(delta))) }

func (x *integer[T]) CompareAndSwap(old, v T) bool {
	step()
	for word := x.v.Load(); T(word) == old; word = x.v.Load() {
		if x.v.CompareAndSwap(word, uint64(v)) {
			return true
		}
	}
	return false
}

// Bool is an atomic.Bool.
type Bool = value[bool, atomic.Bool, *atomic.Bool]

// Pointer is an atomic.Pointer.
type Pointer[T any] = value[*T, atomic.Pointer[T], *atomic.Pointer[T]]

type value[T, A any, P interface {
	*A
	Load() T
	Store(T)
	Swap(T) T
	CompareAndSwap(old, v T) bool
}] struct{ v A }

func (x *value[T, A, P]) Load() T                      { step(); return P(&x.v).Load() }
func (x *value[T, A, P]) Store(v T)                    { step(); P(&x.v).Store(v) }
func (x *value[T, A, P]) Swap(v T) T                   { step(); return P(&x.v).Swap(v) }
func (x *value[T, A, P]) CompareAndSwap(old, v T) bool { step(); return P(&x.v).CompareAndSwap(old, v) }

// Mutex is a lock whose waiters the scheduler knows of.
type Mutex struct {
	mu   sync.Mutex
	held atomic.Bool
}

// Lock takes the lock.
func (m *Mutex) Lock() {
	if s := scheduler.Load(); s != nil {
		(*s).Step(func() bool { return !m.held.Load() })
	}
	m.mu.Lock()
	m.held.Store(true)
}

// Unlock frees the lock.
func (m *Mutex) Unlock() {
	m.held.Store(false)
	m.mu.Unlock()
}

// AssertHeld states that the lock is held.
func (m *Mutex) AssertHeld() { Assert(m.held.Load(), "the lock is held") }

// Go is the go statement.
func Go(fn func()) {
	if s := scheduler.Load(); s != nil {
		go (*s).Run(fn)
	} else {
		go fn()
	}
}

// Yield lets other goroutines run.
func Yield() {
	if s := scheduler.Load(); s != nil {
		(*s).Spin()
	} else {
		runtime.Gosched()
	}
}

// Pause takes no time: no promise depends on how long it lasts.
func Pause(int) {}
