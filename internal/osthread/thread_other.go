//go:build !linux && !windows && !darwin && !freebsd

package osthread

import (
	"fmt"
	"runtime"
)

// ID returns the goroutine's number, which names the thread of a locked goroutine as
// well as the OS could.
func ID() (id uint64) {
	var buf [32]byte
	_, _ = fmt.Sscanf(string(buf[:runtime.Stack(buf[:], false)]), "goroutine %d", &id)
	return id
}
