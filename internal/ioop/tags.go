package ioop

import (
	"reflect"

	"github.com/threadpool/threadpool/internal/list"
)

// tags finds operations by their tag. It is nil, and costs nothing, except from a Cancel until the handle is idle.
type tags map[any]*list.List[*operation]

type tagged struct {
	list *list.List[*operation] // nil unless it is in one
	node list.Node[*operation]
}

// canMatch is false for a tag that cannot be compared, or is not equal to itself.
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
		if l.Remove(&o.tagged.node); l.Front() == nil {
			delete(t, o.Tag)
		}
	}
}

func (t *tags) find(h *Handle, tag any) []*operation {
	if *t == nil {
		*t = tags{}
		for _, l := range h.lanes() {
			for _, o := range append(l.running.Values(), l.waiting.Values()...) {
				t.add(o)
			}
		}
	}
	if !canMatch(tag) || (*t)[tag] == nil {
		return nil
	}
	return (*t)[tag].Values()
}
