package scope

import (
	"io"
	"runtime"
	"runtime/pprof"
	"sync"
	"unsafe"
	"weak"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// doneChannel is how the scopes above a scope refer to its Done channel. A program may keep that channel and drop the
// scope, so they must know the channel; and it may drop both, so they must not keep it alive.
type doneChannel struct {
	ref    weak.Pointer[byte] // a channel is a pointer to an object on the heap
	once   sync.Once
	closed xsync.Bool
}

// newDoneChannel lists ch with each scope above s, until ch is collected.
func (s *Scope) newDoneChannel(ch chan struct{}) *doneChannel {
	object := *(**byte)(unsafe.Pointer(&ch))
	d := new(doneChannel)
	if s.parent != nil {
		d.ref = weak.Make(object)
	}
	for above := s.parent; above != nil; above = above.parent {
		n := &list.Node[*doneChannel]{Value: d}
		above.belowMu.Lock()
		above.below.PushBack(n)
		above.belowMu.Unlock()
		runtime.AddCleanup(object, above.forget, n)
	}
	return d
}

func (s *Scope) forget(n *list.Node[*doneChannel]) {
	s.belowMu.Lock()
	defer s.belowMu.Unlock()
	s.below.Remove(n)
}

func (d *doneChannel) close(ch chan struct{}) {
	d.closed.Store(true)
	d.once.Do(func() { close(ch) })
}

// closeBelow closes the Done channels of all the scopes below s.
func (s *Scope) closeBelow() {
	s.belowMu.Lock()
	below := s.below.Values()
	for s.below.Front() != nil {
		s.below.Remove(s.below.Front())
	}
	s.belowMu.Unlock()
	open := map[*doneChannel]chan struct{}{}
	for _, d := range below {
		if object := d.ref.Value(); object != nil && !d.closed.Load() {
			open[d] = *(*chan struct{})(unsafe.Pointer(&object))
		}
	}
	if len(open) > 0 {
		clearLeakMarks()
	}
	for d, ch := range open {
		d.close(ch)
	}
}

// clearLeakMarks makes it safe to close channels that were held only weakly, and that the caller now holds strongly.
//
// The goroutine-leak profile marks a goroutine that waits on such a channel as leaked, and the runtime ends the process
// if a marked goroutine is woken. Each profile first clears the marks of the last, so one more puts that right.
func clearLeakMarks() {
	if profile := pprof.Lookup("goroutineleak"); profile.Count() > 0 {
		_ = profile.WriteTo(io.Discard, 1) // io.Discard does not fail
	}
}
