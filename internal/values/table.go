package values

import "maps"

// table is a map that gives memory back as it empties. Go's keeps its entries in flat arrays, with no object for
// each, but never shrinks.
type table[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// smallTable is the size below which a table is not worth shrinking.
const smallTable = 32

func (t *table[K, V]) set(key K, value V) {
	if t.entries == nil {
		t.entries = map[K]V{}
	}
	t.entries[key] = value
	t.peak = max(t.peak, len(t.entries))
}

func (t *table[K, V]) remove(key K) {
	delete(t.entries, key)
	if t.peak > smallTable && len(t.entries) < t.peak/4 {
		smaller := make(map[K]V, len(t.entries))
		maps.Copy(smaller, t.entries)
		t.entries, t.peak = smaller, len(smaller)
	}
}
