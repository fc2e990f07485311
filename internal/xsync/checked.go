//go:build explore || stress

package xsync

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Checked is true in this build. The names that both builds have are explained in plain.go.
const Checked = true

// A Scheduler decides the order of the steps of all goroutines.
type Scheduler interface {
	// Step returns when the caller may take its next step. If blocked is not nil, that is only
	// while it is false.
	Step(blocked *atomic.Bool)
	// Spin lets others go first, since the caller is waiting for one of them to move on.
	Spin()
	// Run is the body of each goroutine that Go starts.
	Run(fn func())
	// Fail reports a broken invariant, and does not return.
	Fail(why string)
}

var scheduler atomic.Pointer[Scheduler]

// Schedule puts s in charge until stop is called.
func Schedule(s Scheduler) (stop func()) {
	previous := scheduler.Swap(&s)
	return func() { scheduler.Store(previous) }
}

func fail(why string) {
	if s := scheduler.Load(); s != nil {
		(*s).Fail(why)
	}
	panic("threadpool: " + why)
}

func step() {
	if s := scheduler.Load(); s != nil {
		(*s).Step(nil)
	}
}

// Pointer is an atomic.Pointer.
type Pointer[T any] struct{ v atomic.Pointer[T] }

func (x *Pointer[T]) Load() *T                      { step(); return x.v.Load() }
func (x *Pointer[T]) Store(v *T)                    { step(); x.v.Store(v) }
func (x *Pointer[T]) Swap(v *T) *T                  { step(); return x.v.Swap(v) }
func (x *Pointer[T]) CompareAndSwap(old, v *T) bool { step(); return x.v.CompareAndSwap(old, v) }

// Mutex is a lock whose waiters the scheduler knows of.
type Mutex struct {
	mu   sync.Mutex
	held atomic.Bool
}

// BusyMutex is a Mutex here, since the two differ only in how they spin.
type BusyMutex = Mutex

// LockSoon takes the lock.
func (m *Mutex) LockSoon() { m.Lock() }

// Lock takes the lock.
func (m *Mutex) Lock() {
	if s := scheduler.Load(); s != nil {
		(*s).Step(&m.held)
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

// Go runs fn on a new goroutine, under the scheduler if there is one.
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
