// Package caller tells goroutines apart.
package caller

import "runtime"

// ID returns the calling goroutine's number, which the runtime never reuses. It
// formats a stack trace to get it, and so takes microseconds.
func ID() uint64 {
	const prefix = "goroutine "
	var buf [len(prefix) + 21]byte
	var id uint64
	for _, c := range buf[len(prefix):runtime.Stack(buf[:], false)] {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + uint64(c-'0')
	}
	return id
}
