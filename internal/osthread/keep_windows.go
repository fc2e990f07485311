package osthread

import "sync"

// kept counts the pending operations that each thread began. GetThreadIOPendingFlag would tell, but not under Wine.
var kept = struct {
	sync.Mutex
	operations map[uint64]int
}{operations: map[uint64]int{}}

// Keep stops this package's Go from taking, and so destroying, the caller's thread until undo is called. Windows aborts the
// operations that a thread began when it ends. The caller must be locked to the thread, but need not stay so.
func Keep() (undo func()) {
	id := ID()
	count(id, 1)
	return func() { count(id, -1) }
}

func count(id uint64, change int) {
	kept.Lock()
	defer kept.Unlock()
	kept.operations[id] += change
	if kept.operations[id] == 0 {
		delete(kept.operations, id)
	}
}

// hasDependants reports whether an operation that the calling thread began is still pending.
func hasDependants() bool {
	kept.Lock()
	defer kept.Unlock()
	return kept.operations[ID()] > 0
}
