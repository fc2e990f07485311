package main

import (
	"sync/atomic"
	"unsafe"
)

// isolation is the distance that keeps two words off one cache line, and off the
// neighbouring line that is fetched with it.
const isolation = 128

// A tally counts finished operations. One shared counter would cost more than the
// dispatch being measured, and most for the side that runs most in parallel. So
// each goroutine counts on its own cache line, chosen by where its stack is.
// Two that happen to share a line are slower, but still counted.
type tally [512]struct {
	n atomic.Int64
	_ [isolation - 8]byte
}

func (t *tally) add(n int) {
	const smallestStack = 2048
	var onStack byte
	t[uintptr(unsafe.Pointer(&onStack))/smallestStack%uintptr(len(t))].n.Add(int64(n))
}

func (t *tally) total() (sum int64) {
	for i := range t {
		sum += t[i].n.Load()
	}
	return sum
}

// isolated holds a value that is written often, away from everything else.
type isolated[T any] struct {
	_ [isolation]byte
	v T
	_ [isolation]byte
}

func newIsolated[T any]() *T { return &new(isolated[T]).v }
