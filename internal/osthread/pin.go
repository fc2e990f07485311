package osthread

import "runtime"

// The runtime counts a thread's locks, and the count cannot be read. Two things depend on it:
//
//   - It must not reach zero, although any callback may call runtime.UnlockOSThread once too often.
//   - It must not change under a correct program: iter.Pull ends the process if it differs from when the
//     iterator was made.
//
// So Lock takes a reserve, once. For the program that uses even that up, Pin raises the count to a floor now
// and then, by a step that leaves any higher count as it was.
const (
	reserve = 4096 // some microseconds' worth
	period  = 256  // callbacks from one raise to the next
	// floor covers a period's callbacks, and those that enclose them or run inline.
	floor = period + 64
)

// Lock locks the calling goroutine to its thread for good.
func Lock() {
	for range reserve {
		runtime.LockOSThread()
	}
}

// Pin keeps a goroutine that has called Lock on its thread, however many callbacks have a stray unlock.
type Pin struct{ callbacks uint32 }

// Renew counts a callback, and once in a period raises the count of locks to the floor. Call it before each callback.
func (p *Pin) Renew() {
	p.callbacks++
	if p.callbacks%period == 0 {
		raiseToFloor()
	}
}

// raiseToFloor raises the count of locks to floor if it is lower, which works because an unlock does nothing at zero. If the
// count does get there, the goroutine still cannot move, because neither this function nor the two that it calls has a
// point of pre-emption: the compiler puts none in a nosplit function.
//
//go:nosplit
//go:noinline
//go:norace
func raiseToFloor() {
	for range floor {
		runtime.UnlockOSThread()
	}
	for range floor {
		runtime.LockOSThread()
	}
}
