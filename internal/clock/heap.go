package clock

import (
	"slices"
	"time"
)

// heap is a four-way min-heap. The keys stand beside the entries, so that sifting
// compares within a cache line; container/heap would chase a pointer for each.
//
// A key is never later than its entry's deadline, but may be earlier: postponing an
// entry, as a debounce or a keep-alive does all day, leaves it where it is until it
// comes to the top.
type heap []node

type node struct {
	key   time.Duration
	entry *Entry
}

const arity = 4

// place adds e, or moves it forward if need be. It needs e's lock too.
func (h *heap) place(e *Entry, key time.Duration) {
	if !e.armed {
		*h = append(*h, node{})
		e.armed, e.index = true, int32(len(*h)-1)
	} else if key >= e.key {
		return
	}
	e.key = key
	h.up(int(e.index), node{key, e})
}

func (h *heap) remove(e *Entry) {
	i, n := int(e.index), len(*h)-1
	last := (*h)[n]
	(*h)[n] = node{}
	*h = (*h)[:n]
	switch {
	case i == n:
	case last.key < (*h)[i].key:
		h.up(i, last)
	default:
		h.down(i, last)
	}
	if cap(*h) > 64 && n < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
}

func (h *heap) up(i int, n node) {
	nodes := *h
	for i > 0 {
		parent := (i - 1) / arity
		if nodes[parent].key <= n.key {
			break
		}
		nodes[parent].store(nodes, i)
		i = parent
	}
	n.store(nodes, i)
}

func (h *heap) down(i int, n node) {
	nodes := *h
	for first := arity*i + 1; first < len(nodes); first = arity*i + 1 {
		least := first
		for c := first + 1; c < min(first+arity, len(nodes)); c++ {
			if nodes[c].key < nodes[least].key {
				least = c
			}
		}
		if n.key <= nodes[least].key {
			break
		}
		nodes[least].store(nodes, i)
		i = least
	}
	n.store(nodes, i)
}

func (n node) store(h heap, i int) {
	h[i] = n
	n.entry.index = int32(i)
}
