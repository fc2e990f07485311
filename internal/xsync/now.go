//go:build !windows

package xsync

import "time"

// Now reads a monotonic clock that is good to a microsecond, or that of the caller's synctest bubble.
func Now() time.Duration { return time.Since(epoch) }
