package ioop

import (
	"reflect"
	"slices"

	"github.com/threadpool/threadpool/internal/list"
)

// tags finds operations by their tag. It is nil, and costs nothing, while there are few enough to search.
type tags map[any]*list.List[*operation]

type tagged struct {
	list *list.List[*operation] // nil unless it is in one
	node list.Node[*operation]
}

// canMatch reports whether Cancel can find a tag: it must be comparable, and equal to itself.
func canMatch(tag any) bool {
	return tag == nil || reflect.ValueOf(tag).Comparable() && tag == tag //nolint:gocritic // false for a NaN
}

func (t tags) add(o *operation) {
	if t == nil || !canMatch(o.Tag) {
		return
	}
	if t[o.Tag] == nil {
		t[o.Tag] = new(list.List[*operation])
	}
	o.tagged.list, o.tagged.node.Value = t[o.Tag], o
	o.tagged.list.PushBack(&o.tagged.node)
}

func (t tags) remove(o *operation) {
	if l := o.tagged.list; l != nil {
		l.Remove(&o.tagged.node)
		if l.Front() == nil {
			delete(t, o.Tag)
		}
	}
}

// The index is made at the first number of operations, and dropped at the second.
const manyOperations, fewOperations = 64, 16

func (h *Handle) fitTags() {
	switch n := h.reads.owed.Load() + h.writes.owed.Load() + h.readAts.owed.Load(); {
	case h.tags == nil && n >= manyOperations:
		h.tags = tags{}
		for _, o := range h.operations() {
			h.tags.add(o)
		}
	case h.tags != nil && n <= fewOperations:
		h.tags = nil
		for _, o := range h.operations() {
			o.tagged = tagged{}
		}
	}
}

func (h *Handle) operations() (all []*operation) {
	for _, l := range h.lanes() {
		all = slices.Concat(all, l.running.Values(), l.waiting.Values())
	}
	return all
}

// tagged returns the operations that have a tag.
func (h *Handle) tagged(tag any) []*operation {
	switch {
	case !canMatch(tag) || h.tags != nil && h.tags[tag] == nil:
		return nil
	case h.tags != nil:
		return h.tags[tag].Values()
	}
	return slices.DeleteFunc(h.operations(), func(o *operation) bool { return !canMatch(o.Tag) || o.Tag != tag })
}
