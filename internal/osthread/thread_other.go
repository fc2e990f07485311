//go:build !linux && !windows && !darwin && !freebsd

package osthread

import "github.com/threadpool/threadpool/internal/gls"

// ID returns the goroutine's number, which names the thread of a locked goroutine as
// well as the OS could.
func ID() uint64 { return uint64(gls.ID()) }
