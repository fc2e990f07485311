package dispatch

import (
	"testing"
	"unsafe"

	"github.com/threadpool/threadpool/internal/hot"
)

// A field that slips onto another writer's cache line halves the speed and fails no other test.
func TestFieldsWithDifferentWritersStartCacheLines(t *testing.T) {
	if unsafe.Sizeof(uintptr(0)) != 8 {
		t.Skip("the padding is for 64-bit targets")
	}
	var (
		l line
		o Object
		m mailbox
	)
	for name, offset := range map[string]uintptr{
		"line.posts":     unsafe.Offsetof(l.posts),
		"line.takes":     unsafe.Offsetof(l.takes),
		"line.pool":      unsafe.Offsetof(l.pool),
		"Object.counts":  unsafe.Offsetof(o.counts),
		"mailbox.inUse":  unsafe.Offsetof(m.inUse),
		"end of mailbox": unsafe.Sizeof(m),
	} {
		if offset%hot.CacheLine != 0 {
			t.Errorf("%s is at %d", name, offset)
		}
	}
}
