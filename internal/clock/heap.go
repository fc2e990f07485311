package clock

import (
	"slices"
	"time"
)

// heap is a four-way min-heap of the armed entries. With container/heap, a storm of timers takes about a third longer.
//
// A key is never later than its entry's deadline, but may be earlier: postponing an
// entry, as a debounce or a keep-alive does all day, leaves it where it is until it
// comes to the top.
type heap []*Entry

const arity = 4

// before reports whether e fires before other: it has the earlier key, or the same key and was set first.
func (e *Entry) before(other *Entry) bool {
	return e.key < other.key || e.key == other.key && int32(e.setting-other.setting) < 0
}

// place adds e, or gives it a new key. It needs e's lock too, as does remove.
func (h *heap) place(e *Entry, key time.Duration) {
	if !e.armed {
		e.armed, e.index = true, int32(len(*h))
		*h = append(*h, e)
	}
	e.key = key
	fix(*h, int(e.index), e)
}

func (h *heap) remove(e *Entry) {
	i, n := int(e.index), len(*h)-1
	last := (*h)[n]
	(*h)[n], e.armed = nil, false
	*h = (*h)[:n]
	if i < n {
		fix(*h, i, last)
	}
	if cap(*h) > 64 && n < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
}

// fix puts e at i, or as far up or down from there as it belongs.
func fix(h heap, i int, e *Entry) {
	for parent := (i - 1) / arity; i > 0 && e.before(h[parent]); parent = (i - 1) / arity {
		h[parent].store(h, i)
		i = parent
	}
	for first := arity*i + 1; first < len(h); first = arity*i + 1 {
		least := first
		for c := first + 1; c < min(first+arity, len(h)); c++ {
			if h[c].before(h[least]) {
				least = c
			}
		}
		if !h[least].before(e) {
			break
		}
		h[least].store(h, i)
		i = least
	}
	e.store(h, i)
}

func (e *Entry) store(h heap, i int) { h[i], e.index = e, int32(i) }
