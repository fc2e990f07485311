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

// before orders by key, and then by setting.
func (n node) before(other node) bool {
	return n.key < other.key || n.key == other.key && int32(n.entry.setting-other.entry.setting) < 0
}

// place adds e, or gives it a new key. It needs e's lock too, as does remove.
func (h *heap) place(e *Entry, key time.Duration) {
	if !e.armed {
		*h = append(*h, node{})
		e.armed, e.index = true, int32(len(*h)-1)
	}
	e.key = key
	h.fix(int(e.index), node{key, e})
}

func (h *heap) remove(e *Entry) {
	i, n := int(e.index), len(*h)-1
	last := (*h)[n]
	(*h)[n], e.armed = node{}, false
	if *h = (*h)[:n]; i < n {
		h.fix(i, last)
	}
	if cap(*h) > 64 && n < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
}

// fix puts n at i, or as far up or down from there as it belongs.
func (h *heap) fix(i int, n node) {
	if i > 0 && n.before((*h)[(i-1)/arity]) {
		h.up(i, n)
	} else {
		h.down(i, n)
	}
}

func (h *heap) up(i int, n node) {
	nodes := *h
	for i > 0 {
		parent := (i - 1) / arity
		if !n.before(nodes[parent]) {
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
			if nodes[c].before(nodes[least]) {
				least = c
			}
		}
		if !nodes[least].before(n) {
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
