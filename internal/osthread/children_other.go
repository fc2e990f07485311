//go:build !linux && !windows

package osthread

// hasDependants is false, since nothing here ends with the thread that began it.
func hasDependants() bool { return false }
