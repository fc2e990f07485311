package values

import "unsafe"

// spans keeps values in order, in pieces of arrays. Taking a run of them copies nothing, and neither does putting
// the rest of one back. A loop's values are empty, and need no span until they are put back.
type spans[T any] struct {
	front  *span[T]
	length int
	pushed uint64
	back   *span[T] // new values go into its free capacity; it stays in the list when it is empty
	size   int      // of the last array
}

type span[T any] struct {
	values []T
	first  uint64 // how many values were pushed before these
	next   *span[T]
}

// firstSpan is a span and its array in one allocation, of 128 bytes for a small Group's functions.
type firstSpan[T any] struct {
	span[T]
	array [11]T
}

// arrayBytes is the most that an idle queue keeps, unless one value is larger.
const arrayBytes = 8 << 10

func (s *spans[T]) push(values []T) {
	if b := s.back; len(values) == 1 && b != nil && len(b.values) < cap(b.values) {
		b.values = append(b.values, values[0])
		s.length++
		s.pushed++
	} else {
		s.pushMany(values)
	}
}

func (s *spans[T]) pushMany(values []T) {
	for s.length += len(values); len(values) > 0; {
		if s.back == nil || len(s.back.values) == cap(s.back.values) {
			s.grow(len(values))
		}
		have := len(s.back.values)
		n := copy(s.back.values[have:cap(s.back.values)], values)
		s.back.values, values = s.back.values[:have+n], values[n:]
		s.pushed += uint64(n)
	}
}

// reset replaces the contents with n of a loop's values.
func (s *spans[T]) reset(n int) { s.front, s.length, s.pushed = nil, n, uint64(n) }

// truncate leaves at most one of a loop's values, in a span.
func (s *spans[T]) truncate() {
	s.length = min(s.length, 1)
	s.front = &span[T]{values: make([]T, s.length)}
}

func (s *spans[T]) grow(wanted int) {
	var value T
	s.size = min(max(2*s.size, wanted, 4), max(arrayBytes/max(int(unsafe.Sizeof(value)), 1), 4))
	var last *span[T]
	if s.size <= len(firstSpan[T]{}.array) && unsafe.Sizeof(value) <= 8 {
		x := new(firstSpan[T])
		last, x.values, s.size = &x.span, x.array[:0], len(x.array)
	} else {
		last = &span[T]{values: make([]T, 0, s.size)}
	}
	last.first = s.pushed
	if s.back == nil {
		s.front = last
	} else {
		s.back.next = last
	}
	s.back = last
}

// oldest returns the span of the oldest value, of which there must be one, or nil if that is a loop's and has none.
func (s *spans[T]) oldest() *span[T] {
	for s.front != nil && len(s.front.values) == 0 {
		s.front = s.front.next
	}
	return s.front
}

// take removes the oldest value, of which there must be one, and up to n-1 that follow it in memory.
func (s *spans[T]) take(n int) (values []T, first uint64) {
	f := s.oldest()
	if f == nil {
		n, first = min(n, s.length), s.pushed-uint64(s.length)
		s.length -= n
		return make([]T, n), first
	}
	n = min(n, len(f.values))
	values, first = f.values[:n:n], f.first
	f.values, f.first, s.length = f.values[n:], f.first+uint64(n), s.length-n
	return values, first
}

// putBack returns values that take removed to their position in the order.
func (s *spans[T]) putBack(values []T, first uint64) {
	link := &s.front
	for *link != nil && (*link).first < first {
		link = &(*link).next
	}
	*link, s.length = &span[T]{values, first, *link}, s.length+len(values)
}

// drain yields the values, oldest first, and clears them: a run may still refer to their array.
func (s *spans[T]) drain(yield func(T) bool) {
	for f := s.front; f != nil; f = f.next {
		for _, v := range f.values {
			if !yield(v) {
				return
			}
		}
		clear(f.values)
	}
}
