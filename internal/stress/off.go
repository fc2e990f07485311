//go:build !stress

// Package stress makes rare states common when the module is built with the tag
// "stress". Without the tag it compiles to nothing.
package stress

// Enabled tells the queues to use tiny rings, and the counters that can wrap to
// start just short of it.
const Enabled = false

// Yield marks a gap between two steps of a lock-free protocol.
func Yield() {}
