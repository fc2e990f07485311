package fifo

import (
	"testing"
	"unsafe"

	"github.com/threadpool/threadpool/internal/xsync"
)

func TestTheHeadAndTheTailEachHaveACacheLine(t *testing.T) {
	if unsafe.Sizeof(uintptr(0)) != 8 {
		t.Skip("the padding is for 64-bit targets")
	}
	var q Queue[int]
	if head, size := unsafe.Offsetof(q.head), unsafe.Sizeof(q); head != xsync.CacheLine || size != 2*xsync.CacheLine {
		t.Errorf("the head is at %d of %d bytes", head, size)
	}
}
