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
	if tail, head := unsafe.Offsetof(q.tail), unsafe.Offsetof(q.head); tail != xsync.CacheLine || head != 2*xsync.CacheLine {
		t.Errorf("the tail is at %d, and the head at %d", tail, head)
	}
}
