package fifo

import "github.com/threadpool/threadpool/internal/xsync"

// Buffer is a first-in-first-out queue for one goroutine at a time. It is empty as its zero value, allocates
// nothing while it keeps its size, and gives memory back as it empties.
type Buffer[T any] struct {
	ring         []T // its length is a power of two
	head, length int
}

// kept is the size below which a buffer does not shrink.
const kept = 8

// Len returns the number of values.
func (b *Buffer[T]) Len() int { return b.length }

// At returns a pointer to the value at index i, where the oldest is at 0.
func (b *Buffer[T]) At(i int) *T { return &b.ring[(b.head+i)&(len(b.ring)-1)] }

// Push adds a value at the back.
func (b *Buffer[T]) Push(v T) {
	if b.length == len(b.ring) {
		b.resize(max(2*b.length, 1))
	}
	*b.At(b.length) = v
	b.length++
}

// Pop removes the oldest value.
func (b *Buffer[T]) Pop() T {
	slot := b.At(0)
	b.head++
	return b.remove(slot)
}

// PopBack removes the newest value.
func (b *Buffer[T]) PopBack() T { return b.remove(b.At(b.length - 1)) }

func (b *Buffer[T]) remove(slot *T) (v T) {
	xsync.Assert(b.length > 0, "only a buffer that has a value is popped")
	v, *slot = *slot, v
	b.length--
	if len(b.ring) > kept && b.length < len(b.ring)/4 {
		b.resize(len(b.ring) / 2)
	}
	return v
}

func (b *Buffer[T]) resize(size int) {
	ring := make([]T, size)
	for i := range b.length {
		ring[i] = *b.At(i)
	}
	b.ring, b.head = ring, 0
}
