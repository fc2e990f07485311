//go:build !linux

package osthread

// hasChildren is false, since only on Linux is a process's parent a thread.
func hasChildren() bool { return false }
