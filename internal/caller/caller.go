// Package caller lets code find out on whose behalf its goroutine runs.
//
// Go has no goroutine-local storage, and a goroutine's number costs microseconds of
// formatting a stack trace: more than starting the goroutine did. So Run spells a small
// number on the stack instead, one frame for each binary digit, and Current reads the
// frames back. That is why stack traces of workers end in calls to zero and one.
package caller

import (
	"runtime"
	"sync"
)

// Registry knows the values that goroutines are running for. A process can have only
// one, since the digits do not say whose they are.
type Registry[T any] struct {
	mu     sync.Mutex
	values []*T // by number, less one
	free   []int
}

// Run calls fn, during which Current returns v on this goroutine.
func (r *Registry[T]) Run(v *T, fn func()) {
	n := r.add(v)
	defer r.remove(n)
	digit(n)(n>>1, fn)
}

func (r *Registry[T]) add(v *T) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.free) - 1
	if last < 0 {
		r.values = append(r.values, v)
		return len(r.values)
	}
	n, r.free = r.free[last], r.free[:last]
	r.values[n-1] = v
	return n
}

func (r *Registry[T]) remove(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values[n-1], r.free = nil, append(r.free, n)
	if len(r.free) == len(r.values) && len(r.free) > 64 {
		r.values, r.free = nil, nil
	}
}

// Current returns the value that this goroutine is running for, or nil. It walks the
// whole stack.
func (r *Registry[T]) Current() *T {
	pcs := make([]uintptr, 64)
	depth := runtime.Callers(2, pcs)
	for depth == len(pcs) {
		pcs = make([]uintptr, 8*depth)
		depth = runtime.Callers(2, pcs)
	}
	n := 0
	for _, pc := range pcs[:depth] {
		switch pc {
		case zeroPC:
			n *= 2
		case onePC:
			n = 2*n + 1
		}
	}
	if n == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.values[n-1]
}

// digit returns the function that stands for n's lowest digit.
func digit(n int) func(rest int, fn func()) {
	switch {
	case n == 0:
		return end
	case n&1 == 0:
		return zero
	default:
		return one
	}
}

//go:noinline
func zero(rest int, fn func()) { digit(rest)(rest>>1, fn) }

//go:noinline
func one(rest int, fn func()) { digit(rest)(rest>>1, fn) }

func end(_ int, fn func()) { fn() }

// Each of the two calls from one place, which a stack trace shows as one address.
var zeroPC, onePC = addressOf(zero), addressOf(one)

func addressOf(frame func(int, func())) uintptr {
	var pc [1]uintptr
	frame(0, func() { runtime.Callers(3, pc[:]) }) // past Callers, this function and end
	return pc[0]
}
